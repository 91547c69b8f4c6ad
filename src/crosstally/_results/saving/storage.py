"""The saved form of a result: versioned JSON. Pickles hold the same document. See docs/saving.md."""

import errno
import json
import math
import os
import stat
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import IO, Any, TypeAlias, get_args

import numpy as np

from ..._core.axis import Axis
from ..._core.checks import check_choice, check_top_k, whole_number
from ..._core.errors import InputError
from ..._core.labels import as_label, commonest, declared_labels
from ..._core.types import SliceKind
from ..._scoring.tallies.clusters import Clusters, Kind, Reason
from ..._scoring.tallies.counts import Counts
from ..._scoring.tallies.entries import UNSLICED, Entries, moved
from ..outside import checked_numbers
from ..slicing import Slicing
from .packing import packed, unpacked

PathLike: TypeAlias = str | os.PathLike[str]
FORMAT = "crosstally.confusion-matrix"
SLICES_FORMAT = "crosstally.groups"
SWEEP_FORMAT = "crosstally.sweep"
SWEEPS_FORMAT = "crosstally.sweeps"
#: The newest version of each format.
_NEWEST = {FORMAT: 2, SLICES_FORMAT: 3, SWEEP_FORMAT: 3, SWEEPS_FORMAT: 2}
_SAVED_INVALID_VALUES = 100
_NUMBERED: tuple[SliceKind, ...] = ("samples", "positions")
_MARGINS = ("hits", "misses", "false_alarms")


def to_document(counts: Counts, with_labels: bool = True) -> dict[str, Any]:
    if counts.margins:
        body = {"margins": dict(zip(_MARGINS, counts.body.tolist(), strict=True))}
    else:
        truth, pred = counts.body.nonzero()
        body = {"cells": {"truth": truth.tolist(), "pred": pred.tolist(), "count": counts.body[truth, pred].tolist()}}
    return {
        "format": FORMAT,
        "version": 2 if counts.clusters or counts.squares else 1,
        "labels": list(counts.classes.labels) if with_labels else [],
        "ordered": counts.ordered,
        "ignore_index": counts.ignore_index,
        "dropped": counts.dropped,
        "dtype": counts.buffer.dtype.name,
        **body,
        "unanswered": counts.unanswered.tolist(),
        **({"top_k": list(counts.top_k), "near_misses": counts.near_misses.tolist()} if counts.top_k else {}),
        **({"weighted": True} if counts.weighted else {}),
        **stored_defaulted(counts.defaulted),
        **({} if counts.rows is None else {"rows": counts.rows}),
        **(
            {"offenders": list(map(list, commonest(counts.invalid_values, _SAVED_INVALID_VALUES)))}
            if counts.invalid_values
            else {}
        ),
        **({"squares": _squares_document(counts.squares), "fractional": counts.fractional} if counts.squares else {}),
        **({"clusters": clusters_to_document(counts.clusters)} if counts.clusters else {}),
    }


def _squares_document(squares: Counts) -> dict[str, Any]:
    return {
        key: value
        for key, value in to_document(squares, with_labels=False).items()
        if key not in ("offenders", "rows", "defaulted")
    }


def clusters_to_document(clusters: Clusters) -> dict[str, Any]:
    """For counts without slices."""
    about = {name: getattr(clusters, name) for name in ("kind", "lack", "numbered", "only_pooled", "bits")}
    if clusters.lack:
        return about
    entries = clusters.entries
    if entries.buckets and clusters.are_serial:
        about["serial"] = True
    used = np.union1d(entries.truth[entries.truth >= 0], entries.pred[entries.pred >= 0])
    positions = used.searchsorted(np.arange(len(entries.classes)))
    vectors = {
        "clusters": entries.clusters,
        "truth": moved(entries.truth, positions),
        "pred": moved(entries.pred, positions),
    }
    stored: dict[str, Any] = {name: packed(values.astype(np.int64)) for name, values in vectors.items()}
    stored["amounts"] = packed(entries.amounts)
    if clusters.only_pooled and None not in entries.keys:
        stored |= {"slices": packed(entries.slices.astype(np.int64)), "keys": list(entries.keys)}
    if entries.scores is not None:
        stored["scores"] = packed(entries.scores)
    return about | {"buckets": entries.buckets, "labels": [entries.classes[at] for at in used.tolist()], **stored}


