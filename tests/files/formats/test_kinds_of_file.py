"""Files as evaluation tools and warehouses write them."""

import bz2
import datetime
import gzip
import json
import lzma
import re
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import crosstally as ct

ROWS = [{"y": y, "p": p} for y, p in zip("ABABCA" * 500, "ABBBCC" * 500, strict=True)]
EXPECTED = ct.count([row["y"] for row in ROWS], [row["p"] for row in ROWS])
TEXT = {
    "csv": "y,p\n" + "".join("{y},{p}\n".format(**row) for row in ROWS),
    "jsonl": "".join(json.dumps(row) + "\n" for row in ROWS),
}
CODECS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
CODECS |= {end: partial(pa.compress, codec=name, asbytes=True) for end, name in (("zst", "zstd"), ("lz4", "lz4"))}


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("kind", TEXT)
def test_compressed_text_is_counted_whole_or_refused(folder, codec, kind):
    path, text = folder / f"rows.{kind}.{codec}", TEXT[kind].encode()
    # Parallel compressors write several frames.
    packed = CODECS[codec](text[:1000]) + CODECS[codec](text[1000:])
    path.write_bytes(packed)
    assert ct.count("y", "p", data=path) == ct.count("y", "p", data=folder) == EXPECTED
    path.write_bytes(packed[:-9])
    with pytest.raises(ct.InputError, match="truncated"):
        ct.count("y", "p", data=path)


def test_orc(folder):
    pyarrow.orc.write_table(pa.Table.from_pylist(ROWS).append_column("a.b", [[True] * len(ROWS)]), "rows.orc")
    assert ct.count("Y", "p", data="rows.orc") == ct.count("y", "p", where="a.b", data=folder) == EXPECTED
    (folder / "cut.orc").write_bytes((folder / "rows.orc").read_bytes()[:-9])
    with pytest.raises(ct.InputError, match="truncated, corrupt or not ORC"):
        ct.count("y", "p", data="cut.orc")


@pytest.mark.parametrize("ending", ["", ".gz"])
def test_a_folder_of_files_without_endings(folder, ending):
    table = pa.Table.from_pylist(ROWS)
    (folder / "LICENSE").write_text("MIT")
    if ending:
        (folder / "20260101_00042_abcde_0.gz").write_bytes(gzip.compress(TEXT["jsonl"].encode()))
    else:
        pq.write_table(table[:7], "20260101_00042_abcde_0")
        pyarrow.orc.write_table(table[7:], "20260101_00042_abcde_1")
    assert ct.count("y", "p", data=folder) == EXPECTED


def test_a_folder_from_save_to_disk(folder):
    from datasets import Dataset, DatasetDict

    dataset = Dataset.from_list(ROWS)
    # The second save leaves the shards of the first behind.
    dataset.save_to_disk("saved", num_shards=3)
    dataset.save_to_disk("saved", num_shards=2)
    assert ct.count("y", "p", data="saved") == EXPECTED
    (folder / "saved" / "data-00001-of-00002.arrow").unlink()
    with pytest.raises(ct.InputError, match="lacks its shard"):
        ct.count("y", "p", data="saved")
    DatasetDict(train=dataset, test=dataset).save_to_disk("splits")
    with pytest.raises(ct.InputError, match="Name the folder of one split"):
        ct.count("y", "p", data="splits")
    assert ct.count("y", "p", data="splits/test") == EXPECTED


def test_the_advice_on_arff_works(cli, folder):
    (folder / "run.arff").write_text(
        "% Comment\n@relation r\n@attribute y {a,b}\n@attribute p {a,b}\n@data\na,a\nb,a\n"
    )
    assert "lines after @data as a .csv file, pass --no-header" in cli(
        "score", "run.arff", "--truth=y", "--pred=p", fails=True
    )
    (folder / "run.csv").write_text((folder / "run.arff").read_text().partition("@data\n")[2])
    assert ct.count(1, 2, data=ct.scan("run.csv", header=False)).accuracy() == 0.5


