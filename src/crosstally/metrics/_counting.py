"""Counts of exactly what is given. Like scikit-learn, these pair rows by position, and take any labels."""

from typing import Any

from .._api.arguments import Arguments
from .._core.types import Array
from .._inputs.query import Query
from .._results.matrix import ConfusionMatrix
from .._scoring.tallies.counts import Counts
from .._scoring.tallies.sweep_counts import ScoreCounts


def count_along(axis: int | None, truth: Any, pred: Any, weights: Any, scores: Any = None, **options: Any) -> Counts:
    given = Arguments(truth)
    dimensions = given.dimensions([given.model(pred, scores, None, -1)], None, weights, axis=axis)
    return given.run(Query.of(dimensions._replace(clusters=None), **options)._replace(as_given=True)).matrices[0]


def count(truth: Any, pred: Any, weights: Any, **options: Any) -> ConfusionMatrix:
    return ConfusionMatrix._of(count_along(None, truth, pred, weights, **options))


def histogram(is_positive: Array, scores: Array, weights: Array | None) -> ScoreCounts:
    given = Arguments(is_positive)
    dimensions = given.dimensions([given.swept(scores, -1)], None, weights, swept=True)
    query = Query.of(dimensions._replace(clusters=None), num_classes=2, keep="margins")._replace(
        sweep="exact", as_given=True
    )
    return given.run(query).each_sweep[0].histograms[0]
