"""From the arguments of a public function, which are arrays or the names of columns, to dimensions and a source."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.errors import InputError, Words, show
from .._core.labels import declared_labels
from .._engine.answer import Arrays, answer
from .._files.request import column_name
from .._files.scan import Scan
from .._files.where import filters, is_filter
from .._inputs.bands import Bands, ByBand
from .._inputs.clusters import Ids, Samples
from .._inputs.dimensions import Along, ArgMax, ByValue, Cut, Dimensions, Key, Keys, Labels, Model, Renamed
from .._inputs.fields import Field, Role
from .._inputs.given import Given
from .._inputs.layouts import has_class_axis, with_axis
from .._inputs.names import in_the_order_of
from .._inputs.periods import ByPeriod, Periods
from .._inputs.query import Query
from .._inputs.scores import check_threshold
from .._inputs.verdicts import VERDICTS
from .._results.slicing import IMAGE, Slicing
from .._scoring.tallies.tally import Tally
from .tables.rows import TableRows, open_rows

if TYPE_CHECKING:
    from .listing.lister import Lister


class Arguments:
    """The arrays of one call, gathered as its fields are named. With `data`, the arguments are names themselves."""

    def __init__(self, y_true: Any, data: Any = None, name: str = "y_true") -> None:
        if isinstance(data, Scan | TableRows | None):
            self._table = data
        else:
            self._table = Scan(data)
        self.arrays: dict[Field, Any] = {}
        self._y_true = y_true
        self._truth = self._labels(name, y_true, Role.TRUTH)

    def field(self, name: str, value: Any, role: Role, period: str = "") -> Field:
        if self._table is not None:
            return Field(column_name(value), role, period=period)
        if isinstance(value, str):
            raise InputError(
                f"{name} must be an array, a column or a list, not str.", "if it names a column, pass data= too"
            )
        field = Field(name, role, period=period)
        self.arrays[field] = value
        return field

    def _labels(self, name: str, value: Any, role: Role) -> Field:
        """With `data`, a list names the columns of a multilabel table. The predictions' are paired with the truth's."""
        if self._table is None or not isinstance(value, list | tuple):
            columns = []
        elif not (columns := list(map(column_name, value))) or len(set(columns)) < len(columns):
            raise InputError(f"{name} is {show(value)}, but must name each column once.")
        if role is not Role.TRUTH and (columns or self._truth.columns):
            columns = in_the_order_of(self._truth.columns, columns)
        if columns:
            return Field(", ".join(columns), role, columns=tuple(columns))
        return self.field(name, value, role)

    @classmethod
    def of_one_model(
        cls, y_true: Any, correct: Any, data: Any, y_pred: Any, scores: Any, *options: Any
    ) -> tuple["Arguments", Model]:
        """The `options` are the rest of those of `model`."""
        if correct is None and y_true is None:
            raise InputError(Words("Pass the truth and the predictions, or else {correct}."))
        if correct is None:
            given = cls(y_true, data)
            return given, given.model(y_pred, scores, *options)
        threshold, _, map_pred = options
        if any(each is not None for each in (y_true, y_pred, scores, threshold, map_pred)):
            raise InputError(Words("{correct} takes the place of both the truth and the predictions."))
        given = cls(correct, data, "correct")
        return given, given.verdicts({})[0]

    def verdicts(self, columns: Mapping[str, Any]) -> list[Model]:
        """For columns of right and wrong, of which the first was given as the truth."""
        others = [self.field(name, column, Role.PRED) for name, column in list(columns.items())[1:]]
        return [Labels(field, are_verdicts=True) for field in (self._truth, *others)]

    def model(self, y_pred: Any, scores: Any, threshold: Any, class_axis: int, map_pred: Any = None) -> Model:
        return with_new_names(self._model(y_pred, scores, threshold, class_axis), map_pred)

    def _model(self, y_pred: Any, scores: Any, threshold: Any, class_axis: int) -> Model:
        if (y_pred is None) == (scores is None):
            raise self._not_one_of(y_pred, scores)
        if scores is None and threshold is not None:
            problem = Words("{threshold} applies to {scores}, but predicted labels were given.")
            raise InputError(problem, Words("pass the scores as {scores}"))
        if scores is None:
            return Labels(self._labels("y_pred", y_pred, Role.PRED))
        if self._truth.columns and threshold is None:
            raise InputError(Words("The scores of several labels need a {threshold}, or else a sweep."))
        if threshold is None:
            return self._arg_max(scores, class_axis)
        return self.cut("scores", scores, threshold)

    def _not_one_of(self, y_pred: Any, scores: Any) -> InputError:
        if self._table is not None:
            return InputError(Words("Name either the predicted labels, in {pred}, or their scores, in {scores}."))
        if y_pred is None:
            return InputError(
                "There are no predictions.", "pass labels as y_pred", "logits or probabilities as scores="
            )
        shapes = tuple(np.shape(y_pred)), tuple(np.shape(scores))
        return InputError(
            "Both y_pred, of shape {}, and scores, of shape {}, were given.".format(*shapes), "pass only one"
        )

    def cut(self, name: str, scores: Any, threshold: Any) -> Cut:
        if self._table is not None and isinstance(scores, list | tuple) and not self._truth.columns:
            if len(scores) != 1:
                raise InputError(Words("{threshold} takes one column of scores, not {}.", len(scores)))
            (scores,) = scores
        return Cut(self._labels(name, scores, Role.SCORE), check_threshold(threshold))

    def _arg_max(self, scores: Any, class_axis: int) -> ArgMax:
        if self._table is None:
            return ArgMax(self.field("scores", scores, Role.CLASS_SCORES), class_axis)
        names = list(map(column_name, scores if isinstance(scores, list | tuple) else [scores]))
        if not names:
            raise InputError("The list of columns of scores is empty.")
        columns = tuple(Field(name, Role.CLASS_SCORES) for name in names)
        return ArgMax(Field(", ".join(names), Role.CLASS_SCORES), class_axis, columns)

    def swept(self, scores: Any, class_axis: int) -> Model:
        """The rules are applied to one score a row at the lowest threshold. A table's first rows show which it has."""
        if scores is None:
            raise InputError("scores is None. Pass a logit or a probability for each row.")
        if not self._truth.columns and (self._table is not None or has_class_axis(self._y_true, scores)):
            return self._arg_max(scores, class_axis)
        return self.cut("scores", scores, -math.inf)

    def dimensions(
        self,
        models: Sequence[Model],
        where: Any,
        weights: Any,
        by: Any = None,
        axis: Any = None,
        cluster: Any = None,
        swept: bool = False,
    ) -> Dimensions:
        if by is not None and axis is not None:
            raise InputError("Pass by or axis, not both.")
        if is_filter(where) and isinstance(self._table, Scan):
            self._table = replace(self._table, filters=filters(where) + self._table.filters)
            where = None
        slices = self._keys(by) if axis is None else Along(axis)
        is_by_image = axis == 0 or (isinstance(by, str) and by == IMAGE)
        if is_by_image and self._table is not None and self._table.has_masks(self._truth.name):
            slices = Keys((ByValue(Field(IMAGE, Role.SLICE), IMAGE),))
        return Dimensions(
            self._truth,
            tuple(models),
            slices,
            None if where is None else self.field("where", where, Role.MASK),
            None if weights is None else self.field("sample_weight", weights, Role.WEIGHT),
            swept,
            Samples(0, swept and len(models) > 1)
            if cluster is None
            else Ids(self.field("cluster", cluster, Role.CLUSTER)),
        )

    def _keys(self, by: Any) -> Keys | None:
        if by is None:
            return None
        columns = _several(by, self._y_true, self._table is not None)
        if columns is None:
            return Keys((self._key("by", by),))
        if not columns:
            raise InputError("by is empty. Pass each row's slice.")
        keys = tuple(self._key(f"by[{name!r}]", column) for name, column in columns.items())
        return Keys(keys, tuple(map(str, columns)))

    def _key(self, name: str, column: Any) -> Key:
        if isinstance(column, Bands):
            return ByBand.of(self.field(name, column.column, Role.MEASURE), column.edges)
        if isinstance(column, Periods):
            return ByPeriod(self.field(name, column.column, Role.TIME, period=column.period))
        return ByValue(self.field(name, column, Role.SLICE))

    def slicing(self, dimensions: Dimensions) -> Slicing:
        """What the keys of the result will be."""
        slices = dimensions.slices
        if slices is None:
            return Slicing("keys")
        if isinstance(slices, Keys):
            return Slicing("keys", slices.names, computed=slices.computed)
        if slices.axis != 0 and self._table is None:
            dimensions, _ = with_axis(dimensions, Given(self.arrays))
        return Slicing("samples" if dimensions.axis == 0 else "positions")

    def run(self, query: Query) -> Tally:
        if self._table is None:
            return answer(query, Arrays(Given(self.arrays)))
        with open_rows(self._table, query) as rows:
            return answer(query, rows)

    def list_rows(self, query: Query, lister: "Lister", shown: Mapping[str, Any]) -> Tally:
        """Like `run`, while a lister picks rows. `shown` has more columns, or with `data` just their names."""
        if self._table is None:
            arrays = Arrays(Given(self.arrays))
            tally = answer(query, arrays)
            lister.list_arrays(*arrays.prepared, tally.counts.classes, shown)
            return tally
        with open_rows(self._table, query) as rows:
            count = partial(rows.count, lister=lister, shown=list(shown))
            try:
                return answer(query, rows, count)
            except InputError:
                if not (lister.has_stopped and rows.can_repeat):
                    raise
            # The first rows alone may look miscoded, as where a table is sorted by its labels.
            lister.may_stop = False
            return answer(query, rows, count)


