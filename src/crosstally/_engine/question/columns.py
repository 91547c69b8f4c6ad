"""The columns of a block under the names of their variables, and the growing axes that they need."""

from collections.abc import Callable, Hashable

from ..._inputs.block import Block
from ..._inputs.codes import Codes
from .clusters import CLUSTER, ClusterAxis
from .growing import GrowingAxis
from .pages import Pages
from .projections import MASK, PAGE, RANK, SCORE_CLASS, SLICE, TRUTH, WEIGHT, pred_of, score_of


def columns_of(block: Block) -> dict[str, Codes]:
    """In the order in which their faults are named."""
    columns = {TRUTH: block.truth}
    for model, codes in enumerate(block.models[:1]):
        columns[pred_of(model)] = codes
    if block.where is not None:
        columns[MASK] = Codes(block.where)
    for model, codes in enumerate(block.models[1:], 1):
        columns[pred_of(model)] = codes
    for name, column in ((WEIGHT, block.weights), (RANK, block.ranks), (SCORE_CLASS, block.score_classes)):
        if column is not None:
            columns[name] = Codes(column)
    if block.slices is not None:
        columns[SLICE] = block.slices
    for model, (scores, _) in enumerate(block.scores):
        columns[score_of(model)] = Codes(scores)
    if block.clusters is not None and block.clusters.codes is not None:
        columns[CLUSTER] = block.clusters.codes
    return columns


def names_of(block: Block) -> dict[str, str]:
    """What messages call the columns."""
    names = block.names
    models = {pred_of(model): name for model, name in enumerate(names.models)}
    return {TRUTH: names.truth, SLICE: names.slices, WEIGHT: names.weights, CLUSTER: names.clusters, **models}


def growing_axes_of(block: Block) -> dict[str, Callable[[], GrowingAxis]]:
    """For each: its name, and how to make one that has no labels."""
    axes: dict[str, Callable[[], GrowingAxis]] = {}
    if block.scores:
        axes[PAGE] = Pages
    if block.clusters is not None:
        axes[CLUSTER] = ClusterAxis.new
    return axes


def meaning_of(block: Block) -> Hashable:
    """What a question depends on in a block, but for the types and the dictionaries of its columns."""
    member = block.clusters
    return member and (member.kind, member.only_pooled), block.rows is None, block.squares is None
