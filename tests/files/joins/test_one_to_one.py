"""Joins that need no hash table, against the same rows in one table."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crosstally as ct
from crosstally._files import duck
from crosstally._files.formats import arrow_tables, parquet
from crosstally._files.joins import one_to_one, partners

pytestmark = pytest.mark.usefixtures("folder")
ROWS = 300
IDS = {
    "rising": np.arange(ROWS) * 3 - 100,
    "small": np.random.default_rng(0).permutation(ROWS).astype("u2"),
    "wide": np.append(np.arange(ROWS - 2)[::-1], [-(2**63), 2**63 - 1]),
    "text": np.array([f"{'long ' * (at % 7)}{at}" for at in range(ROWS)]),
}


@pytest.fixture(autouse=True)
def _many_pieces(monkeypatch):
    monkeypatch.setattr(arrow_tables, "BATCH_ROWS", 37)
    monkeypatch.setattr(one_to_one, "BATCH_ROWS", 41)
    monkeypatch.setattr(parquet, "PART_ROWS", 64)
    monkeypatch.setattr(partners, "_COMPARED_ROWS", 2)
    monkeypatch.setattr("crosstally._core.grouping._FEW_TO_SORT", 2)


def save(name, table, random):
    """In files and row groups of its own sizes."""
    shutil.rmtree(name, ignore_errors=True)
    Path(name).mkdir()
    cuts = [0, *sorted(random.integers(len(table), size=random.integers(4))), len(table)]
    for number in range(len(cuts) - 1):
        piece = table[cuts[number] : cuts[number + 1]]
        pq.write_table(piece, f"{name}/{number}.parquet", row_group_size=random.choice([20, 90, 1000]))


def tables(ids, random):
    gold = pa.table({"id": ids, "y": random.integers(2, size=ROWS), "g": random.choice([*"abc"], ROWS)})
    run = pa.table({"id": ids, "p": random.integers(2, size=ROWS), "s": random.random(ROWS, "f4")})
    return run.append_column("w", pa.array(random.integers(5, size=ROWS))), gold


def joined(**options):
    return ct.scan("run", truth_from="gold", on="id", **options)


@pytest.mark.wide(quick=10)
@pytest.mark.parametrize(
    ("kind", "shuffled"),
    [*((kind, "") for kind in IDS), ("rising", "run"), ("rising", "gold"), ("small", "gold"), ("wide", "run gold")],
)
@pytest.mark.parametrize("seed", range(3))
def test_rows_that_pair_one_to_one_need_no_duckdb(monkeypatch, backend, kind, shuffled, seed):
    random = np.random.default_rng(seed)
    run, gold = tables(IDS[kind], random)
    for name, table in (("run", run), ("gold", gold)):
        save(name, table.take(random.permutation(ROWS)) if name in shuffled else table, random)
    if (kind, backend) != ("text", "numpy"):
        monkeypatch.delattr(duck, "connection")
    both = run.append_column("y", gold["y"]).append_column("g", gold["g"])
    questions = [
        lambda data, **how: ct.count_by("y", "p", by="g", sample_weight="w", data=data, **how),
        lambda data, **how: ct.count("y", scores="s", threshold=0.4, where={"g": "a"}, cluster="w", data=data, **how),
        lambda data, **how: ct.sweep("y", "s", data=data, **how),
    ]
    for question in questions:
        assert question(joined(), backend=backend) == question(both)


@pytest.mark.slow
@given(
    kind=st.sampled_from(list(IDS)),
    places=st.tuples(st.integers(0, ROWS - 1), st.integers(1, ROWS - 1)) | st.tuples(st.integers(0, ROWS), st.just(1)),
    fault=st.sampled_from(["repeated in both", "repeated in run", "repeated in gold", "missing in both"]),
    most=st.sampled_from([0, ROWS]),
)
def test_an_id_that_is_repeated_or_missing_is_refused(monkeypatch, kind, places, fault, most):
    monkeypatch.setattr(partners, "MOST_HELD", most)
    at = places[0] % ROWS
    faulty = pa.array(IDS[kind]).to_pylist()
    faulty[at] = faulty[(at + places[1]) % ROWS] if "repeated" in fault else None
    random = np.random.default_rng(at)
    for name, table in zip(("run", "gold"), tables(IDS[kind], random), strict=True):
        is_faulty = fault.endswith((name, "both"))
        save(name, table.set_column(0, "id", pa.array(faulty, table["id"].type)) if is_faulty else table, random)
    with pytest.raises(ct.InputError, match="more than one row" if "repeated" in fault else "is missing in 1 "):
        ct.count("y", "p", data=joined(), backend="numba")


def test_rising_ids_are_not_held_in_memory(monkeypatch):
    random = np.random.default_rng(0)
    run, gold = tables(IDS["rising"], random)
    save("run", run, random)
    save("gold", gold, random)
    monkeypatch.delattr(duck, "connection")
    monkeypatch.setattr(partners, "MOST_HELD", 0)
    assert ct.count("y", "p", data=joined()) == ct.count(gold["y"], run["p"])


def test_ids_that_only_share_their_bits_do_not_match(backend):
    random = np.random.default_rng(0)
    save("run", pa.table({"id": np.int64([-1, 3]), "p": [0, 1]}), random)
    save("gold", pa.table({"id": np.uint64([2**64 - 1, 3]), "y": [0, 1]}), random)
    with pytest.raises(ct.InputError, match=r"no truth in .*: -1"):
        ct.count("y", "p", data=joined(), backend=backend)


def test_ids_of_several_columns(monkeypatch):
    random = np.random.default_rng(0)
    ids = {"id": [1, 1, 2, 2], "task": ["a", "b", "a", "b"]}
    save("run", pa.table(ids | {"p": [0, 1, 1, 1]}), random)
    save("gold", pa.table(ids | {"y": [0, 1, 1, 0]}), random)
    monkeypatch.delattr(duck, "connection")
    table = ct.scan("run", truth_from="gold", on=["id", "task"])
    assert ct.count("y", "p", data=table, backend="numba").accuracy() == 0.75


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_an_error_names_the_id_of_its_row(backend, is_shuffled):
    random = np.random.default_rng(1)
    run, gold = tables(IDS["rising"], random)
    run = run.set_column(1, "p", pa.array(np.where(IDS["rising"] == 650, 7, run["p"])))
    save("run", run, random)
    save("gold", gold.take(random.permutation(ROWS)) if is_shuffled else gold, random)
    with pytest.raises(ct.InputError, match="at the id 650, the column 'p' is 7"):
        ct.count("y", "p", num_classes=2, data=joined(), backend=backend)


@pytest.mark.parametrize("ids", [[0, 1, 2, 3], [3, 1, 2, 0], [0.0, 1.0, 2.0, 3.0]])
def test_every_way_of_joining_takes_a_folder_as_the_weight_and_gives_one_order_of_slices(ids):
    for weight, own in ((1, [0, 1]), (3, [2, 3])):
        Path(f"gold/w={weight}").mkdir(parents=True)
        slices = pa.DictionaryArray.from_arrays([0, 1], ["z", "a"], ordered=True)
        pq.write_table(pa.table({"id": own, "y": [0, 1], "g": slices}), f"gold/w={weight}/a.parquet")
    save("run", pa.table({"id": ids, "p": [int(each > 0) for each in ids]}), np.random.default_rng(0))
    groups = ct.count_by("y", "p", by="g", sample_weight="w", data=joined())
    assert (groups.total().accuracy(), list(groups)) == (0.625, ["a", "z"])
