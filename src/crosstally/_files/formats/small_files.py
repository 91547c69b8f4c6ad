"""Which files are read together. A part, a batch and a fill each cost as much as thousands of rows."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from ..fields import matches
from ..request import Request, Source

File = TypeVar("File")
_MOST_FILES = 256


def asked_folders(source: Source, request: Request) -> Hashable:
    """What its folders say of the columns that are read. Only files that agree in that are read together."""
    folders = list(source.constants.items())
    names = list(source.constants)
    return repr([folders[at] for name in (request.columns if names else ()) for at in matches(name, names)])


def in_runs(files: Iterable[File], size_of: Callable[[File], float], room: int) -> Iterator[list[File]]:
    """Runs of neighbours that fit the `room` together. A file that needs more than a quarter of it is alone."""
    run: list[File] = []
    left = 0.0
    for file in files:
        size = size_of(file)
        is_small = 4 * size <= room
        if run and not (is_small and size <= left and len(run) < _MOST_FILES):
            yield run
            run = []
        if not run:
            left = room if is_small else -1
        left -= size
        run.append(file)
    if run:
        yield run
