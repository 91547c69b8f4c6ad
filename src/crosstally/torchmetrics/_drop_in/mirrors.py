"""Modules that answer for torchmetrics' own, so that any of its imports works with ``crosstally.`` in front."""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

_PREFIX = "crosstally."
#: Our classes and functions, by the identity of those that they replace.
_REPLACEMENTS: dict[int, Any] = {}


def replace(theirs: object, ours: object) -> None:
    _REPLACEMENTS[id(theirs)] = ours


def mirrored(theirs: object) -> Any:
    """What stands for an object of torchmetrics here, which is mostly the object itself."""
    if isinstance(theirs, ModuleType):
        return sys.modules.get(_PREFIX + theirs.__name__, theirs)
    return _REPLACEMENTS.get(id(theirs), theirs)


def names_of(module: ModuleType) -> Callable[[str], Any]:
    """A ``__getattr__`` for the mirror of a module."""
    return partial(_attribute, module)


def _attribute(module: ModuleType, name: str) -> Any:
    if name.startswith("__") and name not in ("__all__", "__version__"):
        raise AttributeError(name)
    return mirrored(getattr(module, name))


def mirror_the_other_modules() -> None:
    """torchmetrics has imported its modules by now, but for a few that need other packages."""
    for name, module in list(sys.modules.items()):
        if name.startswith("torchmetrics.") and _PREFIX + name not in sys.modules:
            mirror = ModuleType(_PREFIX + name, module.__doc__)
            vars(mirror)["__getattr__"] = names_of(module)
            sys.modules[mirror.__name__] = mirror
