"""Loading and compiling, which neither a fork nor Ctrl-C may leave half done.

An import that is cut short leaves its package broken for the rest of the process. A child that is forked during one
inherits its lock, held by a thread that the child does not have.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")
_lock = threading.RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def undisturbed(load: Callable[[], Result]) -> Result:
    """Call `load` while no other thread does, and while a fork waits. After Ctrl-C, it runs to its end unattended."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            with _lock:
                outcome.set_result(load())
        except BaseException as error:  # noqa: BLE001 - the caller raises it
            outcome.set_exception(error)

    # Python delivers Ctrl-C only to the main thread.
    if threading.current_thread() is threading.main_thread():
        threading.Thread(target=run, name="crosstally").start()
    else:
        run()
    return outcome.result()
