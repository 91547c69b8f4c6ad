"""The saved form of a sweep."""

from typing import Any

from ..._core.axis import Axis
from ..._core.checks import whole_number
from ..._core.labels import as_label, declared_labels
from ..._core.sizes import check_total, grid_bits
from ..._scoring.tallies.sweep_counts import FORMATS, MOST_BITS, ScoreCounts, SweepCounts
from ..outside import checked_numbers
from .packing import packed, unpacked
from .storage import (
    SWEEP_FORMAT,
    clusters_from_document,
    clusters_to_document,
    loaded_defaulted,
    reading,
    stored_defaulted,
)


def to_document(counts: SweepCounts) -> dict[str, Any]:
    """Each version is used only for what the one before cannot hold."""
    has_own_grid = counts.bits not in (None, grid_bits(len(counts.histograms)))
    version = 2 if has_own_grid or counts.top else 1
    return {
        "format": SWEEP_FORMAT,
        "version": 3 if counts.clusters or counts.squares else version,
        "labels": list(counts.classes.labels),
        "positive": counts.positive,
        "provisional": counts.provisional,
        "exact": counts.exact,
        **({"bits": counts.bits} if has_own_grid else {}),
        **({"automatic": True} if counts.automatic else {}),
        **({"top": to_document(counts.top)} if counts.top else {}),
        **({"squares": to_document(counts.squares), "fractional": counts.fractional} if counts.squares else {}),
        **({"clusters": clusters_to_document(counts.clusters)} if counts.clusters else {}),
        "scores": counts.format,
        **({"formats": sorted(counts.formats)} if len(counts.formats) > 1 else {}),
        **({} if counts.rows is None else {"rows": counts.rows}),
        "ignore_index": counts.ignore_index,
        "dropped": counts.dropped,
        **stored_defaulted(counts.defaulted),
        "weighted": counts.weighted,
        "histograms": [dict(zip(ScoreCounts._fields, map(packed, each), strict=True)) for each in counts.histograms],
    }


def _histogram(stored: Any) -> ScoreCounts:
    thresholds, *sides = (unpacked(stored[name]) for name in ScoreCounts._fields)
    if {len(side) for side in sides} != {len(thresholds)} or not (thresholds[:-1] < thresholds[1:]).all():
        raise ValueError("its thresholds are out of order, or do not match their counts")
    return ScoreCounts(thresholds, *(checked_numbers(side, "A count") if len(side) else side for side in sides))


def _bits(document: Any) -> int:
    return range(MOST_BITS + 1).index(document.get("bits", grid_bits(len(document["histograms"]))))


def _formats(document: Any) -> frozenset[str]:
    formats = frozenset(filter(None, document.get("formats", [document["scores"]])))
    if not formats <= FORMATS.keys():
        raise ValueError("its scores have an unknown format")
    return formats


def from_document(document: Any, source: str) -> SweepCounts:
    with reading(document, source, SWEEP_FORMAT):
        counts = SweepCounts(
            Axis(declared_labels(document["labels"])),
            {None: None, 0: 0, 1: 1}[document["positive"]],
            tuple(map(_histogram, document["histograms"])),
            None if document["exact"] else _bits(document),
            _formats(document),
            whole_number("dropped", document["dropped"], 0),
            bool(document["weighted"]),
            as_label(document["ignore_index"], "ignore_index"),
            bool(document["provisional"]),
            bool(document.get("automatic")),
            from_document(document["top"], "Its top label") if "top" in document else None,
            from_document(document["squares"], "Its squares") if "squares" in document else None,
            bool(document.get("fractional")),
            clusters_from_document(document["clusters"]) if "clusters" in document else None,
            whole_number("rows", document["rows"], 0) if "rows" in document else None,
            loaded_defaulted(document),
        )
        if counts.positive is None:
            expected = (max(counts.classes.size, 2),) * 2
        else:
            expected = (1, 2)
        if (len(counts.histograms), counts.classes.size) != expected:
            raise ValueError("its histograms do not match its classes")
        check_total(counts.total)
        return counts
