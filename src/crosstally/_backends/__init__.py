"""The dispatcher: which backends can run here, and which one takes a call."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from crosstally_kernels.plan import Plan, Rows

from .._core.types import Array
from . import numpy_backend
from .cuda import device, streaming

logger = logging.getLogger("crosstally")

#: Loading Numba takes most of a second, and compiling a few. From this many rows a call is worth it.
LARGE_CALL = 1_000_000
#: Smaller calls, from this size on, go to Numba once the process has given NumPy `REPEATED_ROWS` in them.
MEDIUM_CALL, REPEATED_ROWS = 4096, 4_000_000
#: The fixed cost of a NumPy update, in rows. It moves a long loop of tiny batches to Numba.
UPDATE_COST = 10_000

_medium_rows = 0


class Kernel(Protocol):
    """Counts rows onto a sheet as `crosstally_kernels.plan` lays down."""

    def __call__(self, rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
        """Return how many rows were counted. A halt may come some rows before its cause."""


class ScoreKernel(Protocol):
    """The same, where ``rows.pred`` is `crosstally_kernels.plan.Scores`."""

    def __call__(
        self, rows: Rows, weights: Array | None, sheet: Array, near_misses: Array, margins: bool, plan: Plan
    ) -> int: ...


class Backend(NamedTuple):
    name: str
    version: str
    labels: Kernel
    scores: ScoreKernel


class BackendStatus(NamedTuple):
    """Whether a backend can run here. `reason` gives its version, or what is missing."""

    usable: bool
    reason: str


def _load_numpy() -> Backend:
    return Backend("numpy", f"NumPy {np.__version__}", numpy_backend.count_labels, numpy_backend.count_scores)


def _load_numba() -> Backend | str:
    try:
        import numba

        from crosstally_kernels.labels import count_labels
        from crosstally_kernels.scores import count_scores
    except ImportError as error:
        return f"Numba cannot be imported ({error}). Install it with: pip install numba"
    if numba.config.DISABLE_JIT:
        return "NUMBA_DISABLE_JIT is set. Unset it."
    return Backend("numba", f"Numba {numba.__version__}", count_labels, count_scores)


def _load_cupy() -> Backend | str:
    usable, reason = device.probe()
    return Backend("cupy", reason, streaming.count_labels, streaming.count_scores) if usable else reason


_LOADERS: dict[str, Callable[[], Backend | str]] = {"numpy": _load_numpy, "numba": _load_numba, "cupy": _load_cupy}
NAMES = tuple(_LOADERS)


@cache
def _load(name: str) -> Backend | str:
    """The backend, or why it cannot run."""
    return _LOADERS[name]()


def backends() -> dict[str, BackendStatus]:
    """Say of each backend whether it can run on this machine, and why.

    Returns
    -------
    dict
        From each backend's name to a named tuple ``(usable, reason)``.

    Examples
    --------
    >>> import crosstally as ct
    >>> ct.backends()["numpy"].usable
    True
    """
    loaded = {name: _load(name) for name in NAMES}
    return {
        name: BackendStatus(False, found) if isinstance(found, str) else BackendStatus(True, found.version)
        for name, found in loaded.items()
    }


def require(name: str) -> Backend:
    found = _load(name)
    if isinstance(found, str):
        raise RuntimeError(f'backend="{name}" cannot run: {found}')
    return found


def choose(requested: str, rows: int, history: int = 0) -> Backend:
    """The backend for `rows` on the host. `history` is the work, in rows, that the same accumulator has done."""
    global _medium_rows
    if requested != "auto":
        name, reason = requested, "it was asked for"
    elif rows >= LARGE_CALL:
        name, reason = "numba", "the call is large"
    elif history >= LARGE_CALL or (rows >= MEDIUM_CALL and _medium_rows >= REPEATED_ROWS):
        name, reason = "numba", "calls keep coming"
    else:
        name, reason = "numpy", "the call is too small to load a compiler for"
        _medium_rows += rows if rows >= MEDIUM_CALL else 0
    if isinstance(backend := _load(name), str):
        name, reason = ("numpy", backend) if requested == "auto" else (name, reason)
        backend = require(name)
    if logger.isEnabledFor(logging.DEBUG):
        logger.debug("Counting %d rows with %s: %s", rows, name, reason)
    return backend


def choose_for_device(requested: str) -> Any:
    """CuPy, for data that is on a CUDA device."""
    if requested not in ("auto", "cupy"):
        raise ValueError(
            f'backend="{requested}" counts on the host, but the data is on a CUDA device. '
            "Leave backend out, or copy the data to the host yourself."
        )
    require("cupy")
    logger.debug("Counting with cupy: the data is on a CUDA device")
    return device.library()
