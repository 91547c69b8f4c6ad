"""Every kind of array and column gives the counts of its plain values."""

import enum

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crosstally as ct
from tests.helpers import bincount, contents, reference
from tests.optional import pl, torch

RANDOM = np.random.default_rng(0)
TRUTH, PRED = RANDOM.integers(3, size=(2, 1200))
WORDS = np.array(["ant", "bee", "cat"])
INTEGERS = [f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8)]


def chunked(values, convert=pa.array):
    return pa.chunked_array([convert(values[:500]), convert(values[:500])[:0], convert(values[500:])])


NUMBERS = {
    **{dtype: lambda v, dtype=dtype: v.astype(dtype) for dtype in [*INTEGERS, ">i4", "f2", "f4", "f8", "O"]},
    "list": np.ndarray.tolist,
    "tuple of scalars": tuple,
    "list of tensors": lambda v: list(torch.from_numpy(v)),
    "reversed": lambda v: v[::-1].copy()[::-1],
    "strided": lambda v: np.repeat(v, 3)[::3],
    "unaligned": lambda v: np.frombuffer(b"x" + v.tobytes(), v.dtype, offset=1),
    "column": lambda v: v[:, None],
    "masked column": lambda v: np.ma.array(v[:, None]),
    "pandas": pd.Series,
    "pandas index": pd.Index,
    "pandas frame": pd.DataFrame,
    "polars frame": pl.DataFrame,
    "arrow": pa.array,
    "torch": torch.from_numpy,
    "torch with grad": lambda v: torch.tensor(v, dtype=torch.float32, requires_grad=True),
    "torch bfloat16": lambda v: torch.tensor(v, dtype=torch.bfloat16),
}
NULLABLE_NUMBERS = {
    "list": list,
    "NaN": lambda v: np.array(v, float),
    "masked": lambda v: np.ma.array([99 if x is None else x for x in v], mask=[x is None for x in v]),
    "pandas Int8": lambda v: pd.Series(v, dtype="Int8"),
    "pandas Float64": lambda v: pd.Series(v, dtype="Float64"),
    "pandas arrow": lambda v: pd.Series(v, dtype="int16[pyarrow]"),
    "pandas categorical": lambda v: pd.Categorical(v, categories=[2, 7, 0, 1]),
    "polars": pl.Series,
    "polars chunks": lambda v: pl.concat([pl.Series(v[:77]), pl.Series(v[77:])], rechunk=False),
    "arrow chunks": chunked,
    "arrow floats": lambda v: pa.array(v, pa.float32()),
}
NULLABLE_TEXT = {
    "list": list,
    "list with NaN": lambda v: [np.nan if x is None else x for x in v],
    "objects with NA": lambda v: np.array([pd.NA if x is None else x for x in v]),
    "StringDType": lambda v: np.array(v, np.dtypes.StringDType(na_object=None)),
    "pandas": pd.Series,
    "pandas python string": lambda v: pd.Series(v, dtype="string[python]"),
    "pandas categorical": lambda v: pd.Series(pd.Categorical(v, categories=["cat", "unused", "ant", "bee"])),
    "polars": pl.Series,
    "polars categorical": lambda v: pl.Series(v, dtype=pl.Categorical),
    "polars enum": lambda v: pl.Series(v, dtype=pl.Enum(["bee", "cat", "ant"])),
    "arrow chunks": chunked,
    "arrow views": lambda v: pa.array(v, pa.string_view()),
    "arrow dictionaries": lambda v: chunked(v, lambda part: pa.array(part).dictionary_encode()),
    "arrow null in dictionary": lambda v: pa.array(v).dictionary_encode(null_encoding="encode"),
}


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.parametrize("options", [{}, {"num_classes": 3}])
def test_numbers(small_blocks, kind, options):
    cm = ct.count(NUMBERS[kind](TRUTH), PRED, **options)
    assert cm.labels == (0, 1, 2)
    assert np.array_equal(cm.counts, bincount(TRUTH, PRED, 3))


@pytest.mark.parametrize(
    ("convert", "names"),
    [pytest.param(convert, np.arange(3), id=f"numbers: {kind}") for kind, convert in NULLABLE_NUMBERS.items()]
    + [pytest.param(convert, WORDS, id=f"text: {kind}") for kind, convert in NULLABLE_TEXT.items()],
)
def test_columns_with_missing_values(small_blocks, convert, names):
    truth, pred = names[TRUTH].tolist(), names[PRED].tolist()
    pred[3] = pred[900] = None
    cm = ct.count(convert(truth), convert(pred), invalid="wrong", threads=2)
    assert contents(cm) == reference(truth, pred, invalid="wrong")
    with pytest.raises(ValueError, match=r"y_pred\[3\] is missing"):
        ct.count(truth, convert(pred))


@pytest.mark.parametrize("dtype", ["U", "S", "T", "O"])
def test_text_arrays(count, dtype):
    cm = count(WORDS[TRUTH].astype(dtype), WORDS[PRED])
    assert cm.labels == ("ant", "bee", "cat")
    assert np.array_equal(cm.counts, bincount(TRUTH, PRED, 3))


