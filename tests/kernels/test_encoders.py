"""The compiled encoders against NumPy's, and against plain Python."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crosstally as ct
from crosstally._backends import require
from crosstally._inputs.libraries import as_column
from crosstally._inputs.scores import INFINITY
from crosstally_kernels import hashing
from crosstally_kernels.buckets import integer_of
from crosstally_kernels.contract import Scores
from crosstally_kernels.keys import Keys, Layout
from crosstally_kernels.loops.hashing import _ODD_32
from crosstally_kernels.loops.scores import TILE
from tests.optional import pl

ODD_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 255.0, 256.0, 6e-8, np.inf, -np.inf, np.nan, -np.nan]
seeds = st.integers(0, 2**32)
lengths = st.sampled_from([1, 15, 16, 17, 63, 64, 65, TILE - 1, TILE + 17])
#: Words that share their first or last bytes, with lengths on both sides of each size that a kernel treats apart.
words = st.builds(
    lambda length, at, letter: ("a" * length)[:at] + letter + ("a" * length)[at + 1 :],
    st.sampled_from([0, 3, 7, 8, 9, 11, 12, 13, 15, 16, 17, 31, 32, 33, 70]),
    st.integers(0, 70),
    st.sampled_from(["", "a", "b", "é", "\0b"]),
)


def decoded(codes):
    dictionary = codes.dictionary
    return [dictionary[code] if code < len(dictionary) else None for code in codes.values.tolist()]


@pytest.mark.wide(quick=2)
@pytest.mark.parametrize(
    ("dtype", "k", "gap"),
    [("f4", 2, 0), ("f4", 3, 0), ("f4", 3, 2), ("f8", 7, 0), ("f2", 5, 0), ("f4", 9, 0), ("f4", 20, 1), ("f2", 70, 0)],
)
@given(seed=seeds, rows=lengths, odd=st.sampled_from([0, 0.02, 1]))
def test_arg_max(dtype, k, gap, seed, rows, odd):
    random = np.random.default_rng(seed)
    table = random.integers(-2, 3, (rows, k + gap)).astype(dtype)
    spots = random.random(table.shape) < odd
    table[spots] = random.choice(ODD_FLOATS, spots.sum())
    table, truth, first = table[:, :k], random.integers(k, size=rows).astype("u4"), int(random.integers(rows))
    scores = Scores(table.view(f"i{table.itemsize}"), INFINITY[table.dtype.name], first, rows)

    ours, theirs = (require(name).arg_max(scores, truth[first:], True) for name in ("numba", "numpy"))

    expected = [k if np.isnan(row).any() else row.tolist().index(row.max()) for row in table[first:]]
    assert ours[0].tolist() == theirs[0].tolist() == expected
    assert np.array_equal(ours[1], theirs[1])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@given(seed=seeds, rows=lengths, threshold=st.sampled_from(ODD_FLOATS[:-2]))
def test_sides(backend, dtype, seed, rows, threshold):
    scores, limit = np.random.default_rng(seed).choice(ODD_FLOATS, rows).astype(dtype), np.array([threshold], dtype)
    expected = [2 if score != score else int(score >= limit.item()) for score in scores.tolist()]
    assert require(backend).sides(scores, limit).tolist() == expected


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@given(seed=seeds, rows=lengths, values=st.lists(st.sampled_from([*ODD_FLOATS, 2.0**31, -(2.0**31), 3e38]), min_size=1))
def test_floats_as_labels(dtype, seed, rows, values):
    with np.errstate(over="ignore"):
        column = as_column(np.random.default_rng(seed).choice(values, rows).astype(dtype), "y")
    found = [require(name).labels(column.read((slice(0, rows),)), "y") for name in ("numba", "numpy")]
    ours, theirs = (codes.values.tolist() if codes.dictionary is None else decoded(codes) for codes in found)
    assert ours == theirs
    assert [label is None for label in ours] == np.isnan(column.array).tolist()


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("dtype", ["i8", "u4", "U", "S", "O", "T"])
@given(data=st.data(), seed=seeds, step=st.sampled_from([1, 2, -1]))
def test_distinct_values_over_several_blocks(dtype, data, seed, step):
    kind = st.integers(0, 2**31).map(lambda n: n << 32 * (dtype == "i8") - (dtype == "i8")) if dtype[1:] else words
    values = data.draw(st.lists(kind, min_size=1, max_size=200))
    array = np.array([value.encode() for value in values] if dtype == "S" else values, dtype)
    column = array[np.random.default_rng(seed).integers(len(values), size=900)][::step]
    encoder = require("numba")
    for part in np.array_split(column, 3):
        expected = [value.decode() if dtype == "S" else value for value in part.tolist()]
        assert decoded(encoder.distinct(part, "y")) == expected


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "convert",
    [
        *(lambda v, kind=kind: pa.array(v, kind) for kind in (pa.string(), pa.large_string(), pa.string_view())),
        lambda values: pl.Series(values, dtype=pl.String),
        lambda values: pl.Series(values, dtype=pl.Categorical),
    ],
    ids=["string", "large", "view", "polars", "categorical"],
)
@given(values=st.lists(words | st.none(), min_size=12, max_size=150), first=st.integers(0, 9))
def test_stored_text(convert, values, first):
    column, encoder, size = as_column(convert(values)[first:], "y"), require("numba"), len(values) - first
    for rows in (slice(0, size // 2), slice(size // 2, size)):
        assert decoded(encoder.text(column.stored, (rows,), "y")) == values[first:][rows]


def test_long_keys_with_one_hash_stay_distinct():
    """Each lane's hash is ``first * _ODD_32 + second``, so these two differ only where they are compared in full."""
    keys = np.zeros((2, 8), np.uint32)
    keys[0, 0], keys[1, 4] = 1, _ODD_32
    table = hashing.Table(4, 100)
    codes, first_rows = table.number(Keys(Layout.FIXED, np.tile(keys, (2, 1)).view("V32").ravel()))
    entries = table._entries.reshape(-1, 4)
    assert entries[1, :3].tolist() == entries[2, :3].tolist()
    assert (codes.tolist(), first_rows.tolist()) == ([0, 1, 0, 1], [0, 1])


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.wide(quick=1)
def test_equal_objects_at_different_addresses_are_one_class(count):
    shared = np.array(["cat", "dog"], object)[np.arange(3000) % 2]
    copies = shared.astype(str).astype(object)
    copies[7] = None
    assert count(shared, copies, invalid="wrong", threads=2).counts.tolist() == [[1500, 0], [0, 1499]]


