"""From a query and its arrays to a batch, and to the classes that its scores imply."""

from collections.abc import Sequence

import numpy as np

from .._core.axis import Axis
from .._core.errors import InputError
from .._core.types import Label
from .._inputs.batch import Batch
from .._inputs.class_labels import with_class_labels
from .._inputs.codes import distinct_integers
from .._inputs.dimensions import ArgMax, Cut
from .._inputs.encoder import Encoder
from .._inputs.given import Given
from .._inputs.label_tables import TableCheck
from .._inputs.layouts import with_axis, without_channel
from .._inputs.libraries import is_tensor
from .._inputs.names import check_order, column_names
from .._inputs.query import Query
from .driver.arrays import AnyBatch, as_batch, count_batch
from .first_rows.score_names import by_their_names, first_truths
from .first_rows.thresholds import FIRST_ROWS, with_two_classes


def prepare(
    query: Query, given: Given, held: Sequence[Label] | None = None, tables: TableCheck | None = None
) -> tuple[AnyBatch, Query]:
    """The batch, and the query as its data completes it. With scores, that always declares classes.

    An accumulator gives the classes that it has `held` so far, and what it has seen of `tables` of labels.
    """
    query.check_model()
    if not query.as_given and not (given.are_plain or all(map(is_tensor, given.data.values()))):
        check_order(given)
        given = with_class_labels(given, query.ignore)
    dimensions = query.dimensions
    if dimensions.axis is not None:
        dimensions, given = with_axis(dimensions, given)
    dimensions, given = without_channel(dimensions, given)
    if dimensions is not query.dimensions:
        query = query._replace(dimensions=dimensions)
    if query.positions is not None:
        query.check_slices(query.declared.size if query.declared else 1, query.positions.size)
    model = dimensions.model
    if isinstance(model, Cut):
        query = _with_two_classes(query, given, held)
    if isinstance(model, ArgMax):
        query, given = _with_named_scores(query, given, model)
    batch = as_batch(query, given)
    if isinstance(model, ArgMax):
        subject = f"scores has shape {tuple(np.shape(given.data[model.field]))}, with"
        query = with_score_classes(query, batch.width, subject, model.class_axis)
    is_vector = isinstance(batch, Batch) and len(batch.shape) == 1 and batch.lengths is None
    if not query.as_given and not (is_vector and tables is None):
        tables = tables or TableCheck()
        tables.see(query.dimensions, given, batch, query.ignore)
        tables.check_on_host()
    return batch, query


def with_score_classes(query: Query, width: int, subject: str, class_axis: int | None = None) -> Query:
    """The query that declares a class for each of a row's scores."""
    classes = query.declared or Axis(range(width), "the first scores")
    if width != classes.size:
        along = ""
        if class_axis is not None:
            along = f" along class_axis={class_axis}"
        raise InputError(
            f"{subject} {width} classes{along}, but {classes.source or 'num_classes or labels'} gave {classes.size}.",
            "pass one score for each class, in their order",
        )
    return query.declaring(classes)


def _truth_of(query: Query, given: Given) -> AnyBatch:
    alone = query.of_the_truth()
    return as_batch(alone, given.only(alone.dimensions.fields))


def _labels_in(truth: AnyBatch, query: Query) -> Sequence[Label]:
    return count_batch(truth, query.of_the_truth()).finish().counts.classes.labels


def _is_short_and_plain(truth: object) -> bool:
    return type(truth) is np.ndarray and truth.ndim == 1 and truth.dtype.kind in "iub" and len(truth) <= FIRST_ROWS


def _with_two_classes(query: Query, given: Given, held: Sequence[Label] | None) -> Query:
    if query.declared:
        return with_two_classes(query, (), tuple)
    if _is_short_and_plain(data := given.data[query.dimensions.truth]) and query.dimensions.mask is None:
        found = [label for label in distinct_integers(data) if label != query.ignore]
        return with_two_classes(query, (), lambda: found, held)
    truth = _truth_of(query, given)
    # An accumulator's first batch declares the classes for good, so all of it is looked at.
    first = truth.blocks(Encoder(), FIRST_ROWS) if isinstance(truth, Batch) and held is None else ()
    return with_two_classes(query, first, lambda: _labels_in(truth, query), held)


def _with_named_scores(query: Query, given: Given, model: ArgMax) -> tuple[Query, Given]:
    """A frame of scores with its columns in the order of the classes."""
    scores = given.data[model.field]
    keys = column_names(scores)
    if keys is None or model.class_axis not in (1, -1):
        return query, given

    def truths() -> Sequence[Label]:
        truth = _truth_of(query, given)
        if isinstance(truth, Batch):
            return first_truths(truth)
        return _labels_in(truth, query)

    order, query = by_their_names(list(map(str, keys)), query, truths)
    if order == sorted(order):
        return query, given
    chosen = [keys[column] for column in order]
    return query, given.changed({model.field: scores.select(chosen) if hasattr(scores, "select") else scores[chosen]})