@pytest.mark.parametrize("convert", [np.array, pd.array, pl.Series, pa.array, torch.tensor])
def test_bools_stay_bools(convert):
    cm = ct.count(convert([True, False]), convert([True, True]))
    assert repr(cm.labels) == "(False, True)"
    assert repr(ct.count(convert([True, False]), [1, 2]).labels) == "(0, 1, 2)"


@pytest.mark.parametrize("invalid", ["raise", "wrong", "drop"])
def test_any_nonzero_byte_is_true(count, invalid):
    mask = np.array([0, 255, 1] * 100, "u1").view(bool)
    assert count(mask, mask, num_classes=2, invalid=invalid).counts.tolist() == [[100, 0], [0, 200]]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_the_ends_of_each_type_are_not_confused(dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    values = np.array([low, high, high], dtype)
    assert contents(ct.count(values, values))[:2] == ([low, high], [[1, 0], [0, 2]])
    for labels in (range(high - 1, high + 3), range(low - 2, low + 1), [high + 1, low - 1], [-1, 2**64]):
        plain = values.tolist()
        cm = ct.count(values, values, labels=labels, invalid="drop", ignore_index=high + 1)
        assert contents(cm) == reference(plain, plain, labels=labels, invalid="drop")


def test_huge_integers_in_a_list_are_not_rounded():
    labels = [2**63, 2**63 + 1, -1]
    assert ct.count(labels, labels).labels == (-1, 2**63, 2**63 + 1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_huge_integers_in_a_frame_are_not_rounded(frame):
    table = frame({"a": [2**53 + 1, 2**53], "b": [1.0, None]})
    assert ct.count(table, table, invalid="drop").labels == (1, 2**53, 2**53 + 1)


def test_rows_of_masked_arrays_keep_their_masks():
    rows = [np.ma.array([1, 2], mask=[0, 1]), np.array([1, 1])]
    assert contents(ct.count(rows, rows, invalid="drop")) == ([1], [[3]], [0], 1)


def test_float32_fractions_match_their_own_values():
    values = np.float32([0.1, 0.2])
    assert ct.count(values, values, labels=np.unique(values)).accuracy() == 1


def test_weights_in_a_list_may_be_huge_or_missing_where_skipped():
    assert ct.count([0, 1, 1], [0, 1, 1], sample_weight=[1e16, 2.0, None], where=[True, True, False]).total == 1e16 + 2


def test_enums_and_declared_fractions_are_labels():
    kind = enum.StrEnum("Kind", ["spam", "ham"])
    assert ct.count([kind.spam, kind.ham], ["spam", "spam"]).labels == ("ham", "spam")
    assert ct.count([0.5, 1.0], [0.5, 0.5], labels=[0.5, 1]).counts.tolist() == [[1, 0], [1, 0]]


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_layouts_may_differ_and_errors_give_the_callers_index(small_blocks, axes):
    truth, pred = TRUTH.reshape(4, 20, 15).transpose(axes), PRED.reshape(4, 20, 15).transpose(axes).copy()
    assert np.array_equal(ct.count(truth, pred, threads=2).counts, bincount(TRUTH, PRED, 3))
    pred[3, 1, 2] = 9
    with pytest.raises(ValueError, match=r"y_pred\[3, 1, 2\] is 9"):
        ct.count(truth, pred, num_classes=3)


def test_a_read_only_memory_map(count, tmp_path):
    np.save(tmp_path / "truth.npy", TRUTH)
    cm = count(np.load(tmp_path / "truth.npy", mmap_mode="r"), PRED)
    assert np.array_equal(cm.counts, bincount(TRUTH, PRED, 3))


@pytest.mark.parametrize("convert", [pd.Series, pd.array, pl.Series, pa.array, torch.tensor])
def test_weights_and_masks_may_be_columns(convert):
    cm = ct.count([0, 1, 1], [0, 1, 1], sample_weight=convert([1, 2, 4]), where=convert([True, False, True]))
    assert cm.tp().tolist() == [1, 4]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("ab", "not str"),
        (iter([0, 1]), "not list_iterator"),
        ([[0], [1, 1]], "holds a sequence in each row"),
        (np.array([1j, 2j]), "complex128"),
        (np.array(["2026-01-01"] * 2, "M8[D]"), "a label is an integer, a bool or text"),
        (pd.Series([[0], [1]]), "holds a sequence in each row"),
        (pa.array([[0], [1]]), "one value a row"),
        ([0, np.inf], "inf"),
        ([0, "1"], r"'1' \(str\).*\d \(int\)"),
        ([0, 1, 1], r"shape \(3,\) and y_pred has shape \(2,\)"),
    ],
)
def test_what_is_not_labels_is_refused(data, message):
    with pytest.raises(ValueError, match=message):
        ct.count(data, [0, 1])
