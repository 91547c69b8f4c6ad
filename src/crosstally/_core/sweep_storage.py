"""The saved form of a sweep. Its arrays are base64, since they may be long and may hold infinities."""

import base64
import zlib
from typing import Any

import numpy as np

from .axis import Axis
from .checks import whole_number
from .counts import check_total
from .labels import as_label, declared_labels
from .outside import checked_numbers
from .storage import SWEEP_FORMAT, reading
from .sweep_counts import FORMATS, MOST_BITS, Histogram, SweepCounts, grid_bits
from .types import Array

_TYPES = {"float32": "<f4", "float64": "<f8", "int64": "<i8"}


def _packed(array: Array) -> dict[str, str]:
    data = zlib.compress(array.astype(_TYPES[array.dtype.name]).tobytes(), 1)
    return {"dtype": array.dtype.name, "data": base64.b64encode(data).decode()}


def _unpacked(packed: Any) -> Array:
    try:
        data = zlib.decompress(base64.b64decode(packed["data"], validate=True))
    except zlib.error as error:
        raise ValueError(error) from None
    return np.frombuffer(data, _TYPES[packed["dtype"]]).astype(packed["dtype"])


def to_document(counts: SweepCounts) -> dict[str, Any]:
    """Version 2 is used only for what version 1 cannot hold."""
    has_own_grid = counts.bits not in (None, grid_bits(len(counts.histograms)))
    return {
        "format": SWEEP_FORMAT,
        "version": 2 if has_own_grid or counts.top else 1,
        "labels": list(counts.classes.labels),
        "positive": counts.positive,
        "provisional": counts.provisional,
        "exact": counts.exact,
        **({"bits": counts.bits} if has_own_grid else {}),
        **({"automatic": True} if counts.automatic else {}),
        **({"top": to_document(counts.top)} if counts.top else {}),
        "scores": counts.format,
        "ignore_index": counts.ignore_index,
        "dropped": counts.dropped,
        "weighted": counts.weighted,
        "histograms": [dict(zip(Histogram._fields, map(_packed, each), strict=True)) for each in counts.histograms],
    }


def _histogram(stored: Any) -> Histogram:
    thresholds, *sides = (_unpacked(stored[name]) for name in Histogram._fields)
    if {len(side) for side in sides} != {len(thresholds)} or not (thresholds[:-1] < thresholds[1:]).all():
        raise ValueError("its thresholds are out of order, or do not match their counts")
    return Histogram(thresholds, *(checked_numbers(side, "A count") if len(side) else side for side in sides))


def _bits(document: Any) -> int:
    return range(MOST_BITS + 1).index(document.get("bits", grid_bits(len(document["histograms"]))))


def from_document(document: Any, source: str) -> SweepCounts:
    with reading(document, source, SWEEP_FORMAT):
        counts = SweepCounts(
            Axis(declared_labels(document["labels"])),
            {None: None, 0: 0, 1: 1}[document["positive"]],
            tuple(map(_histogram, document["histograms"])),
            None if document["exact"] else _bits(document),
            document["scores"] and {name: name for name in FORMATS}[document["scores"]],
            whole_number("dropped", document["dropped"], 0),
            bool(document["weighted"]),
            as_label(document["ignore_index"], "ignore_index"),
            bool(document["provisional"]),
            bool(document.get("automatic")),
            from_document(document["top"], "Its top label") if "top" in document else None,
        )
        expected = (max(counts.classes.size, 2),) * 2 if counts.positive is None else (1, 2)
        if (len(counts.histograms), counts.classes.size) != expected:
            raise ValueError("its histograms do not match its classes")
        check_total(counts.total)
        return counts
