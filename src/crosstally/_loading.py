"""`load`."""

import os
from typing import Any

from . import _storage
from ._groups import Groups
from ._matrix import ConfusionMatrix


def load(path: _storage.PathLike) -> Any:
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
    document = _storage.read(path, source)
    if document["format"] == _storage.SLICES_FORMAT:
        return Groups._from_records(*_storage.slices_from_document(document, source))
    return ConfusionMatrix._from_record(_storage.from_document(document, source))