@pytest.mark.usefixtures("small_blocks")
def test_many_sparse_slices(monkeypatch, backend):
    monkeypatch.setattr("crosstally._core.axis._MANY", 10)
    random = np.random.default_rng(0)
    by, pred = random.integers(-(2**62), 2**62, 400)[random.integers(400, size=3000)], random.integers(2, size=3000)
    groups = ct.count_by(np.ones(3000, int), pred, by=by, backend=backend, threads=2)
    assert {key: cm.tp(label=1) for key, cm in groups.items()} == {key: pred[by == key].sum() for key in sorted({*by})}
    assert list(groups) == sorted({*by})


spellings = st.from_regex(r"[-+ ]?[0-9]{0,22}(\.0{0,3}5?)?", fullmatch=True) | st.sampled_from(
    ["true", "TRUE", "False", "fals", "falsE ", "tru\x05", "-0", "0.", "00", str(2**64 + 5), str(-(2**63))]
)


@pytest.mark.parametrize("kind", ["string", "large_string", "string_view"])
@given(texts=st.lists(spellings | words | st.text(), min_size=2, max_size=30))
def test_a_text_is_the_same_id_to_the_kernel_as_to_python(kind, texts):
    column = as_column(pa.array(texts, getattr(pa, kind)())[1:], "")
    codes = require("numba").text_ids(column.stored, (slice(0, len(texts) - 1),), "")
    assert codes.values.tolist() == list(map(integer_of, texts[1:]))


def test_the_integers_of_ids_never_change():
    assert list(map(integer_of, ["7.0", "True", "a"])) == [7, 1, 2**62 + 0xE8B7BE43]
