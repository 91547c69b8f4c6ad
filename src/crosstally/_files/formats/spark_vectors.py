"""Spark ML's vectors, such as a classifier's probabilities. Each is stored as a struct, and is dense or sparse."""

from typing import Any

import numpy as np

from ..._core.extras import require

_FIELDS = ["type", "size", "indices", "values"]
_SPARSE = 0


def is_vector(kind: Any) -> bool:
    return getattr(kind, "num_fields", 0) == len(_FIELDS) and [field.name for field in kind] == _FIELDS


def as_lists(vectors: Any) -> Any:
    """Lists of floats, with the zeros that a sparse vector leaves out."""
    arrow = require("pyarrow", "files")
    compute = require("pyarrow.compute", "files")
    kinds, sizes, indices, values = (compute.struct_field(vectors, name) for name in _FIELDS)
    is_sparse = np.asarray(compute.equal(kinds, _SPARSE).fill_null(False))
    if not is_sparse.any():
        return values
    stored = np.asarray(compute.list_value_length(values).fill_null(0))
    starts = np.append(0, np.where(is_sparse, np.asarray(sizes.fill_null(0)), stored).cumsum())
    places = np.arange(stored.sum()) - (stored.cumsum() - stored).repeat(stored)
    places[is_sparse.repeat(stored)] = compute.list_flatten(indices.filter(is_sparse))
    dense = np.zeros(starts[-1])
    dense[starts[:-1].repeat(stored) + places] = compute.list_flatten(values)
    return arrow.LargeListArray.from_arrays(starts, dense, mask=arrow.array(np.asarray(vectors.is_null())))
