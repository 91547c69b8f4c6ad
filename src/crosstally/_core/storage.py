"""The saved form of a result: versioned JSON. Pickles hold the same document. See docs/saving.md."""

import json
import os
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .axis import Axis
from .checks import check_top_k, whole_number
from .counts import Counts
from .errors import InputError
from .labels import as_label, declared_labels
from .outside import checked_numbers
from .types import Label

PathLike: TypeAlias = str | os.PathLike[str]
FORMAT, VERSION = "crosstally.confusion-matrix", 1
SLICES_FORMAT = "crosstally.groups"
_MARGINS = ("hits", "misses", "false_alarms")


def to_document(counts: Counts, with_labels: bool = True) -> dict[str, Any]:
    if counts.margins:
        body = {"margins": dict(zip(_MARGINS, counts.body.tolist(), strict=True))}
    else:
        truth, pred = counts.body.nonzero()
        body = {"cells": {"truth": truth.tolist(), "pred": pred.tolist(), "count": counts.body[truth, pred].tolist()}}
    return {
        "format": FORMAT,
        "version": VERSION,
        "labels": list(counts.classes.labels) if with_labels else [],
        "ordered": counts.ordered,
        "ignore_index": counts.ignore_index,
        "dropped": counts.dropped,
        "dtype": counts.sheet.dtype.name,
        **body,
        "unanswered": counts.unanswered.tolist(),
        **({"top_k": list(counts.top_k), "near_misses": counts.near_misses.tolist()} if counts.top_k else {}),
        **({"weighted": True} if counts.weighted else {}),
    }


def _check_header(document: Any, source: str, *formats: str) -> None:
    if not isinstance(document, dict) or document.get("format") not in formats:
        raise InputError(f"{source} is not a saved crosstally result.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{source} has format version {version}, which is newer than this release reads ({VERSION}). "
            "Upgrade crosstally."
        )


@contextmanager
def _reading(document: Any, source: str, expected: str) -> Iterator[None]:
    _check_header(document, source, expected)
    try:
        yield
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{source} is damaged: {type(error).__name__}: {error}") from None


def from_document(document: Any, source: str, classes: Axis | None = None) -> Counts:
    with _reading(document, source, FORMAT):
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
        counts.checked_total()
        return counts


def slices_to_document(pooled: Counts, slices: Mapping[Label | None, Counts]) -> dict[str, Any]:
    """The slices share the classes, which are written once."""
    return {
        "format": SLICES_FORMAT,
        "version": VERSION,
        "total": to_document(pooled),
        "keys": list(slices),
        "slices": [to_document(counts, with_labels=False) for counts in slices.values()],
    }


def slices_from_document(document: Any, source: str) -> tuple[Counts, dict[Label | None, Counts]]:
    with _reading(document, source, SLICES_FORMAT):
        pooled = from_document(document["total"], "Its total")
        slices = [from_document(part, "A slice", pooled.classes) for part in document["slices"]]
        return pooled, {as_label(key, "keys"): counts for key, counts in zip(document["keys"], slices, strict=True)}


def _checksum(document: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(document, sort_keys=True, separators=(",", ":")).encode())


def write_atomically(path: PathLike, content: bytes) -> None:
    """Leave either the old file or the whole new one, whatever interrupts the write."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def save(document: dict[str, Any], path: PathLike) -> None:
    write_atomically(path, json.dumps(document | {"crc32": _checksum(document)}, allow_nan=False).encode() + b"\n")


def read(path: PathLike, source: str) -> Any:
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is damaged, or is not a saved crosstally result: {error}") from None
    _check_header(document, source, FORMAT, SLICES_FORMAT)
    if document.pop("crc32", None) != _checksum(document):
        raise InputError(f"{source} is damaged or was edited: its checksum does not match.")
    return document
