"""What a benchmark learns of a call from within: which backends were chosen, and how long their uploads took."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class Watch:
    #: Each backend's name, with the reason for it.
    choices: list[tuple[str, str]] = field(default_factory=list)
    upload_seconds: list[float] = field(default_factory=list)


#: A call may start threads, so these see the calls of the whole process.
WATCHES: list[Watch] = []


@contextmanager
def watching() -> Iterator[Watch]:
    watch = Watch()
    WATCHES.append(watch)
    try:
        yield watch
    finally:
        WATCHES.remove(watch)
