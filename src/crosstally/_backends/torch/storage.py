"""The words of a fill in a tensor, with the notes of rows that were outside an axis."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from ..._core.types import Array
from ..._inputs.array_libraries import torch_library
from ..protocol import Outside
from .notes import Notes

if TYPE_CHECKING:
    from torch import Tensor


def is_capturing() -> bool:
    """Whether the current stream is recording a CUDA graph."""
    cuda = torch_library().module.cuda
    return bool(cuda.is_available() and cuda.is_current_stream_capturing())


class TorchStorage:
    def __init__(self, device: str, words: int, more_notes: int = 0) -> None:
        """The `more_notes` words follow the others in memory, for a kernel of another backend."""
        self._torch = torch_library().module
        # Storage that is made while a model is evaluated must stay writable afterwards.
        with self._torch.inference_mode(False):
            #: The last word counts the rows that were outside an axis.
            self.words = self._torch.zeros(words + 1 + more_notes, dtype=self._torch.int64, device=device)
            if more_notes:
                self.words = self.words[: words + 1]
        if self.words.is_cuda:
            self._stream = self._torch.cuda.current_stream(device)
        else:
            self._stream = None
        #: Those of its fillers, by their keys.
        self.notes: dict[Hashable, Notes] = {}
        #: The last table of pairs that a filler has made, which serves batches of any shape.
        self.pair_table: Any = None
        #: Those that the kernels of another backend read, by their content.
        self.tables: dict[bytes, Tensor] = {}
        self._views: dict[Hashable, Tensor] = {}

    def cells(self, first_word: int, length: int, dtype: object) -> "Tensor":
        """Some of the words, as numbers of a type."""
        key = first_word, length, dtype
        if key not in self._views:
            with self._torch.inference_mode(False):
                self._views[key] = self.words[first_word : first_word + length].view(dtype)
        return self._views[key]

    def follow(self) -> None:
        """Queue what comes next behind the earlier work on this storage, which may be on another stream."""
        if self._stream is None:
            return
        current = self._torch.cuda.current_stream(self.words.device)
        # A graph cannot wait for work outside it. Its capture has begun by waiting for the device.
        if current != self._stream and not is_capturing():
            current.wait_stream(self._stream)
            self._stream = current

    def read(self, and_clear: bool = False) -> tuple[Array, Outside | None]:
        if not and_clear:
            self._wait()
        self.follow()
        words = self.words.to("cpu", copy=True).numpy()
        outside = None
        if rows := int(words[-1]):
            outside = next(filter(None, map(Notes.read, self.notes.values())))._replace(rows=rows)
        if and_clear:
            self.queue_clearing()
        return words[:-1], outside

    def clear(self) -> None:
        self._wait()
        self.follow()
        self.queue_clearing()

    def _wait(self) -> None:
        """A graph may have been replayed on any stream."""
        if self.words.is_cuda:
            self._torch.cuda.synchronize(self.words.device)

    def queue_clearing(self) -> None:
        """On the current stream, without waiting."""
        self.words.zero_()
        for notes in self.notes.values():
            notes.clear()
