"""Whether the ranks of a distributed run hold the same rows, which adding them up would count several times."""

import hashlib
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import InputError
from .._core.types import Array
from .._inputs.libraries import is_tensor
from .._results.groups import total_of
from .._scoring.tallies.counts import Counts
from .._scoring.tallies.sweep_counts import SweepCounts

#: The key under which a state dict of a distributed run names the rank that has saved it.
SAVED_BY = "saved_by_rank"
#: Equal counts are taken for the same rows if different rows would give them less often than this.
_LEAST_CHANCE = 1e-6
_MOST_IN_A_WORD = 2**32 - 1
_FIRST_ROWS = 2**12


def own_rank() -> int | None:
    """None outside a run of ``torch.distributed``."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return int(distributed.get_rank())


def _digest(*parts: bytes) -> int:
    """Of 48 bits, which float64 holds. It is never 0."""
    return int.from_bytes(hashlib.blake2b(b"".join(parts), digest_size=6).digest(), "little") or 1


def checkpoint_of(state: Mapping[str, Any], result: Any) -> int:
    """A number for a state dict that has been loaded as this result, or 0 if it has no rows."""
    if not any(group.any() for group, _ in _by_truth(total_of(result)._counts)):
        return 0
    return _digest(ascii(sorted(state.items())).encode())


class FirstRows:
    """In a distributed run, copies of the first rows that an accumulator has had as vectors of NumPy or of torch.

    The counts of two classes are too few to tell the same rows from chance, but the order of the rows does tell.
    """

    def __init__(self) -> None:
        self.room = _FIRST_ROWS
        self._batches: list[tuple[Any, Any]] = []

    def keep(self, truth: Any, given: Any, class_axis: int) -> None:
        """`given` has labels or scores. This does not wait for a device."""
        are_arrays = all(is_tensor(each) or type(each) is np.ndarray for each in (truth, given))
        if own_rank() is None or not are_arrays or truth.ndim != 1 or given.ndim not in (1, 2):
            self.room = 0
            return
        if given.ndim == 2 and given.shape[1]:
            given = given[:, 0] if class_axis % 2 else given[0]
        if given.shape == truth.shape:
            self._batches.append((_copy(truth[: self.room]), _copy(given[: self.room])))
            self.room -= min(self.room, len(truth))

    def digest_and_surprise(self) -> tuple[bytes, float]:
        """The surprise is minus the log of the highest chance that any classifier has of these very predictions."""
        rows = [row for truth, given in self._batches for row in zip(truth.tolist(), given.tolist(), strict=True)]
        spelled = [(ascii(truth), ascii(given)) for truth, given in rows]
        by_truth = Counter(truth for truth, _ in spelled)
        surprise = sum(times * math.log(by_truth[truth] / times) for (truth, _), times in Counter(spelled).items())
        return ascii(spelled).encode(), surprise


def _copy(vector: Any) -> Any:
    return vector.detach().clone() if is_tensor(vector) else vector.copy()


class Evidence(NamedTuple):
    """What one rank tells the others."""

    #: The `checkpoint_of` which its counts go on from, or 0.
    checkpoint: int = 0
    digest: int = 0
    #: Other rows give the same counts with a chance of about ``exp(-surprise)`` at most.
    surprise: int = 0
    #: The same two, for the counts together with the `FirstRows`.
    ordered_digest: int = 0
    ordered_surprise: int = 0

    @classmethod
    def of(cls, result: Any, checkpoint: int = 0, first_rows: FirstRows | None = None) -> "Evidence":
        counts: Counts | SweepCounts = total_of(result)._counts
        if isinstance(counts, Counts):
            arrays = [counts.buffer]
        else:
            arrays = [array for histogram in counts.histograms for array in histogram]
        surprise = sum(_surprise(_as_rows(*group)) for group in _by_truth(counts))
        digest = _digest(*(array.tobytes() for array in arrays))
        order, ordered_surprise = (first_rows or FirstRows()).digest_and_surprise()
        ordered_digest = _digest(digest.to_bytes(6), order)
        return cls(checkpoint, digest, int(min(surprise, _MOST_IN_A_WORD)), ordered_digest, int(ordered_surprise))


def _by_truth(counts: Counts | SweepCounts) -> Iterator[tuple[Array, Array | None]]:
    """Tables with a row for each true class, of which the rows are independent; and the squares of any weights."""
    if isinstance(counts, Counts):
        yield _cells(counts), None if counts.squares is None else _cells(counts.squares)
        return
    # The other classes' scores are those of the same rows.
    for side in (1, 2) if counts.histograms else ():
        squares = None if counts.squares is None else counts.squares.histograms[0][side][None]
        yield counts.histograms[0][side][None], squares


def _cells(counts: Counts) -> Array:
    """Of margins, the hits and the misses."""
    return counts.body[:2].T if counts.margins else counts.body


def _as_rows(weights: Array, squares: Array | None) -> Array:
    """Under weights, a cell stands for its effective number of rows."""
    if squares is None:
        return weights
    return np.divide(weights, squares, out=np.zeros(weights.shape), where=squares > 0) * weights


def _surprise(table: Array) -> float:
    """Minus the log of the highest chance that any classifier has of these counts, given the rows of each class.

    Ranks often have just as many rows of each class, so those are no evidence. This is the multinomial distribution
    whose shares are the observed ones.
    """

    def summed(counts: Array) -> float:
        values, times = np.unique(counts[counts > 0], return_counts=True)
        terms = [math.lgamma(n + 1) - n * math.log(n) + n if n < 2**20 else math.log(math.tau * n) / 2 for n in values]
        return float(np.dot(terms, times))

    return max(0.0, summed(table) - summed(table.sum(1)))


def check_rows_differ(ranks: Sequence[Evidence]) -> None:
    """Every rank has all the evidence, and so all of them raise."""
    for checkpoint, alike in _grouped([each.checkpoint for each in ranks]):
        if checkpoint:
            raise InputError(
                f"Ranks {alike[0]} and {alike[1]} have loaded the same state dict, so its rows would count "
                f"{len(alike)} times, and those that the other ranks had seen are missing.",
                "save and load a state dict for each rank",
                "save the result of all_reduce, and merge it on one rank",
            )
    _check_by_chance([each.digest for each in ranks], [each.surprise for each in ranks])
    _check_by_chance([each.ordered_digest for each in ranks], [each.ordered_surprise for each in ranks])


def _check_by_chance(digests: Sequence[int], surprises: Sequence[int]) -> None:
    for _, alike in _grouped(digests):
        log_chance = math.log(math.comb(len(digests), len(alike))) - (len(alike) - 1) * surprises[alike[0]]
        if log_chance < math.log(_LEAST_CHANCE):
            raise InputError(
                f"Ranks {alike[0]} and {alike[1]} hold the very same counts, which chance cannot explain, so each row "
                f"would count {len(alike)} times.",
                "if the rows were gathered, as by gather_for_metrics, or were never shared out, take this rank's own "
                "compute() (a metric needs sync_on_compute=False)",
                "if only some ranks have the same rows, pass a group of those that differ",
            )


def _grouped(values: Sequence[int]) -> list[tuple[int, list[int]]]:
    """Each value that several ranks have, with those ranks."""
    ranks = defaultdict[int, list[int]](list)
    for rank, value in enumerate(values):
        ranks[value].append(rank)
    return [(value, alike) for value, alike in ranks.items() if len(alike) > 1]
