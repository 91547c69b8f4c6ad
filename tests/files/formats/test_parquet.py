import gc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import crosstally as ct
from crosstally._files.formats import arrow_tables, parquet
from tests.helpers import bincount, contents, reference, run_python

pytestmark = pytest.mark.usefixtures("folder")
COLUMNS = {"truth": "y", "pred": "p"}


def write(name, row_group_size=None, **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), name, row_group_size=row_group_size, write_page_checksum=True)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(arrow_tables, "BATCH_ROWS", 70)
    monkeypatch.setattr(parquet, "PART_ROWS", 200)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("classes", [[3, 0, 7, None], ["b", "a", "c", None]])
@pytest.mark.parametrize("weighted", [False, True])
def test_row_groups_and_shards_equal_the_rows(classes, weighted):
    random = np.random.default_rng(0)
    truth, pred = ([classes[i] for i in random.integers(size, size=1500)] for size in (3, 4))
    weights = random.integers(5, size=1500).tolist()
    for shard in range(3):
        rows = slice(500 * shard, 500 * shard + 500)
        write(f"data/{shard}.parquet", 90, y=truth[rows], p=pred[rows], w=weights[rows], other=[[1]] * 500)
    cm = ct.count_files("data/*.parquet", **COLUMNS, weight="w" if weighted else None, invalid="wrong", threads=3)
    assert contents(cm) == reference(truth, pred, invalid="wrong", sample_weight=weights if weighted else None)


def test_dictionaries_in_another_order_reach_the_kernel(backend):
    truth, pred = np.random.default_rng(0).integers(3, size=(2, 300_000))
    words = pa.array(["a", "b", "c"])
    write("a.parquet", 100_000, y=words.take(truth), p=words.take(pred))
    assert np.array_equal(ct.count_files("a.parquet", **COLUMNS, backend=backend).counts, bincount(truth, pred, 3))


def test_shards_of_different_types_and_formats():
    write("1.parquet", y=pa.array([1, 0], pa.int8()), p=[1.0, 1.0])
    write("2.parquet", Y=[True], p=pa.nulls(1))
    write("3.parquet", y=pa.array([], pa.string()), p=pa.array([], pa.string()))
    assert contents(ct.count_files(".", **COLUMNS, invalid="wrong")) == ([0, 1], [[0, 1], [0, 1]], [0, 1], 0)
    Path("4.csv").write_text("y,p\n0,0.0\n")
    assert contents(ct.count_files(".", **COLUMNS, invalid="wrong")) == ([0, 1], [[1, 1], [0, 1]], [0, 1], 0)


def test_a_partitioned_folder_gives_its_keys_as_columns():
    write("data/y=1/land=a%2Fb/part.parquet", p=[1, 0])
    write("data/y=0/land=__HIVE_DEFAULT_PARTITION__/part.parquet", p=[0])
    write("data/_temporary/part.parquet", p=[0])
    for name in ("_SUCCESS", ".part.parquet.crc", "notes.md"):
        Path("data", name).touch()
    groups = ct.count_files("data", **COLUMNS, by="land")
    assert {key: cm.counts.tolist() for key, cm in groups.items()} == {"a/b": [[0, 0], [1, 1]], None: [[1, 0], [0, 0]]}


def test_a_folders_label_is_typed_like_those_in_its_files():
    write("data/y=1/part.parquet", p=["1", "a", "A"])
    with pytest.warns(UserWarning, match="'A' and 'a' differ only in letter case"):
        assert ct.count_files("data", **COLUMNS).recall(label="1") == 1 / 3
    Path("data/_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta table"):
        ct.count_files("data", **COLUMNS)


def test_a_file_named_twice_is_counted_once():
    write("a.parquet", y=[1], p=[1])
    with pytest.warns(UserWarning, match="counted once"):
        assert ct.count_files(["a.parquet", "*.parquet"], **COLUMNS).total == 1


def test_the_threshold_is_rounded_like_the_scores():
    write("a.parquet", y=["no", "yes", "yes"], s=pa.array([0.1, 0.7, None], pa.float32()))
    cm = ct.count_files("a.parquet", truth="y", score="s", threshold=0.7, positive="yes", invalid="wrong")
    assert contents(cm) == (["no", "yes"], [[1, 0], [0, 1]], [0, 1], 0)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("by", [None, "y"])
def test_a_bad_label_names_its_file_and_column(by):
    write("1.parquet", y=[0], p=[0])
    write("2.parquet", 100, y=[0] * 1000, p=[0] * 777 + [5] * 223)
    with pytest.raises(ValueError, match=r"In '2\.parquet', row 778 of the column 'p' is 5, but num_classes=2"):
        ct.count_files(".", **COLUMNS, num_classes=2, by=by)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": ["1"], "p": ["1"]}, r"'y' is text in '2\.parquet' and numbers in '1\.parquet'"),
        ({"y": [1], "q": [1]}, r"'2\.parquet' has no column 'p'\. Its columns are 'y', 'q'"),
        ({"y": [1], "p": ["1"]}, r"In '2\.parquet'.*'1' \(str\)"),
        ({"y": [1], "p": [[1]]}, "one value a row"),
    ],
)
def test_a_shard_that_does_not_fit_is_named(columns, message):
    write("1.parquet", y=[1], p=[1])
    write("2.parquet", **columns)
    with pytest.raises(ValueError, match=message):
        ct.count_files(".", **COLUMNS)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: data[:900] + b"\xff\x01" + data[902:], lambda _: b""]
)
def test_a_damaged_file_is_named(damage):
    write("a.parquet", y=np.random.default_rng(0).integers(4, size=9000), p=[1] * 9000)
    Path("a.parquet").write_bytes(damage(Path("a.parquet").read_bytes()))
    with pytest.raises(ValueError, match=r"'a\.parquet' is truncated, corrupt"):
        ct.count_files("a.parquet", **COLUMNS)


def test_a_missing_extra_says_how_to_install_it():
    write("a.parquet", y=[1], p=[1])
    code = """
        import sys; sys.modules["pyarrow"] = None; sys.stderr = sys.stdout
        from crosstally._cli import main
        main(["score", "a.parquet", "--truth", "y", "--pred", "p"])
    """
    assert 'pip install ".[files]"' in run_python(code)


def test_nothing_that_pyarrow_has_read_outlives_the_count(tmp_path):
    labels = np.arange(50_000) % 2
    for number in range(10):
        pq.write_table(pa.table({"y": labels, "p": labels}), tmp_path / f"{number}.parquet")
    gc.collect()
    before = pa.total_allocated_bytes()
    assert ct.count("y", "p", data=tmp_path, backend="numpy").total == 500_000
    gc.collect()
    assert pa.total_allocated_bytes() - before < labels.nbytes
