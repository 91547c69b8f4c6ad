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

from .checks import whole_number
from .counts import Record, as_counts, check_top_k, checked_total, near_misses
from .labels import as_label, declared_labels
from .sheet import Sheet
from .types import Label

PathLike: TypeAlias = str | os.PathLike[str]
FORMAT, VERSION = "crosstally.confusion-matrix", 1
SLICES_FORMAT = "crosstally.groups"
_MARGINS = ("hits", "misses", "false_alarms")


def to_document(record: Record) -> dict[str, Any]:
    sheet = record.sheet
    if sheet.margins:
        body = {"margins": dict(zip(_MARGINS, sheet.body.tolist(), strict=True))}
    else:
        truth, pred = sheet.body.nonzero()
        body = {"cells": {"truth": truth.tolist(), "pred": pred.tolist(), "count": sheet.body[truth, pred].tolist()}}
    return {
        "format": FORMAT,
        "version": VERSION,
        "labels": list(record.labels),
        "ordered": record.ordered,
        "ignore_index": record.ignore_index,
        "dropped": record.dropped,
        "dtype": sheet.flat.dtype.name,
        **body,
        "unanswered": sheet.unanswered.tolist(),
        **({"top_k": list(record.top_k), "near_misses": sheet.near_misses.tolist()} if record.top_k else {}),
        **({"weighted": True} if record.weighted else {}),
    }


def _check_header(document: Any, source: str, *formats: str) -> None:
    if not isinstance(document, dict) or document.get("format") not in formats:
        raise ValueError(f"{source} is not a saved crosstally result.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{source} has format version {version}, which is newer than this release reads ({VERSION}). "
            "Upgrade crosstally."
        )


@contextmanager
def _reading(document: Any, source: str, expected: str) -> Iterator[None]:
    _check_header(document, source, expected)
    try:
        yield
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{source} is damaged: {type(error).__name__}: {error}") from None


def from_document(document: Any, source: str) -> Record:
    with _reading(document, source, FORMAT):
        labels = declared_labels(document["labels"])
        top_k, dtype = check_top_k(document.get("top_k")), {"int64": "i8", "float64": "f8"}[document["dtype"]]
        sheet = Sheet(len(labels), "margins" in document, dtype, near_misses(top_k))
        np.copyto(sheet.near_misses, as_counts(document.get("near_misses", []), "near_misses"))
        if sheet.margins:
            sheet.body[...] = as_counts([document["margins"][name] for name in _MARGINS], "margins")
        else:
            cells = document["cells"]
            truth, pred, counts = (as_counts(cells[name], name) for name in ("truth", "pred", "count"))
            sheet.body[truth, pred] = counts
        np.copyto(sheet.unanswered, as_counts(document["unanswered"], "unanswered"))
        checked_total(sheet)
        ignore = as_label(document["ignore_index"], "ignore_index")
        dropped = whole_number("dropped", document["dropped"], 0)
        return Record(labels, sheet, bool(document["ordered"]), ignore, dropped, top_k, bool(document.get("weighted")))


def slices_to_document(pooled: Record, slices: Mapping[Label | None, Record]) -> dict[str, Any]:
    """The slices share the classes, which are written once."""
    documents = [to_document(record._replace(labels=())) for record in slices.values()]
    return {
        "format": SLICES_FORMAT,
        "version": VERSION,
        "total": to_document(pooled),
        "keys": list(slices),
        "slices": documents,
    }


def slices_from_document(document: Any, source: str) -> tuple[Record, dict[Label | None, Record]]:
    with _reading(document, source, SLICES_FORMAT):
        pooled = from_document(document["total"], "Its total")
        slices = [from_document(part | {"labels": pooled.labels}, "A slice") for part in document["slices"]]
        return pooled, {as_label(key, "keys"): record for key, record in zip(document["keys"], slices, strict=True)}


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
        raise ValueError(f"{source} is damaged, or is not a saved crosstally result: {error}") from None
    _check_header(document, source, FORMAT, SLICES_FORMAT)
    if document.pop("crc32", None) != _checksum(document):
        raise ValueError(f"{source} is damaged or was edited: its checksum does not match.")
    return document
