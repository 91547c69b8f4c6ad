"""From the parts of a table to the blocks that a counter takes."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from ..._backends import Backend, choose
from ..._core.errors import InputError
from ..._engine.driver.groups import Groups
from ..._engine.driver.run import Run
from ..._files.batches import Binding, in_files
from ..._files.request import Part, Rows, Signal
from ..._files.text.tokens import Typing
from ..._inputs.batch import Batch
from ..._inputs.block import Block
from ..._inputs.codes import Codes
from ..._inputs.dimensions import Along


def add_batch(counter: Run | Groups, batch: Batch, backend: Backend, *changes: Callable[[Block], Block]) -> None:
    try:
        for block in batch.blocks(backend):
            # The parts are read apart, so positions along an axis are found like any other slices.
            if batch.dimensions.axis is not None:
                block = block._replace(slices=block.with_arrays().slices)
            if isinstance(along := batch.dimensions.slices, Along) and along.names and block.slices:
                block = block._replace(slices=Codes(block.slices.values, along.names))
            for change in changes:
                block = change(block)
            counter.add(block, backend)
    except InputError as error:
        raise in_files(error, batch.dimensions, batch.given.origin) from None


def repeated(rows: Rows, block: Block) -> Block:
    """A block of rows that their reader has grouped, with what each entry stands for."""
    if rows.repeats is None:
        return block
    own = slice(start := block.index_of(0)[0], start + block.size)
    if rows.score_classes is not None:
        block = block._replace(score_classes=rows.score_classes.after(start))
    if rows.squares is None or block.weights is None:
        return block._replace(rows=rows.repeats[own])
    return block._replace(rows=rows.repeats[own], squares=rows.squares[own], fractional=rows.fractional)


def with_threads(binding: Binding, part: Part, all_bytes: float) -> Binding:
    """Files are read side by side too, so each gets its share of the threads."""
    return binding.with_request(threads=max(1, round(binding.request.threads * part.size / max(all_bytes, 1))))


class Feeder(NamedTuple):
    """Adds the rows of a part to a counter, ungrouped."""

    binding: Binding
    #: Each part gets another like it. With None, one is chosen as the rows come.
    backend: Backend | None
    all_bytes: float
    typing: Typing | None
    restarts: Mapping[str, int]
    #: The number of each file.
    numbers: Mapping[str, int]
    changes: tuple[Callable[[Block], Block], ...] = ()

    def add(self, counter: Run, part: Part) -> Iterator[float]:
        for step in self.batches(part):
            if isinstance(step, float):
                yield step
            else:
                rows, batch, backend = step
                add_batch(counter, batch, backend, partial(repeated, rows), partial(self.changed, part=part))

    def batches(self, part: Part) -> Iterator[tuple[Rows, Batch, Backend] | float]:
        """Its rows, and now and then the share of them that has been read."""
        void = self.restarts.get(part.source, 0)
        backends = dict[str, Backend]()
        for step in part.read(with_threads(self.binding, part, self.all_bytes).request):
            void -= isinstance(step, Signal)
            if isinstance(step, Rows) and not void:
                origin = step.origin._replace(part=self.numbers[part.source])
                batch = self.binding.batch(step._replace(origin=origin), part.typed)
                like = self.backend or choose("auto", batch.cost)
                yield step, batch, backends.setdefault(like.name, like.another())
            elif isinstance(step, float):
                yield step

    def changed(self, block: Block, part: Part) -> Block:
        """As it is to be counted."""
        if self.typing is not None and not part.typed:
            block = self.typing.typed(block)
        for change in self.changes:
            block = change(block)
        return block

    def of_the_truth(self) -> "Feeder":
        return self._replace(binding=self.binding.with_request(again=True), changes=(Block.of_the_truth,))
