"""Errors and warnings of scikit-learn's types, which are its own classes if the caller has imported it."""

import functools
import sys
import warnings
from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Any, TypeVar, cast

import numpy as np

from .._core.checks import check_choice
from .._core.errors import InputError, Words, show

Function = TypeVar("Function", bound=Callable[..., Any])


def _theirs(module: str, ours: type) -> Any:
    return getattr(sys.modules.get(module), ours.__name__, ours)


class _AlsoTheirs(type):
    def __subclasscheck__(cls, other: type) -> bool:
        return cls in other.__mro__ or _theirs("sklearn.exceptions", cls) in other.__mro__


class UndefinedMetricWarning(UserWarning, metaclass=_AlsoTheirs):
    """A score had a zero denominator. A filter on this class, or on scikit-learn's, catches the warning."""


class InvalidParameterError(ValueError, TypeError):
    pass


def plain_errors(function: Function) -> Function:
    """Raise a plain ValueError for an InputError, without the remedies that name the options of `count`."""

    @functools.wraps(function)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except InputError as error:
            remedies = [remedy for remedy in error.remedies if not isinstance(remedy, Words)]
            raise ValueError(str(InputError(error.problem, *remedies, place=error._place))) from None

    return cast(Function, wrapped)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, _theirs("sklearn.exceptions", category), stacklevel=level)


def _invalid(message: str) -> Exception:
    return _theirs("sklearn.utils._param_validation", InvalidParameterError)(message)  # type: ignore[no-any-return]


def expect(holds: object, name: str, value: object, what: str) -> None:
    if not holds:
        raise _invalid(f"{name} is {show(value)}, but must be {what}.")


def choice(name: str, value: object, choices: Collection[object]) -> None:
    try:
        check_choice(name, value, choices)
    except InputError as error:
        raise _invalid(str(error)) from None


def flag(name: str, value: object) -> None:
    expect(isinstance(value, bool | np.bool_), name, value, "True or False")


def is_sparse(data: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


def array_like(name: str, value: object, optional: bool = True, sparse: bool = False) -> None:
    if type(value) is np.ndarray or (optional and value is None):
        return
    sized = hasattr(type(value), "__len__") or hasattr(value, "shape") or hasattr(value, "__array__")
    plain = sized and not (np.isscalar(value) or (not sparse if is_sparse(value) else isinstance(value, Mapping)))
    if not plain:
        raise _invalid(f"{name} must be {'an' if sparse else 'a dense'} array or a list, not {type(value).__name__}.")


def zero_value(zero_division: Any, nan: bool = True) -> float:
    """What an undefined score becomes."""
    if isinstance(zero_division, str) and zero_division == "warn":
        return 0.0
    allowed = isinstance(zero_division, Real) and (zero_division in (0, 1) or (nan and zero_division != zero_division))
    expect(allowed, "zero_division", zero_division, "'warn', 0, 1 or NaN" if nan else "'warn', 0 or 1")
    return float(zero_division)