@pytest.mark.parametrize(("key", "indent"), [("samples", None), ("samples", 2), ("log.all rows", 1)])
def test_records_under_a_key(cli, folder, key, indent):
    rows = [row | {"text": 'a "b",\n\\ \u2028é'} for row in ROWS]
    document = {"run": "x", "samples": rows} if key == "samples" else {"log": {"all rows": rows}}
    (folder / "log.json").write_text(json.dumps(document, indent=indent))
    assert ct.count("y", "p", data=ct.scan("log.json", records=key)) == EXPECTED
    assert f"pass --records {shlex.quote(key)}" in cli("score", "log.json", "--truth=y", "--pred=p", fails=True)
    assert f"pass --records {shlex.quote(key)}" in cli(
        "score", "log.json", "--truth=y", "--pred=p", "--records=run", fails=True
    )


@pytest.mark.slow
def test_records_of_a_document_past_the_limit_on_one_record(folder, monkeypatch):
    (folder / "log.json").write_text(json.dumps({"samples": [row | {"text": "x" * 12_000} for row in ROWS]}))
    assert ct.count("y", "p", data=ct.scan("log.json", records="samples")) == EXPECTED
    with pytest.raises(ct.InputError, match="records="):
        ct.count("y", "p", data="log.json")
    monkeypatch.setattr("crosstally._files.formats.json_lines.DOCUMENT_BYTES", 2**20)
    with pytest.raises(ct.InputError, match="the limit for"):
        ct.count("y", "p", data=ct.scan("log.json", records="samples"))


def test_a_document_that_lacks_the_key_is_not_passed_over(folder):
    write_lines(folder / "logs.jsonl", [{"samples": ROWS}, {"rows": ROWS}])
    with pytest.raises(ct.InputError, match="no list under the key 'samples'"):
        ct.count("y", "p", data=ct.scan("logs.jsonl", records="samples"))


CHOICES = [[-2.0, -1.0], [-1.0, -3.0, -2.0], [-9.0, -8.0], [-4.0, -3.0, -2.0, -1.5]]
TARGETS = [1, 0, 0, 3]


def test_a_score_in_every_item_with_fewer_choices_in_some_rows(cli, folder):
    logs = [
        {"target": str(target), "filtered_resps": [[str(score), "False"] for score in scores]}
        for target, scores in zip(TARGETS, CHOICES, strict=True)
    ]
    (folder / "logs").mkdir()
    write_lines(folder / "logs" / "samples_a.jsonl", logs[:1])
    write_lines(folder / "logs" / "samples_b.jsonl", logs[1:])
    (folder / "logs" / "results_2026-01-02T03-04-05.678901.json").write_text('{"results": {}}')
    cm = ct.count("target", scores="filtered_resps[*][0]", data="logs")
    assert cm == ct.count(TARGETS, [1, 0, 1, 3], num_classes=4)
    command = "score", "logs", "--truth=target", "--scores"
    assert "as in 'filtered_resps[*][0]'" in cli(*command, "filtered_resps", fails=True)
    assert "is 'False', but must be a number" in cli(*command, "filtered_resps[0]", fails=True)
    with pytest.raises(ct.InputError, match="4 scores in a row, but there are 3 classes"):
        ct.count("target", scores="filtered_resps[*][0]", num_classes=3, data="logs")


@pytest.mark.parametrize("stored", [False, True])
def test_every_item_in_a_table_with_types(folder, stored):
    table = pa.table({"y": [*TARGETS, 2], "choices": [*([{"score": s} for s in row] for row in CHOICES), None]})
    pq.write_table(table, "t.parquet", row_group_size=2)
    cm = ct.count("y", scores="choices[*].score", invalid="wrong", top_k=2, data="t.parquet" if stored else table)
    assert (cm.accuracy(), cm.top_k_accuracy(2), cm.unanswered.tolist()) == (3 / 5, 4 / 5, [0, 0, 1, 0])


def test_a_run_whose_every_answer_is_wrong(cli, folder):
    (folder / "run.csv").write_text("y,p\nA,I do not know\nB,Sorry\nA,\n")
    assert (
        json.loads(cli("score", "run.csv", "--truth=y", "--pred=p", "--invalid=wrong", "--labels=A,B", "--json"))[
            "accuracy"
        ]
        == 0
    )


