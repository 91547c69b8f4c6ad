"""Temporary folders. They hold copies of users' rows, so they are removed even if the process is told to stop."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

#: By default these end Python without running any ``finally``.
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
#: Each folder in use, and the process that made it. A forked child must leave its parent's alone.
_in_use: dict[str, int] = {}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with _removing_on_signals(), tempfile.TemporaryDirectory(prefix="crosstally-") as folder:
        _in_use[folder] = os.getpid()
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            del _in_use[folder]


@contextmanager
def scratch_file() -> Iterator[Path]:
    with scratch_folder() as folder:
        yield folder / "copy"


@contextmanager
def _removing_on_signals() -> Iterator[None]:
    """A program's own handlers are left as they are."""
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _SIGNALS if is_main and signal.getsignal(number) is signal.SIG_DFL]
    for number in taken:
        signal.signal(number, _remove_and_stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _remove_and_stop(number: int, _: object) -> None:
    for folder, process in list(_in_use.items()):
        if process == os.getpid():
            # Other threads may still be writing. Under another name, the folder gets no new files.
            with suppress(OSError):
                shutil.rmtree(Path(folder).rename(f"{folder}-removed"))
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
