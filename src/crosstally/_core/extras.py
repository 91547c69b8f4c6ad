"""Libraries that only some features need."""

import importlib
import sys
from typing import Any


def imported(module: str) -> Any:
    """The module if someone has imported it, or None. This waits for an import that another thread has begun."""
    return sys.modules.get(module) and importlib.import_module(module)


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f'{error}. This needs the {extra} extra: in a clone, pip install ".[{extra}]"') from None
