"""The dispatcher: which backends can run here, and which one takes a call."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from crosstally_kernels import cache as kernel_cache

from .._core.errors import InputError, Words
from .._core.types import BACKENDS
from .._inputs.libraries import is_tensor
from .device_backend import DeviceBackend
from .protocol import Backend as Backend
from .protocol import BackendStatus as BackendStatus  # Pickles name it by this module.
from .watching import WATCHES

logger = logging.getLogger("crosstally")

#: The first kernels of an installation are worth compiling for this many rows of integer labels.
COMPILING_COST = 120_000_000
#: Once the installation has kernels, or this process has Numba, one is worth loading or compiling for this many.
KERNEL_COST = 1_000_000
#: A smaller call than this is left to NumPy, unless it is one of an accumulator's many updates.
SMALL_CALL = 4096
#: What an accumulator's small update counts for, so that a training loop reaches Numba after about 100 steps.
UPDATE_COST = 10_000
#: The work that "auto" has given to NumPy in this process, small calls aside.
_work_done = 0

#: The module and the class of each. Those of devices are imported only when they are asked for.
_BACKENDS = {
    "numpy": (".numpy_backend", "NumpyBackend"),
    "numba": (".numba_backend", "NumbaBackend"),
    "cupy": (".cuda.backend", "CupyBackend"),
    "torch": (".torch.backend", "TorchBackend"),
}


@cache
def _class_of(name: str) -> type[Backend]:
    module, class_name = _BACKENDS[name]
    found: type[Backend] = getattr(import_module(module, __name__), class_name)
    return found


@cache
def _status(name: str) -> BackendStatus:
    return _class_of(name).status()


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
    return {name: _status(name) for name in BACKENDS}


def require(name: str) -> Backend:
    usable, reason = _status(name)
    if not usable:
        raise RuntimeError(Words("{backend:{}} cannot run: {}", name, reason))
    return _class_of(name)()


def _cost_of_a_kernel() -> int:
    if kernel_cache.is_warm() or "numba" in sys.modules:
        return KERNEL_COST
    return COMPILING_COST


def choose(requested: str, rows: int, history: int = 0) -> Backend:
    """The backend for a call on the host that takes NumPy as long as `rows` rows of integer labels.

    `history` is the fixed cost of the updates that the same accumulator has had so far.
    """
    global _work_done
    if requested != "auto":
        name = requested
        reason = "it was asked for"
    elif history >= KERNEL_COST:
        name = "numba"
        reason = "updates keep coming"
    elif rows < SMALL_CALL:
        name = "numpy"
        reason = "the call is small"
    elif _work_done + rows >= KERNEL_COST and _work_done + rows >= _cost_of_a_kernel():
        name = "numba"
        reason = "the work so far repays loading it"
        _work_done = COMPILING_COST
    else:
        name = "numpy"
        reason = "the work so far would not repay loading Numba"
        _work_done += rows
    if requested == "auto" and not _status(name).usable:
        name, reason = "numpy", _status(name).reason
    backend = require(name)
    backend.is_automatic = requested == "auto"
    _announce(name, reason)
    return backend


def _announce(name: str, reason: str) -> None:
    for watch in WATCHES:
        watch.choices.append((name, reason))
    if logger.isEnabledFor(logging.DEBUG):
        logger.debug("Counting with %s: %s", name, reason)


@contextmanager
def forgetting_the_work() -> Iterator[None]:
    """Afterwards, "auto" chooses as it would have without the calls within."""
    global _work_done
    before = _work_done
    try:
        yield
    finally:
        _work_done = before


def choose_for_device(requested: str, data: Sequence[Any]) -> DeviceBackend:
    """The backend for data that is on a GPU, or for tensors that torch was asked to count."""
    if requested not in ("auto", "cupy", "torch"):
        raise InputError(
            f'backend="{requested}" counts on the host, but the data is on a CUDA device.',
            "leave backend out",
            "copy the data to the host yourself",
        )
    if requested == "auto":
        name, reason = ("cupy", "the data is on a CUDA device")
    else:
        name, reason = (requested, "it was asked for")
    if requested == "auto" and all(map(is_tensor, data)):
        if sys.modules["torch"].version.hip:
            name = "torch"
            reason = "the data is on a ROCm device"
        elif not _status("cupy").usable:
            name = "torch"
            reason = _status("cupy").reason
    backend = require(name)
    _announce(name, reason)
    assert isinstance(backend, DeviceBackend)
    return backend
