"""Text that is needed twice, but is parsed once if it is small enough to hold."""

from collections.abc import Iterator, Sequence

from .request import Part, Request, Rows, Step

#: The columns that are held take at most this many bytes. Of more text than the second, none are.
HELD_BYTES = 2**28
_MOST_TEXT_BYTES = 2**29


def replayed(parts: Sequence[Part], widest: Request) -> list[Part]:
    """The parts, for requests whose fields are all among those of the `widest`."""
    size = sum(part.size for part in parts)
    if size > _MOST_TEXT_BYTES:
        return list(parts)
    return [part._replace(read=_Replay(part, widest, HELD_BYTES * part.size / max(size, 1)).read) for part in parts]


class _Replay:
    def __init__(self, part: Part, widest: Request, room: float) -> None:
        self._part = part
        self._fields = widest.fields
        self._room = room
        self._steps: list[Step] | None = None

    def read(self, request: Request) -> Iterator[Step]:
        known = {field: slot for slot, field in enumerate(self._fields)}
        slots = [known[field] for field in request.fields]
        for step in self._first_reading(request) if self._steps is None else self._steps:
            yield step._replace(columns=[step.columns[slot] for slot in slots]) if isinstance(step, Rows) else step

    def _first_reading(self, request: Request) -> Iterator[Step]:
        steps = list[Step]()
        room = self._room
        for step in self._part.read(request._replace(fields=self._fields, may_group=False)):
            if isinstance(step, Rows):
                room -= sum(getattr(column, "nbytes", 8 * step.size) for column in step.columns)
            steps = [*steps, step] if room >= 0 else []
            yield step
        self._steps = steps if room >= 0 else None