def clusters_from_document(document: Any) -> Clusters:
    """Call this within `reading`."""
    check_choice("kind", document["kind"], get_args(Kind))
    check_choice("lack", document["lack"], (None, *get_args(Reason)))
    numbered = whole_number("numbered", document["numbered"], 0)
    found = Clusters(document["kind"], (), document["lack"], numbered, bool(document["only_pooled"]), document["bits"])
    if found.lack:
        return found
    found = replace(found, were_serial=bool(document.get("serial")))
    clusters, truth, pred, amounts = (unpacked(document[name]) for name in ("clusters", "truth", "pred", "amounts"))
    classes = tuple(as_label(label, "labels") for label in document["labels"])
    scores = None
    if "scores" in document:
        scores = unpacked(document["scores"])
    slices = unpacked(document["slices"]) if "slices" in document else 0 * truth
    keys = tuple(document.get("keys", UNSLICED))
    lengths = {len(each) for each in (clusters, slices, truth, pred, amounts, scores) if each is not None}
    if len(lengths) > 1 or np.append(truth, pred).max(initial=-1) >= len(classes) or not (amounts > 0).all():
        raise ValueError("its clusters do not fit together")
    buckets = whole_number("buckets", document["buckets"], 0)
    return found.with_parts([Entries(clusters, slices, truth, pred, amounts, keys, classes, scores, buckets)])


def _check_header(document: Any, source: str, *formats: str) -> None:
    if not isinstance(document, dict) or document.get("format") not in formats:
        raise InputError(f"{source} is not a saved crosstally result.")
    version = document.get("version")
    if isinstance(version, int) and version > (newest := _NEWEST[document["format"]]):
        raise InputError(
            f"{source} has format version {version}, which is newer than this release reads ({newest}). "
            "Upgrade crosstally."
        )


@contextmanager
def reading(document: Any, source: str, expected: str) -> Iterator[None]:
    _check_header(document, source, expected)
    try:
        yield
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{source} is damaged: {type(error).__name__}: {error}") from None


def from_document(document: Any, source: str, classes: Axis | None = None) -> Counts:
    with reading(document, source, FORMAT):
        counts = Counts(
            classes or Axis(declared_labels(document["labels"])),
            "margins" in document,
            {"int64": "i8", "float64": "f8"}[document["dtype"]],
            ordered=bool(document["ordered"]),
            ignore_index=as_label(document["ignore_index"], "ignore_index"),
            top_k=check_top_k(document.get("top_k")),
            weighted=bool(document.get("weighted")),
        )
        if counts.margins:
            counts.body[...] = checked_numbers([document["margins"][name] for name in _MARGINS], "margins")
        else:
            truth, pred, rows = (checked_numbers(document["cells"][name], name) for name in ("truth", "pred", "count"))
            counts.body[truth, pred] = rows
        np.copyto(counts.unanswered, checked_numbers(document["unanswered"], "unanswered"))
        np.copyto(counts.near_misses, checked_numbers(document.get("near_misses", []), "near_misses"))
        counts.dropped_by_slice[0] = whole_number("dropped", document["dropped"], 0)
        counts.invalid_values = {
            as_label(value, "offenders"): whole_number("offenders", rows, 1)
            for value, rows in document.get("offenders", ())
        }
        counts.defaulted = loaded_defaulted(document)
        counts.checked_total()
        if "rows" in document:
            counts.rows = whole_number("rows", document["rows"], counts.dropped)
        if "squares" in document:
            counts.squares = from_document(document["squares"], "Its squares", counts.classes)
            counts.fractional = bool(document["fractional"])
        if "clusters" in document:
            counts.clusters = clusters_from_document(document["clusters"])
        return counts


