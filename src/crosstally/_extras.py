"""Libraries that only some features need."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f'{error}. This needs the {extra} extra: in a clone, pip install ".[{extra}]"') from None