def query_of(dimensions: Dimensions, **options: Any) -> Query:
    """`Query.of`, also for columns of right and wrong."""
    if not dimensions.has_verdicts:
        return Query.of(dimensions, **options)
    if any(options[name] is not None for name in ("num_classes", "labels", "ignore_index", "positive")):
        raise InputError(Words("{correct} has no classes to name or to ignore."), Words("choose rows with {where}"))
    options["labels"] = VERDICTS
    return Query.of(dimensions, **options)._replace(presumed=True)


def with_new_names(model: Model, map_pred: Any) -> Model:
    if not isinstance(map_pred, Mapping | None):
        raise InputError(f"map_pred is {show(map_pred)}, but must be a dict from predicted labels to their new names.")
    if not map_pred:
        return model
    if any(name is None for name in map_pred.values()):
        raise InputError("map_pred gives a label the name None.", 'declare the classes, and pass invalid="wrong"')
    if not isinstance(model, Labels) or model.are_verdicts:
        problem = Words("{map_pred!s} renames predicted labels, but none were given.")
        raise InputError(problem, Words("list the classes of scores in {labels}"))
    olds = declared_labels(list(map_pred)) if len(set(map(type, map_pred))) == 1 else list(map_pred)
    news = [declared_labels([name])[0] for name in map_pred.values()]
    return model._replace(renamed=Renamed(dict(zip(olds, news, strict=True))))


