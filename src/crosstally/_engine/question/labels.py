"""The variables of columns of labels and of slices. Their lookups say which values have a bin, and which must stop."""

from typing import Any

import numpy as np

from crosstally_kernels.contract import APART, OUTSIDE, Positions

from ..._backends.binning import Binned, Binner
from ..._core.axis import Axis
from ..._inputs.array_libraries import NUMPY
from ..._inputs.block import Column
from ..._inputs.codes import Codes
from ..._inputs.device import DeviceArray
from ..._inputs.lookups import dictionary_lookup, integer_lookup, pattern_of
from ..._inputs.query import Query
from ..rules.validation import Status, is_excused, statuses
from .projections import SLICE, TRUTH, Variable

_BOOLS = (False, True)
_INT64 = np.dtype(np.int64)


def value_type(column: Column) -> np.dtype[Any]:
    if isinstance(column, DeviceArray):
        return column.value_type
    return _INT64 if isinstance(column, Positions) else column.dtype


def label_variable(
    codes: Codes, is_truth: bool, classes: Axis, query: Query, is_validated: bool, name: str = TRUTH
) -> Variable:
    """A value that is no class has the overflow bin if the rules excuse it, and is otherwise outside the axis.

    A value that may yet become a class is outside too, until its rows have been validated.
    """
    has_overflow = is_excused(is_truth, query)
    invalid = classes.size if has_overflow else OUTSIDE
    new = invalid if is_validated else OUTSIDE
    dtype = value_type(codes.values)
    dictionary = _BOOLS if codes.dictionary is None and dtype.kind == "b" else codes.dictionary

    if dictionary is None:
        is_refused = query.presumed or classes.is_text
        lookup = integer_lookup(classes, dtype, OUTSIDE if is_refused else invalid if query.declared else new)
        lookup = lookup._replace(apart=pattern_of(query.ignore, dtype)) if is_truth else lookup
    elif dictionary is classes.labels and not is_truth:
        lookup = dictionary_lookup(np.arange(classes.size), dtype, invalid)
    else:
        status = statuses(dictionary, is_truth, classes, query)
        for_each_status = np.array([0, new, APART, invalid, OUTSIDE])
        bins = np.where(status == Status.KNOWN.value, classes.positions(dictionary), for_each_status[status])
        # NumPy reads any byte but 0 as True, and some libraries write 255.
        lookup = dictionary_lookup(bins, dtype, int(bins[-1]) if dtype.kind == "b" else invalid)
    return Variable(lookup, {name: classes}, has_overflow)


def bins_of_labels(codes: Codes, is_truth: bool, classes: Axis, query: Query) -> Binned:
    """On the host: the position of each row's label among the classes. Any other value is beyond those."""
    lookup = label_variable(codes, is_truth, classes, query, True).binning
    return Binner([lookup], NUMPY).one(lookup, codes.values)


def key_variable(codes: Codes, keys: Axis, name: str = SLICE) -> Variable:
    """A code outside the dictionary has the key None."""
    dtype = value_type(codes.values)
    dictionary = _BOOLS if codes.dictionary is None and dtype.kind == "b" else codes.dictionary
    if dictionary is None:
        return Variable(integer_lookup(keys, dtype, OUTSIDE), {name: keys})
    bins = np.append(keys.positions(dictionary), keys.position(dictionary[-1] if dtype.kind == "b" else None))
    bins[bins == keys.size] = OUTSIDE
    return Variable(dictionary_lookup(bins[:-1], dtype, int(bins[-1])), {name: keys})
