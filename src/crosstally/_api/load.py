"""`load`."""

import os
from typing import Any

from .._results.groups import Groups
from .._results.matrix import ConfusionMatrix
from .._results.saving import storage, sweep_storage
from .._results.slice_stores import slices_from_document
from .._results.sweep import Sweep


def load(path: storage.PathLike) -> Any:
    """Read the `ConfusionMatrix`, `Groups` or `Sweep` that its `save` wrote.

    Raises
    ------
    ValueError
        If the file is damaged, is something else, or comes from a newer release.

    Examples
    --------
    >>> import crosstally as ct
    >>> cm.save("result.json")
    >>> ct.load("result.json") == cm
    True
    """
    source = repr(os.fspath(path))
    return from_document(storage.read(path, source), source)


def from_document(document: Any, source: str) -> Any:
    if document.get("format") == storage.SWEEP_FORMAT:
        return Sweep._of(sweep_storage.from_document(document, source))
    if document.get("format") in (storage.SLICES_FORMAT, storage.SWEEPS_FORMAT):
        return Groups._new(*slices_from_document(document, source))
    return ConfusionMatrix._of(storage.from_document(document, source))
