"""The dispatcher: which backends can run here, and which one takes a call."""

import logging
from functools import cache
from typing import Any

from .._core.errors import InputError, Words
from .cuda import device
from .cuda.streaming import CupyBackend
from .numba_backend import NumbaBackend
from .numpy_backend import NumpyBackend
from .protocol import Backend as Backend
from .protocol import BackendStatus as BackendStatus  # Pickles name it by this module.

logger = logging.getLogger("crosstally")

#: Loading Numba takes most of a second, and compiling a few. From this many rows a call is worth it.
LARGE_CALL = 1_000_000
#: Smaller calls, from this size on, go to Numba once the process has given NumPy `REPEATED_ROWS` in them.
MEDIUM_CALL, REPEATED_ROWS = 4096, 4_000_000
#: The fixed cost of a NumPy update, in rows. It moves a long loop of tiny batches to Numba.
UPDATE_COST = 10_000

_medium_rows = 0


_BACKENDS: dict[str, type[Backend]] = {"numpy": NumpyBackend, "numba": NumbaBackend, "cupy": CupyBackend}
NAMES = tuple(_BACKENDS)


@cache
def _status(name: str) -> BackendStatus:
    return _BACKENDS[name].status()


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
    return {name: _status(name) for name in NAMES}


def require(name: str) -> Backend:
    usable, reason = _status(name)
    if not usable:
        raise RuntimeError(Words("{backend:{}} cannot run: {}", name, reason))
    return _BACKENDS[name]()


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
    if requested == "auto" and not _status(name).usable:
        name, reason = "numpy", _status(name).reason
    backend = require(name)
    if logger.isEnabledFor(logging.DEBUG):
        logger.debug("Counting %d rows with %s: %s", rows, name, reason)
    return backend


def choose_for_device(requested: str) -> Any:
    """CuPy, for data that is on a CUDA device."""
    if requested not in ("auto", "cupy"):
        raise InputError(
            f'backend="{requested}" counts on the host, but the data is on a CUDA device.',
            "leave backend out",
            "copy the data to the host yourself",
        )
    require("cupy")
    logger.debug("Counting with cupy: the data is on a CUDA device")
    return device.library()
