"""Libraries that only some features need."""

import importlib
import sys
from functools import cache, partial
from typing import Any

from crosstally_kernels.loading import undisturbed

_finished: dict[str, Any] = {}


def imported(module: str) -> Any:
    """The module if someone has imported it, or None. This waits for an import that another thread has begun."""
    found = sys.modules.get(module)
    if found is not None and found is not _finished.get(module):
        found = _finished[module] = importlib.import_module(module)
    return found


@cache
def require(module: str, extra: str) -> Any:
    try:
        return imported(module) or undisturbed(partial(importlib.import_module, module))
    except ImportError as error:
        raise ImportError(f'{error}. This needs the {extra} extra: in a clone, pip install ".[{extra}]"') from None
