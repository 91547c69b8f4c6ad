"""Features together, and by every route, give one answer: the counts, and the intervals that rest on them."""

import pickle
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import crosstally as ct
from crosstally._results import slice_stores
from tests.optional import pl

SIZES = ["small", "medium", "large"]
BANDS = pd.cut([700, 20, 60, 200, 60], [0, 50, 100, 500, 1000])
IN_ORDER = ["(0, 50]", "(50, 100]", "(100, 500]", "(500, 1000]"]
TRUTH = [0, 1, 1, 0, 1]
SCORES = [0.2, 0.9, 0.4, 0.6, 0.7]


@pytest.mark.parametrize("samples", [16384, 16385])
def test_labels_of_any_shape_have_an_interval_over_their_samples(count, samples):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=(samples, 128), dtype="u1")
    pred = truth ^ (random.random(truth.shape) < random.random((samples, 1)) / 2)
    named = count(truth.ravel(), pred.ravel(), cluster=np.arange(samples).repeat(128))
    assert count(truth, pred).interval("accuracy")[:3] == named.interval("accuracy")[:3]


@pytest.mark.parametrize(
    "make", [partial(ct.count_by, TRUTH, TRUTH), partial(ct.sweep, TRUTH, SCORES)], ids=["matrices", "sweeps"]
)
def test_ordered_categories_keep_their_order(make, tmp_path):
    text = BANDS.astype(str).tolist()
    in_arrow = pa.DictionaryArray.from_arrays(BANDS.codes, IN_ORDER, ordered=True)
    for by in (BANDS, pd.Series(BANDS), pl.Series(text, dtype=pl.Enum(IN_ORDER)), in_arrow):
        assert list(make(by=by)) == IN_ORDER
    assert list(make(by=BANDS.as_unordered())) == list(make(by=text)) == sorted(IN_ORDER)
    both = make(by={"day": [2, 1, 1, 1, 1], "band": BANDS})
    assert list(both) == [*((1, band) for band in IN_ORDER[:3]), (2, IN_ORDER[3])]

    late, early = (make(by=BANDS, where=(BANDS.codes > 1) == side) for side in (True, False))
    late.save(tmp_path / "late.json")
    assert list(ct.load(tmp_path / "late.json") + pickle.loads(pickle.dumps(early))) == IN_ORDER
    acc = ct.Accumulator() if make.func is ct.count_by else ct.SweepAccumulator()
    assert list(acc.merge(late).merge(early).groups()) == IN_ORDER


def test_ordered_categories_keep_their_order_in_tables_updates_and_comparisons(backend, tmp_path):
    frame = pd.DataFrame(
        {"y": TRUTH, "p": TRUTH, "q": TRUTH, "size": pd.Categorical.from_codes([2, 0, 1, 1, 0], SIZES, ordered=True)}
    )
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=2)
    frame.to_feather(tmp_path / "a.feather")
    for data in (frame, pq.read_table(tmp_path / "a.parquet"), tmp_path / "a.parquet", tmp_path / "a.feather"):
        assert list(ct.count_by("y", "p", by="size", data=data, backend=backend)) == SIZES
    assert list(ct.compare("y", "p", "q", by="size", data=frame)) == SIZES
    masks = np.ones((5, 2, 2), int)
    assert list(ct.count_by(masks, masks, by=frame["size"])) == SIZES
    acc = ct.Accumulator(backend=backend)
    for start, stop in pairwise(range(6)):
        acc.update(TRUTH[start:stop], TRUTH[start:stop], by=frame["size"][start:stop])
    assert list(acc.groups()) == SIZES


def test_a_long_sum_handles_each_slice_a_few_times(monkeypatch):
    parts = [ct.count_by([0, 1, 1], [0, 1, 0], by=[3 * at, 3 * at + 1, -1]) for at in range(200)]
    handled = []
    counts_at = slice_stores.Matrices.counts_at
    monkeypatch.setattr(slice_stores.Matrices, "counts_at", lambda *given: handled.append(1) or counts_at(*given))
    total = sum(parts)
    assert len(total) == 401
    assert len(handled) < 3 * 600
    assert (total[-1].counts.tolist(), total[597].total, total.total().total) == ([[0, 0], [200, 0]], 1, 600)
    with pytest.raises(ct.InputError, match="mix text and numbers"):
        total + ct.count_by([0], [0], by=["a"])
