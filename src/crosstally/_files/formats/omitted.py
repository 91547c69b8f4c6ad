"""Columns that a shard of JSON omits. Spark writes no key for a null, so a column of nulls leaves no trace."""

from collections.abc import Callable, Iterator, Sequence

from ..fields import NoColumnError
from ..request import Constant, Request, Rows, Source, Step

#: A column is looked for in this many of the largest shards.
MOST_ASKED = 64


def steps(
    read: Callable[[Source, Request], Iterator[Step]], source: Source, others: Sequence[Source], request: Request
) -> Iterator[Step]:
    """The rows of a shard, with missing values in the columns that only `others` have."""
    try:
        yield from read(source, request)
        return
    except NoColumnError:

        def has(shard: Source, slot: int) -> bool:
            try:
                return any(isinstance(step, Rows) for step in read(shard, request._replace(fields=(fields[slot],))))
            except NoColumnError:
                return False

        fields = request.fields
        own = [slot for slot in range(len(fields)) if has(source, slot)]
        lacking = set(range(len(fields))).difference(own)
        # A file that has none of the columns is no shard of this table.
        if (not own and len(fields) > 1) or not all(any(has(other, slot) for other in others) for slot in lacking):
            raise
    for step in read(source, request._replace(fields=tuple(fields[slot] for slot in own))):
        if isinstance(step, Rows):
            found = dict(zip(own, step.columns, strict=True))
            step = step._replace(columns=[found.get(slot, Constant(None)) for slot in range(len(fields))])
        yield step