def _stored_key(key: Any) -> Any:
    if isinstance(key, date):
        return {"datetime" if isinstance(key, datetime) else "date": key.isoformat()}
    if key in (math.inf, -math.inf):
        return {"float": str(key)}
    if not isinstance(key, tuple):
        return key
    return list(map(_stored_key, key))


def _loaded_key(stored: Any) -> Any:
    if isinstance(stored, dict) and "float" in stored:
        return float(stored["float"])
    if isinstance(stored, dict):
        if "date" in stored:
            return date.fromisoformat(stored["date"])
        return datetime.fromisoformat(stored["datetime"])
    if isinstance(stored, list):
        return tuple(map(_loaded_key, stored))
    return as_label(stored, "keys")


def slices_to_document(format: str, total: Any, slices: Mapping[Any, Any], slicing: Slicing) -> dict[str, Any]:
    """From the documents of the total and of each slice. A version is only for what the one before cannot hold."""
    keys = list(map(_stored_key, slices))
    is_newer = format == SLICES_FORMAT and any(isinstance(key, list | dict) for key in keys)
    version = 2 if is_newer else 1
    if any("clusters" in each or "squares" in each for each in (total, *slices.values())):
        version = _NEWEST[format]
    return {
        "format": format,
        "version": version,
        "total": total,
        "keys": keys,
        **({"names": list(slicing.names)} if slicing.names else {}),
        **({"orders": _stored_key(slicing.orders)} if slicing.orders else {}),
        **({"computed": list(slicing.computed)} if slicing.computed else {}),
        **({} if slicing.kind == "keys" else {slicing.kind: True}),
        "slices": list(slices.values()),
    }


def slices_from_document(document: Any) -> tuple[dict[Any, Any], Slicing]:
    """The document of each slice. Call this within `reading`."""
    kind: SliceKind = next((kind for kind in _NUMBERED if document.get(kind)), "keys")
    slices = dict(zip(map(_loaded_key, document["keys"]), document["slices"], strict=True))
    names, computed = (tuple(map(str, document.get(name, ()))) for name in ("names", "computed"))
    return slices, Slicing(kind, names, _loaded_key(document.get("orders", [])), computed)


def _checksum(document: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(document, sort_keys=True, separators=(",", ":")).encode())


def stored_defaulted(ids: float) -> dict[str, float | None]:
    if not ids:
        return {}
    return {"defaulted": None if math.isnan(ids) else ids}


def loaded_defaulted(document: Mapping[str, Any]) -> float:
    if (ids := document.get("defaulted", 0)) is None:
        return math.nan
    return whole_number("defaulted", ids, 0)


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file to write to. This leaves either the old file or the whole new one, whatever interrupts the write."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device must be written to, not replaced.
        with Path(path).open("wb") as file:
            yield file
        return
    try:
        mode = None
        if target.exists():
            mode = stat.S_IMODE(target.stat().st_mode)
        if mode is not None and not (mode & 0o222 and os.access(target, os.W_OK)):
            raise PermissionError(errno.EACCES, "The file is read-only")
        with draft.open("xb") as file:
            if mode is not None:
                draft.chmod(mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def write_atomically(path: PathLike, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def save(document: dict[str, Any], path: PathLike) -> None:
    write_atomically(path, json.dumps(document | {"crc32": _checksum(document)}, allow_nan=False).encode() + b"\n")


def read(path: PathLike, source: str) -> Any:
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is damaged, or is not a saved crosstally result: {error}") from None
    _check_header(document, source, *_NEWEST)
    if document.pop("crc32", None) != _checksum(document):
        raise InputError(f"{source} is damaged or was edited: its checksum does not match.")
    return document
