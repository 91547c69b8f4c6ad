"""Modules that answer for torchmetrics' own, so that any of its imports works with ``crosstally.`` in front."""

import sys
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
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


def answer_for(module: ModuleType, mirror: dict[str, Any]) -> None:
    """Have the namespace of a mirror give every name of a module that it lacks, and every module within that."""
    mirror["__getattr__"] = partial(_attribute, module)
    mirror["__dir__"] = lambda: sorted({*mirror, *dir(module)})
    if hasattr(module, "__path__"):
        mirror.setdefault("__path__", [])


def _attribute(module: ModuleType, name: str) -> Any:
    if name == "__all__":
        return getattr(module, name, [each for each in vars(module) if not each.startswith("_")])
    if name.startswith("__") and name != "__version__":
        raise AttributeError(name)
    return mirrored(getattr(module, name))


class _Importer(MetaPathFinder, Loader):
    """For the modules that torchmetrics imports only on demand, such as ``segmentation``."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name.startswith(f"{_PREFIX}torchmetrics.") and find_spec(name.removeprefix(_PREFIX)):
            return ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        answer_for(import_module(module.__name__.removeprefix(_PREFIX)), vars(module))
        _mirror_what_is_imported()


_IMPORTER = _Importer()


def _mirror_what_is_imported() -> None:
    """An import would bind each module in its package, where it could hide a function of the same name."""
    for name, module in list(sys.modules.items()):
        if name.startswith("torchmetrics.") and _PREFIX + name not in sys.modules:
            mirror = module_from_spec(ModuleSpec(_PREFIX + name, _IMPORTER))
            answer_for(module, vars(mirror))
            sys.modules[mirror.__name__] = mirror


def mirror_the_other_modules() -> None:
    _mirror_what_is_imported()
    sys.meta_path.append(_IMPORTER)