def _several(by: Any, truth: Any, are_names: bool) -> dict[Any, Any] | None:
    """The columns of `by`, unless it is just one."""
    if isinstance(by, Mapping):
        return dict(by)
    if are_names:
        if not isinstance(by, list | tuple):
            return None
        return _by_their_names(by)
    # Beside a table of labels, a table of slices has one for each label.
    if getattr(truth, "ndim", 1) != 1 or (isinstance(truth, list) and truth and isinstance(truth[0], list)):
        return None
    if hasattr(by, "columns") and len(names := getattr(by, "column_names", by.columns)) > 1:
        return {name: by[name] for name in names}
    if isinstance(by, list | tuple) and by and all(map(_is_a_column, by)):
        return {f"by{at}": column for at, column in enumerate(by)}
    return None


def _is_a_column(given: Any) -> bool:
    return isinstance(given, Bands | Periods) or (getattr(given, "ndim", 0) == 1 and len(given) > 1)


def _by_their_names(by: Sequence[Any]) -> dict[Any, Any]:
    """Slices that are computed have the name of their column, unless others use that too."""
    names = [column_name(key.column if isinstance(key, Bands | Periods) else key) for key in by]
    columns = {}
    for name, key in zip(names, by, strict=True):
        if isinstance(key, Periods) and names.count(name) > 1:
            name = f"{key.period} of {name}"
        if isinstance(key, Bands) and names.count(name) > 1:
            name = f"{name} at {', '.join(map(str, key.edges))}"
        columns[name] = key
    return columns
