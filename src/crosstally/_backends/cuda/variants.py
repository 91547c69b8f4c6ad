"""The types of ``binnings.cuh`` that a fill is compiled for."""

from crosstally_kernels.contract import Binning, Buckets, Edges, Fill, Grid, Lookup, Outcome, Positions, Rows

from ..._inputs.device import DeviceArray

FLOATS = {"float16": "Half", "bfloat16": "BFloat", "float32": "Single", "float64": "Double"}
_SIGNED = {"int8": "signed char", "int16": "short", "int32": "int", "int64": "i64"}
_UNSIGNED = {f"{sign}int{bits}": f"u{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
#: A lookup compares bit patterns, so that signed and unsigned labels share a kernel.
LABEL_TYPES = {"bool": "Bool", **_UNSIGNED, **FLOATS}
NUMBER_TYPES = LABEL_TYPES | _SIGNED


def template(name: str, *parameters: str | int) -> str:
    words = [str(each).lower() if isinstance(each, bool) else str(each) for each in parameters]
    return f"{name}<{', '.join(words)}>"


def _source(column: DeviceArray | Positions, types: dict[str, str]) -> str:
    if isinstance(column, Positions):
        return "Along"
    if column.width > 1:
        if column.gives_ranks:
            return "Rank"
        return "Winner"
    return template("Column" if column.threshold is None else "Cut", types[column.dtype])


def _binning(binning: Binning, column: DeviceArray | Positions) -> str:
    if isinstance(binning, Outcome):
        return template("Compared", binning.first, binning.second)
    if isinstance(binning, Lookup):
        return template("Looked", _source(column, LABEL_TYPES), binning.table is not None)
    if isinstance(binning, Buckets):
        return template("Hashed", _source(column, NUMBER_TYPES))
    assert isinstance(column, DeviceArray)
    if isinstance(binning, Edges):
        return template("BetweenEdges", FLOATS[column.dtype])
    return template("OnGrid" if isinstance(binning, Grid) else "Weighed", NUMBER_TYPES[column.dtype])


def fill_type(fill: Fill, rows: Rows, dims: int) -> str:
    weights = "Absent"
    if fill.weights is not None:
        weights = NUMBER_TYPES[rows.columns[fill.weights].dtype]
    binnings = map(_binning, fill.binnings, rows.columns)
    return template("Fill", dims, len(fill.projections), weights, fill.weights or 0, *binnings)
