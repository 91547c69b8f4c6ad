"""The rows of an exact curve: whether their scores are logits, in what order they rank, and the counts along that."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..._backends import choose
from ..._core.types import Array
from ..._engine.threads import run_shares
from .areas import Points, widened
from .tables import AS_GIVEN, SIGMOID, SOFTMAX

#: NumPy takes as long to sort a score as to count this many labels.
_ROWS_FOR_A_SCORE = 8
#: From this many scores, those of positive and of negative rows are sorted side by side.
_SCORES_FOR_THREADS = 2**17
#: Above this, a probability tells fewer rows apart than its log odds do.
_SATURATED = 0.9


class Scored(NamedTuple):
    """All the rows of a metric."""

    #: A column for each class or label, of which a binary metric has one.
    scores: Tensor
    #: One column with the class; or one of zeros and ones for each label.
    target: Tensor
    #: Whether each value of the target counts.
    is_live: Tensor
    #: As one column: False for rows that torchmetrics has turned into probabilities.
    is_raw: Tensor
    #: What turns logits into probabilities, as the kind of a `Request`.
    kind: str

    def are_logits(self) -> Tensor:
        signs = ((self.scores < 0) | (self.scores > 1)) & self.is_raw
        # As in torchmetrics, an ignored row is a sign of logits only for several labels.
        if self.target.shape[1] == 1:
            signs = signs & self.is_live
        return signs.any() & (self.kind != AS_GIVEN)

    def probabilities(self) -> Tensor:
        """As torchmetrics has them for one batch of all rows. A NaN is the highest."""

        def normalised() -> Tensor:
            probabilities = self.scores.sigmoid() if self.kind == SIGMOID else self.scores.softmax(1)
            return torch.where(self.is_raw, probabilities, self.scores)

        return _chosen(self.are_logits(), normalised, lambda: self.scores).nan_to_num(nan=1)

    def keys(self) -> Tensor:
        """Finite numbers that rank as the probabilities would, had those not been rounded."""

        def of_logits() -> Tensor:
            return _unsaturated_softmax(self.scores) if self.kind == SOFTMAX else self.scores

        keys = _chosen(self.are_logits() & self.is_raw.all(), of_logits, self.probabilities)
        return keys.nan_to_num(nan=torch.finfo(keys.dtype).max)

    def is_positive(self) -> Tensor:
        if self.kind != SOFTMAX:
            return self.target == 1
        return self.target == torch.arange(self.scores.shape[1], device=self.target.device)

    def points(self, is_pooled: bool) -> Iterator[Points]:
        """The curves of the columns, or the one of all together. On a device this does not wait."""
        tables = [self.keys(), self.is_positive(), self.is_live.expand(self.scores.shape)]
        keys, is_positive, is_live = (table.reshape(1, -1) if is_pooled else table.T for table in tables)
        if keys.is_cpu:
            return map(_points_on_the_host, keys, is_positive, is_live)
        return iter([_points_on_a_device(keys, is_positive, is_live)])


def _chosen(condition: Tensor, if_so: Callable[[], Tensor], if_not: Callable[[], Tensor]) -> Tensor:
    """A device works out both, since looking at the condition would wait."""
    if not condition.is_cpu:
        return torch.where(condition, if_so(), if_not())
    return if_so() if condition else if_not()


def _unsaturated_softmax(logits: Tensor) -> Tensor:
    """The probabilities, but near 0 and 1 their log odds, which lie below and above all the others."""
    probabilities = logits.softmax(1, dtype=torch.promote_types(logits.dtype, torch.float32))
    is_saturated = (probabilities > _SATURATED) | (probabilities < torch.finfo(probabilities.dtype).tiny)
    return torch.where(is_saturated, _log_odds(logits), probabilities)


def _log_odds(logits: Tensor) -> Tensor:
    """Of each class against all others. They tell apart the rows whose softmax is rounded to 0 or to 1."""
    wide = widened(logits)
    highest, winners = wide.max(1, keepdim=True)
    shifted = wide - highest
    terms = shifted.exp()
    others = (terms.sum(1, keepdim=True) - terms).log_()
    # For the winner, that difference would lose the others' terms.
    others.scatter_(1, winners, shifted.scatter(1, winners, -math.inf).logsumexp(1, keepdim=True))
    # Rounding makes ties again of rows that differ only in the order of their sums.
    return (shifted - others).to(torch.promote_types(logits.dtype, torch.float32))


def _as_numpy(keys: Tensor) -> Array:
    """NumPy lacks bfloat16."""
    return np.asarray(keys.to(torch.promote_types(keys.dtype, torch.float32)).numpy())


def _points_on_the_host(keys: Tensor, is_positive: Tensor, is_live: Tensor) -> Points:
    scores = _as_numpy(keys)
    truths = is_positive.numpy()
    if not is_live.all():
        scores = scores[is_live.numpy()]
        truths = truths[is_live.numpy()]
    is_shared = len(scores) >= _SCORES_FOR_THREADS and torch.get_num_threads() > 1
    counts: list[Array] = [np.zeros(0, np.int64)] * 2
    if len(scores):
        ((_, *counts),) = choose("auto", _ROWS_FOR_A_SCORE * len(scores)).count_scores(
            np.ascontiguousarray(scores[None]),
            np.ascontiguousarray(truths[None]),
            lambda work: run_shares(work, 2) if is_shared else [work(0), work(1)],
        )
    false_positives, true_positives = (torch.from_numpy(np.append(0, each[::-1]).cumsum()[None]) for each in counts)
    return Points(true_positives, false_positives, true_positives[:, -1:], false_positives[:, -1:])


def _points_on_a_device(keys: Tensor, is_positive: Tensor, is_live: Tensor) -> Points:
    """Each row has a point, so that the shapes do not depend on the values. Rows that tie have the same one."""
    falling, order = (-keys).contiguous().sort(1)
    rows_reached = torch.searchsorted(falling, falling, right=True)

    def flagged(is_counted: Tensor) -> Tensor:
        counts = is_counted.gather(1, order).cumsum(1).gather(1, rows_reached - 1)
        return torch.nn.functional.pad(counts, (1, 0))

    true_positives = flagged(is_positive & is_live)
    false_positives = flagged(~is_positive & is_live)
    return Points(true_positives, false_positives, true_positives[:, -1:], false_positives[:, -1:])


def told_apart(probabilities: Tensor, keys: Tensor) -> Tensor:
    """A vector of probabilities in float64, raised by as few last bits as make them rank as their keys do."""
    if keys.is_cpu:
        # NumPy sorts several times sooner.
        distinct, groups = map(torch.from_numpy, np.unique(_as_numpy(keys), return_inverse=True))
    else:
        distinct, groups = keys.unique(return_inverse=True)
    bits = probabilities.double().abs().view(torch.int64)
    of_groups = bits.new_zeros(len(distinct)).scatter_reduce_(0, groups, bits, "amax")
    steps = torch.arange(len(distinct), device=bits.device)
    rising = (of_groups - steps).cummax(0).values + steps
    return rising.view(torch.float64)[groups]
