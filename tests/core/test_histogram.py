"""`Histogram` against a `Counter` of the tuples of its labels."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crosstally._core import histogram
from crosstally._core.axis import Axis
from crosstally._core.histogram import Histogram, Pile, total
from crosstally_kernels.contract import Channel

NAMES = ("a", "b", "c")
POOLS = (range(-2, 4), ["x", "y", None, "z"], [5, 2**40, 7])
OTHER = "other"


def draw(seed):
    """Dense or sparse, with or without weights. Its last axis has an overflow bin."""
    random = np.random.default_rng(seed)
    axes = {}
    for name, pool in zip(NAMES, POOLS, strict=True):
        axes[name] = Axis(tuple(pool[at] for at in random.permutation(len(pool))[: random.integers(1, len(pool) + 1)]))
    shape = [axes["a"].size, axes["b"].size, axes["c"].size + 1]
    rows = random.integers(1, 4, shape) * (random.random(shape) < random.choice([0.1, 0.9]))
    channels = {Channel.ROWS: rows}
    if random.integers(2):
        channels[Channel.WEIGHT] = rows * random.integers(1, 5, shape) / 4
    dense = Histogram(axes, channels, None, frozenset("c"))
    return dense.sparse() if random.integers(2) else dense


def cells(found, channel=Channel.WEIGHT):
    labels = [[*axis.labels, OTHER] for axis in found.axes.values()]
    amounts = found.channel(channel)
    places = np.ndindex(amounts.shape) if found.bins is None else zip(*map(found.entries, found.axes), strict=True)
    sums = Counter()
    for place, amount in zip(places, amounts.ravel().tolist(), strict=True):
        sums[tuple(each[at] for each, at in zip(labels, place, strict=True))] += amount
    return +sums


histograms = st.integers(0, 2**32).map(draw)


@given(parts=st.lists(histograms, min_size=1, max_size=12))
def test_a_sum_aligns_the_labels_of_its_parts(monkeypatch, parts):
    monkeypatch.setattr(histogram, "_WAITING_ENTRIES", 2500)
    pile = Pile()
    for part in parts:
        pile = pile.plus(part)
    for channel in (Channel.ROWS, Channel.WEIGHT):
        expected = sum((cells(part, channel) for part in parts), Counter())
        assert cells(total(parts), channel) == cells(total(pile.parts), channel) == expected


@given(found=histograms)
def test_projecting_and_selecting(found):
    projected = Counter()
    for (a, _, c), amount in cells(found).items():
        projected[a, c] += amount
    assert cells(found.project("a", "c")) == cells(found.sparse().project("a", "c").grouped()) == projected
    last = found.axis("b").labels[-1]
    selected = {(a, c): amount for (a, b, c), amount in cells(found).items() if b == last}
    assert cells(found.select("b", found.axis("b").size - 1)) == selected
    assert set(found.occurring("c").labels) == {c for _, _, c in cells(found)} - {OTHER}


@given(found=histograms)
def test_adding_to_other_axes_leaves_out_what_they_lack(found):
    targets = [Axis(range(3)), Axis(("z", "x")), Axis((7, 5))]
    sums = np.zeros((3, 2, 3))
    found.add_to(sums, Channel.WEIGHT, targets)
    result = Histogram(dict(zip(NAMES, targets, strict=True)), {Channel.WEIGHT: sums})
    kept = {key: amount for key, amount in cells(found).items() if 0 <= key[0] < 3 and key[1] in ("z", "x")}
    assert cells(result) == {key: amount for key, amount in kept.items() if key[2] != 2**40}
