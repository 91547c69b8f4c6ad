"""The kernels that unpack Parquet, against PyArrow."""

from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crosstally as ct
from crosstally._files import fields
from crosstally._files.formats import arrow_tables, parquet_reader
from crosstally_kernels.parquet import SLACK, Page, inflate_snappy
from tests.files.formats.parquet_samples import read, write
from tests.helpers import ROOT, bincount, run_python

pytestmark = pytest.mark.usefixtures("folder")
WRITERS = ["pyarrow", "polars", "duckdb"]


@pytest.mark.wide(quick=1)
@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=60)
@given(seed=st.integers(0, 2**32))
def test_every_column_equals_pyarrows(monkeypatch, writer, seed):
    monkeypatch.setattr(arrow_tables, "BATCH_ROWS", 250)
    monkeypatch.setattr(parquet_reader, "LONG_BYTES", [600, 10**6][seed % 2])
    monkeypatch.setattr(parquet_reader, "STRETCH_BYTES", 5000)
    write(seed, "a.parquet", writer)
    expected, _ = read("a.parquet", unpacks=False)
    assert expected is not None
    assert read("a.parquet", unpacks=True)[0] == expected


@pytest.mark.parametrize("writer", WRITERS)
def test_most_files_need_no_pyarrow(writer):
    """Without this, the test above would pass if PyArrow read everything."""
    needed = [write(seed, "a.parquet", writer) or read("a.parquet", unpacks=True)[1] for seed in range(20)]
    assert sum(needed) < 15


@given(st.lists(st.tuples(st.binary(max_size=70), st.integers(1, 40)), max_size=20))
def test_snappy(repeats):
    check_snappy(b"".join(text * times for text, times in repeats))


@given(st.integers(0, 2**62), st.sampled_from([1, 3, 2**9, 2**17, 2**25, 2**33]), st.integers(0, 3000), st.binary())
def test_snappy_of_ids_and_times(first, greatest_step, rows, before):
    steps = np.random.default_rng(rows).integers(1, greatest_step + 1, rows)
    check_snappy(before + (first + steps.cumsum()).tobytes())


def check_snappy(content):
    stored, pages = pa.compress(content, "snappy", asbytes=True), np.zeros((1, len(Page)), np.int64)
    pages[0, [Page.STORED_SIZE, Page.SIZE, Page.IS_COMPRESSED]] = len(stored), len(content), True
    data = np.zeros(len(content) + SLACK, np.uint8)
    assert inflate_snappy(np.frombuffer(stored + bytes(SLACK), np.uint8), pages, data)
    assert data[: len(content)].tobytes() == content


@pytest.mark.slow
@pytest.mark.parametrize("codec", ["snappy", "lz4", "brotli"])
def test_every_question_takes_the_codes(codec):
    random = np.random.default_rng(0)
    y, p, q = random.integers(3, size=(3, 9000))
    columns = {"y": y, "p": p, "q": q, "b": y > 0, "s": random.random(9000), "w": p + 1, "keep": q > 0}
    table = pa.table(columns | {"g": np.array(["a", "b", None])[q], "nested": [{"p": each} for each in p]})
    pq.write_table(table, "a.parquet", compression=codec, row_group_size=2000)
    questions = [
        lambda **given: ct.count("y", "nested.p", sample_weight="w", where="keep", **given),
        lambda **given: ct.count_by("y", "p", by=["g", "b"], where={"q": [0, 2]}, **given),
        lambda **given: ct.count("b", scores="s", threshold=0.3, **given),
        lambda **given: ct.sweep("b", "s", by="g", **given),
        lambda **given: ct.compare("y", "p", "q", by="g", **given).to_dict(),
    ]
    for question in questions:
        assert question(data="a.parquet", backend="numba") == question(data=table, backend="numpy")


def test_pyarrow_goes_on_where_the_kernels_stop(monkeypatch):
    """The weights have a null in a late page, in a row that is ignored."""
    monkeypatch.setattr(arrow_tables, "BATCH_ROWS", 100)
    y, p = np.random.default_rng(0).integers(3, size=(2, 3000))
    y[2500] = 9
    pq.write_table(
        pa.table({"y": y, "p": p, "w": pa.array(y * 0 + 1, mask=y == 9)}), "a.parquet", max_rows_per_page=100
    )
    cm = ct.count("y", "p", sample_weight="w", ignore_index=9, data="a.parquet", backend="numba")
    assert np.array_equal(cm.counts, bincount(y[y < 9], p[y < 9], 3))


def test_a_page_with_a_bad_checksum_is_refused():
    labels = np.random.default_rng(0).integers(4, size=4000)
    pq.write_table(pa.table({"y": labels, "p": labels}), "a.parquet", compression="none", write_page_checksum=True)
    data = bytearray(Path("a.parquet").read_bytes())
    data[600] ^= 1
    Path("a.parquet").write_bytes(data)
    with pytest.raises(ct.InputError, match="CRC"):
        ct.count("y", "p", data="a.parquet", backend="numba")


@pytest.mark.slow
def test_a_damaged_file_is_refused_or_read_as_pyarrow_reads_it():
    """A read or a write out of bounds raises here, and a crash or a hang fails the test too."""
    code = "from tests.files.formats.parquet_samples import fuzz; print(*fuzz(0, 100))"
    refused, unpacked = map(int, run_python(code, NUMBA_BOUNDSCHECK=1, PYTHONPATH=ROOT).split())
    assert min(refused, unpacked) > 200


@pytest.mark.slow
def test_the_bounds_checks_catch_a_buffer_without_its_slack():
    code = """
        import numpy as np
        from crosstally_kernels.parquet import Page, inflate_snappy
        pages = np.zeros((1, len(Page)), np.int64)
        pages[0, [Page.STORED_SIZE, Page.SIZE, Page.IS_COMPRESSED]] = 3, 1, True
        try:
            inflate_snappy(np.uint8([1, 0, 7, *[0] * 64]), pages, np.zeros(1, np.uint8))
        except AssertionError as error:
            print(error)
    """
    assert "bounds" in run_python(code, NUMBA_BOUNDSCHECK=1)


@pytest.mark.parametrize("users", [5, 20_000])
def test_text_ids_make_the_same_clusters_by_any_route(users):
    random = np.random.default_rng(0)
    y, p = random.integers(2, size=(2, 30_000))
    ids = np.char.add(random.choice(["", "user "], users), np.arange(users).astype(str))[
        random.integers(users, size=len(y))
    ]
    pq.write_table(pa.table({"y": y, "p": p, "user": ids}), "a.parquet", row_group_size=25_000)
    found = ct.count("y", "p", cluster="user", data="a.parquet", backend="numba")
    assert found.to_dict() == ct.count(y, p, cluster=ids, backend="numpy").to_dict()


def test_the_time_to_find_many_columns_grows_with_their_number(monkeypatch):
    """Names are compared once each, and not each with every other."""
    names = [f"c{at}" for at in range(300)]
    pq.write_table(pa.table({"y": [3, 299], **dict(zip(names, np.eye(300)[:, [3, 7]], strict=True))}), "a.parquet")
    folded = mock.Mock(wraps=fields._folded)
    monkeypatch.setattr(fields, "_folded", folded)
    assert ct.count("y", scores=names, data="a.parquet").accuracy() == 0.5
    assert folded.call_count < 30 * len(names)
