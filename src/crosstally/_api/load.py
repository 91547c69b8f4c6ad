"""`load`."""

import os
from typing import Any

from .._core import storage
from .._results.groups import Groups
from .._results.matrix import ConfusionMatrix


def load(path: storage.PathLike) -> Any:
    """Read the `ConfusionMatrix` or the `Groups` that its `save` wrote.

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
    document = storage.read(path, source)
    if document["format"] == storage.SLICES_FORMAT:
        return Groups._from_slices(*storage.slices_from_document(document, source))
    return ConfusionMatrix._of(storage.from_document(document, source))
