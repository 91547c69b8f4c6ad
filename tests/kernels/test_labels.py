"""Each loop of the label kernels against a row-by-row reading of the plan."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crosstally as ct
from crosstally._backends import numpy_backend, require
from crosstally_kernels import labels
from crosstally_kernels.contract import MARGIN_ROWS, SINKS, Plan, Rows
from crosstally_kernels.loops.increments import BLOCK
from crosstally_kernels.loops.intrinsics import LANES
from crosstally_kernels.loops.masks import LEAVE_SKEWED, STRETCH

GUARD = 16
EDGES = [0, LANES, BLOCK, 2 * BLOCK, STRETCH * LANES]
lengths = st.builds(lambda edge, off: max(0, edge + off), st.sampled_from(EDGES), st.integers(-1, 1))
#: Each stretch has a length, and a share of rows outside its own dominant cell.
stretches = st.lists(st.tuples(lengths, st.sampled_from([0, 0.002, 0.05, LEAVE_SKEWED / LANES, 1])), max_size=4)

# Truth and prediction types, K, and what else selects a kernel.
VARIANTS = [
    ("u1", "u1", 2, ""),
    ("i8", "i8", 2, "where"),
    ("i1", "i1", 2, "table"),
    ("u1", "u1", 10, ""),
    ("u1", "i8", 13, ""),
    ("i4", "i4", 14, "where"),
    ("u1", "u1", 255, ""),
    ("i2", "i2", 256, ""),
    ("i4", "i4", 5, "table"),
    ("i2", "i2", 40, "margins"),
    ("i8", "i8", 20_000, "margins"),
    ("i8", "i8", 3, "weights"),
    ("i8", "i8", 70, "weights margins where slices"),
    ("u1", "u1", 10, "weights float32"),
    ("u1", "u1", 10, "weights float32 squares where"),
    ("i4", "i4", 6, "weights int64 squares margins slices ranks"),
    ("i4", "i4", 2, "slices"),
    ("u1", "u1", 2, "slices lookup"),
    ("i8", "u1", 5, "ranks"),
]


def expected_sheet(rows, weights, margins, plan):
    """The sheet without its sinks, after all of `rows`; and the first row that halts."""
    k, sheet, halt = plan.classes, np.zeros(plan.stray), None
    size = plan.dropped // (plan.slice_span + 1)

    def index(value, first, span, table, none=k):
        if table is not None:
            return int(table[value - first if 0 <= value - first <= span else span + 1])
        return value - first if 0 <= value - first <= span else none

    for i, (t, p) in enumerate(zip(rows.truth.tolist(), rows.pred.tolist(), strict=True)):
        row = index(t, plan.truth_first, plan.truth_span, rows.truth_table)
        column = index(p, plan.pred_first, plan.pred_span, rows.pred_table)
        if (rows.where is not None and not rows.where[i]) or (plan.ignoring and t == plan.ignore) or row > k:
            continue
        weight = 1 if weights is None else weights[i]
        key = (
            0
            if rows.slices is None
            else index(int(rows.slices[i]), plan.slice_first, plan.slice_span, rows.slice_table, -1)
        )
        bad, base = row == k or (column == k and not plan.unanswered), key * size
        excused = (row < k or plan.drop_truth) and (column < k or plan.drop_pred or not bad)
        if not 0 <= key <= plan.slice_span or not excused or not 0 <= weight < np.inf:
            halt = i if halt is None else halt
        elif bad:
            sheet[plan.dropped + key] += 1
        elif column == k:
            sheet[base + size - k + row] += weight
        elif not margins:
            sheet[base + row * k + column] += weight
        else:
            sheet[[base + row] if row == column else [base + k + row, base + 2 * k + column]] += weight
        if rows.ranks is not None and rows.ranks[i]:
            sheet[plan.near_misses + rows.ranks[i] - 1] += weight
    return sheet, halt


def draw_rows(random, parts, k):
    columns = [np.zeros((2, 0), int)]
    for length, share in parts:
        home = random.integers(k, size=(2, 1))
        columns.append(np.where(random.random(length) < share, random.integers(k, size=(2, length)), home))
    return np.concatenate(columns, axis=1)


@pytest.mark.parametrize(("truth_type", "pred_type", "k", "features"), VARIANTS)
@given(
    parts=stretches,
    seed=st.integers(0, 2**32),
    spoiled=st.sampled_from([0, 0, 1, 3, 2000]),
    flags=st.tuples(*[st.booleans()] * 4),
    step=st.sampled_from([1, 1, 1, 0]),
)
def test_kernel_equals_reference(
    monkeypatch, backend, truth_type, pred_type, k, features, parts, seed, spoiled, flags, step
):
    monkeypatch.setattr(labels, "ROWS_PER_SCRATCH", 4 if seed % 2 else 1e-9)
    monkeypatch.setattr(labels, "CODE_ROWS", 1 if seed % 5 else 2**16)
    monkeypatch.setattr(numpy_backend, "CHUNK", BLOCK)
    random, margins = np.random.default_rng(seed), "margins" in features
    first = 0 if "u1" in (truth_type, pred_type) else -1
    data = draw_rows(random, parts, k) + first
    size = data.shape[1]
    if size:
        spots = random.integers(2, size=spoiled), random.integers(size, size=spoiled)
        data[spots] = random.choice([first - 1, first + k, -100], spoiled)
    tables = [None, None]
    if "table" in features:
        tables = [np.append(random.permutation(k + extra)[:k], k).astype("u4") for extra in (seed % 3, seed % 2)]
    where = random.random(size) < random.choice([0.5, 0.99]) if "where" in features else None
    weights = random.integers(0, 9, size) / 4 if "weights" in features else None
    if weights is not None and size and spoiled == 1:
        weights[random.integers(size)] = random.choice([np.nan, -1, np.inf])
    weights = weights.astype("f4") if "float32" in features else weights
    if "int64" in features:
        weights = (4 * np.nan_to_num(weights, nan=-1, posinf=-1)).astype("i8")
    slices, last_slice, ranks = None, 0, None
    if "slices" in features:
        slices, last_slice = random.integers(3, 7, size).astype("i4"), 3
        slices[random.integers(size + 1) :][: spoiled == 3] = 7
    if "ranks" in features:
        ranks = (random.integers(3, size=size) * ((data >= first) & (data < first + k)).all(0)).astype("u4")
    rows = Rows(data[0].astype(truth_type), data[1].astype(pred_type), where, *tables, slices, ranks)
    if "lookup" in features:
        rows = rows._replace(slice_table=np.append(random.permutation(4), 4).astype("u4"))
    dropped = (last_slice + 1) * k * (MARGIN_ROWS if margins else k + 1)
    near_misses, stray = dropped + last_slice + 1, dropped + last_slice + 3
    ignore = int(np.array(random.choice([first, -100])).astype(truth_type))
    ignoring, *options = map(int, flags)
    if ranks is not None:
        ranks[rows.truth == ignore] = 0
    lookup = (first, k - 1, 0)
    plan = Plan(k, dropped, near_misses, stray, *lookup, *lookup, ignoring, ignore, *options, step, 3, last_slice)
    room = np.zeros(stray + SINKS + 2 * GUARD, np.int64 if weights is None or "int64" in features else np.float64)
    squares = np.zeros(len(room))

    if "squares" in features:
        sheets = room[GUARD:-GUARD], squares[GUARD:-GUARD]
        done = require(backend).count_with_squares(rows, weights, *sheets, margins, plan)
    else:
        done = require(backend).count(rows, weights, room[GUARD:-GUARD], margins, plan)

    _, halts_at = expected_sheet(rows, weights, margins, plan)
    assert done == (size if halts_at is None else halts_at)
    counted = rows._replace(truth=rows.truth[:done], pred=rows.pred[:done])
    assert np.array_equal(room[GUARD : GUARD + stray], step * expected_sheet(counted, weights, margins, plan)[0])
    if "squares" in features:
        expected, _ = expected_sheet(counted, weights**2, margins, plan)
        assert np.array_equal(squares[GUARD : GUARD + stray], step * expected)
    for sheet in (room, squares):
        assert not sheet[:GUARD].any()
        assert not sheet[-GUARD:].any()


@pytest.mark.parametrize("row", [0, 70, 2 * BLOCK + 2])
def test_a_square_that_overflows_costs_only_the_interval(count, row):
    labels, weights = np.arange(2 * BLOCK + 3) % 2, np.full(2 * BLOCK + 3, 0.5)
    assert count(labels, labels, num_classes=2, sample_weight=weights).interval("accuracy").low > 0.99
    weights[row] = 1e200
    cm = count(labels, labels, num_classes=2, sample_weight=weights)
    assert cm.tp().tolist() == [1e200, (BLOCK + 1) / 2]
    with pytest.raises(ct.InputError):
        cm.interval("accuracy")


def test_byte_counters_carry(count):
    """Two cells alternate, so neither dominates and the packed table wraps many times."""
    labels = np.tile(np.array([3, 299, 7], "i2"), 200_001)
    assert count(labels, labels, num_classes=300).tp()[[3, 7, 299]].tolist() == [200_001] * 3
