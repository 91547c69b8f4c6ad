"""Time one call of `count` or `count_by` on each backend."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._api.count import count
from .._api.count_by import count_by
from .._backends import backends, forgetting_the_work
from .._backends.watching import watching
from .._core.errors import InputError
from .._inputs.device import is_on_device
from .._inputs.libraries import is_tensor
from .._results.groups import Groups
from .._scoring.tallies.counts import Counts
from .timing import Timing

_ON_THE_HOST = ("numpy", "numba")
#: How far sums of float weights may differ.
ROUNDING = 1e-9


class Trial(NamedTuple):
    """What the first call on each backend has shown."""

    result: Any
    first_seconds: dict[str, float]
    #: For each backend that has run: a function that times one more call.
    timers: dict[str, Callable[[], Timing]]
    #: The reason for each that has not.
    unusable: dict[str, str]
    #: The backend that "auto" takes, and why.
    auto: tuple[str, str]


def try_backends(arguments: Mapping[str, Any], names: Sequence[str]) -> Trial:
    """Raises if their counts differ, or if the arguments are wrong."""
    unusable = {name: status.reason for name, status in backends().items() if not status.usable}
    results = {}
    first_seconds = {}
    with warnings.catch_warnings(action="ignore"):
        for name in [name for name in names if name not in unusable]:
            try:
                results[name], timing = _timed(arguments, name)
                first_seconds[name] = timing.seconds
            except InputError as refusal:
                unusable[name] = str(refusal)
    # This call gives the warnings, and any error that is not a backend's own.
    with forgetting_the_work(), watching() as watch:
        automatic = _counted(arguments, "auto")
    if not results:
        raise InputError(" ".join(f"{name} cannot run: {unusable[name]}" for name in names))
    standard, expected = next(iter(results.items()))
    for name, found in {**results, "auto": automatic}.items():
        if not _agree(found, expected):
            raise RuntimeError(f"The {name} backend's counts are wrong, or {standard}'s are. Please report this.")
    timers = {name: partial(_time_again, arguments, name) for name in results}
    # Rows that come in batches may begin with NumPy, and go on with the kernels.
    auto = max(
        reversed(watch.choices), key=lambda choice: choice[0] != "numpy", default=("numpy", "nothing was counted")
    )
    return Trial(expected, first_seconds, dict(timers), unusable, auto)


def _counted(arguments: Mapping[str, Any], backend: str) -> Any:
    is_sliced = arguments.get("by") is not None or arguments.get("axis") is not None
    given = {name: value for name, value in arguments.items() if is_sliced or name not in ("by", "axis")}
    return (count_by if is_sliced else count)(**given, backend=backend)


def _timed(arguments: Mapping[str, Any], backend: str) -> tuple[Any, Timing]:
    """The backends of the host refuse data that is on a device, so for those it is copied here."""
    start = time.perf_counter()
    download_seconds = 0.0
    if backend in _ON_THE_HOST and any(map(is_on_device, arguments.values())):
        arguments = {name: _on_the_host(value) for name, value in arguments.items()}
        download_seconds = time.perf_counter() - start
    with watching() as watch:
        result = _counted(arguments, backend)
    seconds = time.perf_counter() - start
    # The uploads of several threads overlap.
    return result, Timing(seconds, min(seconds, download_seconds + sum(watch.upload_seconds)))


def _time_again(arguments: Mapping[str, Any], backend: str) -> Timing:
    with warnings.catch_warnings(action="ignore"):
        return _timed(arguments, backend)[1]


def _on_the_host(value: Any) -> Any:
    if not is_on_device(value):
        return value
    if is_tensor(value):
        return value.detach().cpu()
    if hasattr(value, "to_numpy"):
        return value.to_numpy()
    return value.get() if hasattr(value, "get") else np.asarray(value)


def counts_of(result: Any) -> Counts:
    counts: Counts = result._slices.tally().matrices[0] if isinstance(result, Groups) else result._counts
    return counts


def _agree(found: Any, expected: Any) -> bool:
    counts = counts_of(found), counts_of(expected)
    if not counts[1].is_float:
        return bool(found == expected)
    labels = [[list(axis.labels) for axis in each.axes] for each in counts]
    if labels[0] != labels[1] or counts[0].margins != counts[1].margins:
        return False
    return bool(np.allclose(counts[0].buffer, counts[1].buffer, ROUNDING, 0))
