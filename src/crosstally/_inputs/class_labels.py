"""Hugging Face's ``ClassLabel``: integers that stand for the names in a list, where -1 is no label.

Two such columns may list the same names in another order. All are renumbered to the first one's list, so that the
labels stay the integers that the truth has.
"""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._core.errors import InputError
from .._core.extras import require
from .._core.labels import show_some
from .._core.types import Label
from .chunked import is_list
from .fields import Role
from .given import Given

ClassNames: TypeAlias = tuple[str, ...]
NO_LABEL = -1
#: The key of the metadata that lists the names.
HUGGING_FACE = b"huggingface"
#: What the libraries call classes that were given no names.
_STAND_IN = re.compile(r"(LABEL_)?\d+")


def names_in_schema(schema: Any, column: int, steps: Sequence[str | int] = ()) -> ClassNames | None:
    """The names of a field's classes, if the metadata of an Arrow schema says that it is a ``ClassLabel``."""
    stored = (schema.metadata or {}).get(HUGGING_FACE)
    if not stored or b"ClassLabel" not in stored:
        return None
    feature = json.loads(stored).get("info", {}).get("features", {})
    for key in (schema.names[column], *(step for step in steps if isinstance(step, str))):
        feature = _within_lists(feature).get(key, {})
    feature = _within_lists(feature)
    if feature.get("_type") == "ClassLabel" and feature.get("names"):
        return tuple(feature["names"])
    return None


def _within_lists(feature: Any) -> Any:
    if isinstance(feature, list):
        return _within_lists(feature[0])
    if "_type" in feature and "feature" in feature:
        return _within_lists(feature["feature"])
    return feature


def _are_stand_ins(names: ClassNames) -> bool:
    return all(_STAND_IN.fullmatch(name) and int(name.split("_")[-1]) == at for at, name in enumerate(names))


def shared_names(lists: Iterable[ClassNames | None]) -> ClassNames:
    """The first list, and after it any other names."""
    distinct = [names for names in dict.fromkeys(lists) if names]
    named = [names for names in distinct if not _are_stand_ins(names)]
    if all(name.isdigit() for names in named for name in names):
        named = distinct
    for names in named[1:]:
        if set(names).isdisjoint(named[0]) and not _are_stand_ins(names) and not _are_stand_ins(named[0]):
            raise InputError(
                f"One ClassLabel column has the classes {show_some(named[0])}, and another has {show_some(names)}.",
                "give each class one name",
                'if their numbers agree, cast one column to Value("int64")',
            )
    return tuple(dict.fromkeys(name for names in named for name in names))


def renumbered(column: Any, own: ClassNames, shared: ClassNames, ignore: Label | None) -> Any:
    """An Arrow column numbered by the `shared` names. -1 becomes missing, unless it is the label to `ignore`."""
    arrow = require("pyarrow", "files")
    compute = require("pyarrow.compute", "files")
    if isinstance(column, arrow.ChunkedArray):
        chunks = [renumbered(chunk, own, shared, ignore) for chunk in column.chunks]
        if not chunks:
            return column
        return arrow.chunked_array(chunks)
    if is_list(column.type):
        lengths = np.asarray(compute.list_value_length(column).fill_null(0), np.int64)
        flat = renumbered(compute.list_flatten(column), own, shared, ignore)
        return arrow.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), flat)
    if not arrow.types.is_signed_integer(column.type):
        return column
    if ignore != NO_LABEL and (compute.min(column).as_py() or 0) < 0:
        column = compute.if_else(compute.equal(column, NO_LABEL), None, column)
    if own != shared[: len(own)] and set(own) <= set(shared):
        positions = {name: at for at, name in enumerate(shared)}
        numbers = arrow.array([positions[name] for name in own], column.type)
        named = compute.index_in(column, arrow.array(range(len(own)), column.type))
        column = compute.coalesce(numbers.take(named), column)
    return column


def with_class_labels(given: Given, ignore: Label | None) -> Given:
    """The data, with any sides that are a dataset's ``ClassLabel`` columns renumbered."""
    kind = getattr(sys.modules.get("datasets"), "Column", ())
    sides = {field: data for field, data in given.data.items() if field.role in (Role.TRUTH, Role.PRED)}
    lists = {field: _names_of(data.features) for field, data in sides.items() if isinstance(data, kind)}
    for field, names in lists.items():
        if names:
            values = sides[field][:]
            column = require("pyarrow", "files").array(values.tolist() if hasattr(values, "tolist") else values)
            given = given.changed({field: renumbered(column, names, shared_names(lists.values()), ignore)})
    return given


def _names_of(feature: Any) -> ClassNames:
    if hasattr(feature, "feature"):
        return _names_of(feature.feature)
    return tuple(getattr(feature, "names", None) or ())