def test_a_shard_of_json_that_omits_a_column_of_nulls(folder):
    write_lines(folder / "part-0.json", [{"y": 1}, {"y": 0}])
    write_lines(folder / "part-1.json", [{"y": 1, "p": 1, "g": "a"}, {"y": 0, "p": 0}])
    groups = ct.count_by("y", "p", by="g", invalid="wrong", data=folder)
    assert (groups.total().accuracy(), groups[None].total) == (0.5, 3)
    with pytest.raises(ct.InputError, match="row 1 of the column 'p' is missing"):
        ct.count("y", "p", data=folder)
    with pytest.raises(ct.InputError, match="no column 'q'"):
        ct.count("y", "q", invalid="wrong", data=folder)


def test_the_vectors_of_spark_ml(folder):
    dense, sparse = {"type": 1, "values": [0.2, 0.7, 0.1]}, {"type": 0, "size": 3, "indices": [2], "values": [1.0]}
    kind = pa.struct(
        {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    )
    table = pa.table({"y": [1, 2, 0, 0], "probability": pa.array([dense, sparse, None, dense], kind)})
    pq.write_table(table, "t.parquet")
    for data in (table, "t.parquet"):
        assert ct.count("y", scores="probability", invalid="wrong", data=data) == ct.count(
            [1, 2, 0, 0], [1, 2, None, 1], invalid="wrong"
        )
        last = ct.count(
            "y", scores="probability[2]", threshold=0.5, positive=2, labels=[1, 2], invalid="drop", data=data
        )
        assert np.array_equal(last.counts, np.eye(2))


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ([f"{hour:02}" for hour in range(60)], 8),
        (["it's", "a/b c", "100%", None], "a/b c"),
        ([3, -1, 7, None], "-1"),
        ([False, True], True),
        ([datetime.date(2026, 3, day) for day in (1, 2, 3)], "2026-03-02"),
    ],
)
def test_a_filter_on_a_delta_partition_reads_only_that(folder, values, wanted):
    from deltalake import DeltaTable, write_deltalake

    rows = range(len(values))
    write_deltalake("lake", pa.table({"y": rows, "p": rows, 'The "Day"': values}), partition_by=['The "Day"'])
    own = 8 if wanted == 8 else 1
    for path in map(Path, DeltaTable("lake").file_uris()):
        (row,) = pq.ParquetFile(path).read()["y"].to_pylist()
        if row != own and values[row] is not None:
            path.write_bytes(b"This partition must not be read.")
    assert ct.count("y", "p", where={'the "day"': wanted}, data="lake") == ct.count([own], [own])


def test_the_live_rows_of_a_delta_table(cli, folder):
    from deltalake import DeltaTable, write_deltalake

    write_deltalake("lake", pa.table({"y": [0, 1, 1], "p": [1, 0, 0], "day": ["a", "a", "b"]}), partition_by=["day"])
    write_deltalake("lake", pa.table({"y": [0, 1, 1], "p": [0, 1, 0], "day": ["a", "a", "b"]}), mode="overwrite")
    DeltaTable("lake").delete("day = 'b'")
    for data in ("lake", DeltaTable("lake")):
        assert ct.count_by("y", "p", by="day", data=data).keys() == {"a"}
        assert ct.count("y", "p", data=data) == ct.count([0, 1], [0, 1])
    assert (
        json.loads(cli("score", "lake", "--truth=y", "--pred=p", "--where=day=a", "--labels=0,1", "--json"))["total"]
        == 2
    )
    with pytest.raises(ct.InputError, match=r"deltalake\.DeltaTable"):
        ct.count("y", "p", data="lake/day=a")


@pytest.mark.slow
def test_the_advice_on_iceberg_works(folder):
    import pyiceberg.table
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("test", uri=f"sqlite:///{folder}/catalog.db", warehouse=folder.as_uri())
    catalog.create_namespace("db")
    table = catalog.create_table("db.runs", pa.Table.from_pylist(ROWS).schema)
    table.append(pa.Table.from_pylist(ROWS[:5]))
    table.overwrite(pa.Table.from_pylist(ROWS))
    catalog.engine.dispose()
    with pytest.raises(ct.InputError, match="Iceberg") as refusal:
        ct.count("y", "p", data=folder / "db" / "runs")
    call = re.search(r"data=(pyiceberg.*?reader\(\))", str(refusal.value))[1]
    assert ct.count("y", "p", data=eval(call, {"pyiceberg": pyiceberg})) == EXPECTED
