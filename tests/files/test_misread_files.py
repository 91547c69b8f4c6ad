"""Files that would give a confident wrong score are counted as they were meant, or refused."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import crosstally as ct
from crosstally._cli import main

pytestmark = pytest.mark.usefixtures("folder")
RIGHT, WRONG = "y,p\n0,0\n1,1\n", "y,p\n0,1\n1,0\n"


def write(name, content=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def parquet(name, options=None, **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), name, **options or {})


def count(data, **options):
    return ct.count("y", "p", data=data, **options)


def test_rows_that_spell_a_numbered_header_are_rows():
    write("a.csv", "0,1\n0,0.1\n0,0.7\n1,0.8\n1,0.3\n0,0.2\n1,0.9\n")
    write("gold.csv", "0\n0\n0\n1\n1\n0\n1\n")
    for data in ("a.csv", ct.scan("a.csv", truth_from="gold.csv", by_position=True)):
        sweep = ct.sweep("0", "1", data=data)
        assert (sweep.total, sweep.roc_auc()) == (6, pytest.approx(8 / 9))
        assert ct.count("0", scores="1", threshold=0.5, data=data).counts.tolist() == [[2, 1], [1, 2]]
    write("b.csv", "0,1\n0,1\n0,1\n")
    assert ct.count("0", "1", data="b.csv").total == 2


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("a,s\na,0.3\na,0.9\n", {"scores": "s", "threshold": 0.5, "labels": ["a", "b"], "positive": "b"}, 2),
        ("id,a,b\n1,a,b\n2,c,c\n", {"y_pred": "b"}, 2),
        ("a,b\na,b\nb,b\na,a\n", {"y_pred": "b"}, 3),
        ("a,b\na,b\nc,c\n", {"y_pred": "b", "labels": ["a", "b", "c"]}, 2),
    ],
)
def test_a_line_that_can_be_data_is_no_repeated_header(text, options, rows):
    write("a.csv", text)
    assert ct.count("a", data="a.csv", **options).total == rows


@pytest.mark.parametrize("header", ["id,0,1", ",0,1", '"id","0","1"'])
def test_a_whole_header_that_cannot_be_data_is_a_repeat(header):
    write("a.csv", f"{header}\n5,0,1\n6,1,1\n{header}\n7,0,1\n")
    with pytest.warns(UserWarning, match=r"repeats its header. Those lines \(1\)"):
        assert ct.count("0", "1", data="a.csv").counts.tolist() == [[0, 2], [0, 1]]


def test_a_repeated_header_is_skipped_where_only_ids_and_scores_are_read():
    write("run.csv", "id,s\n1,0.9\nid,s\n2,0.1\n")
    write("gold.csv", "id,y\n2,0\n1,1\n")
    with pytest.warns(UserWarning, match="repeats its header"):
        assert ct.sweep("y", "s", data=ct.scan("run.csv", truth_from="gold.csv", on="id")).roc_auc() == 1


def test_a_header_that_comes_again_in_another_order_is_refused():
    write("a.csv", "y,p\n0,1\np,y\n0,1\n")
    with pytest.raises(ct.InputError, match="columns in another order"):
        count("a.csv")


def test_one_column_or_file_in_two_roles_is_refused(cli, capsys):
    write("a.csv", RIGHT)
    write("b.csv", WRONG)
    np.save("c.npy", [0, 1])
    np.save("d.npy", [0, 1])
    Path("link.npy").symlink_to("c.npy")
    refused = {
        "compare a.csv b.csv --truth y --pred p --pred p": "two models",
        "compare --truth d.npy --pred c.npy --pred link.npy": "two models",
        "score --truth c.npy --pred ./c.npy": "the truth and",
        "score a.csv --truth y --pred y --truth-from ./a.csv --by-position": "the truth and",
        "score a.csv --truth y --scores p,p": "two classes",
        "sweep a.csv --truth y --score y": "the truth and",
    }
    for command, role in refused.items():
        assert role in cli(*command.split(), fails=True)
    assert "100.00%" in cli("score", "--truth", "c.npy", "--pred", "d.npy")
    assert main(["score", "a.csv", "--truth", "y", "--pred", "y", "--pred", "p"]) == 2
    assert "--pred was given more than once" in capsys.readouterr().err


def test_codes_that_spell_one_number_count_once_they_are_listed(cli):
    write("a.csv", "y,p\n1.1,1.10\n1.10,1.10\n")
    assert count("a.csv", labels=["1.1", "1.10"]).accuracy() == 0.5
    assert count("a.csv", labels=[1.1]).accuracy() == 1
    assert count("a.csv", labels=["1.1"], invalid="drop").dropped == 1
    assert "50.00%" in cli("score", "a.csv", "--truth", "y", "--pred", "p", "--labels", "1.1,1.10")


def test_spellings_that_programs_write_for_one_class_still_count():
    write("a.csv", "y,p\n1,True\n1.0,1\n0,0.00\n")
    assert count("a.csv").accuracy() == 1


def test_words_in_two_letter_cases_can_be_merged(cli):
    write("a.csv", "y,p\nyes,Yes\nno,no\n")
    command = ("score", "a.csv", "--truth", "y", "--pred", "p")
    assert "differ only in letter case" in cli(*command, fails=True)
    assert "100.00%" in cli(*command, "--map", "Yes=yes")
    assert "--map names 'Yse'" in cli(*command, "--map", "Yse=yes", fails=True)


@pytest.mark.parametrize(
    "text",
    [
        "t;p;s;n\na;a;0,35;1.542\nb;a;0,34;900\n",
        "t;p;n\na;a;1.542\nb;a;900\n",
        "t\tp\ts\tn\na\ta\t0,3\t1.542\nb\ta\t1\t900\n",
    ],
)
def test_a_point_that_may_group_thousands_is_refused(cli, text):
    write("a.csv", text)
    command = ("score", "a.csv", "--truth", "t", "--pred", "p", "--weight", "n", "--json")
    assert "is '1.542', in which a comma or a point may mark" in cli(*command, fails=True)
    assert json.loads(cli(*command, "--decimal", ","))["total"] == 2442
    assert json.loads(cli(*command, "--decimal", "."))["total"] == 901.542


@pytest.mark.parametrize("text", ["y,p,n\n1,1,1.542\n0,1,900\n", "y;p;s;n\n1;1;0.35;1.542\n0;1;1;900\n"])
def test_a_point_that_plainly_marks_decimals_still_does(text):
    write("a.csv", text)
    assert count("a.csv", sample_weight="n").total == 901.542


def test_a_named_decimal_mark_removes_only_marks_of_thousands():
    write("a.csv", 'y,p,n\n1,1,"1,234,567.5"\n0,1,"1,542"\n')
    assert count(ct.scan("a.csv", decimal="."), sample_weight="n").total == 1_236_109.5


def test_numbered_parts_pair_in_their_numeric_order():
    for number in range(12):
        parquet(f"run/part.{number}.parquet", p=[number] * 2)
    parquet("gold.parquet", y=np.arange(12).repeat(2))
    from_a_shell = sorted(map(str, Path("run").iterdir()))
    for run in ("run", "run/*.parquet", from_a_shell):
        assert count(ct.scan(run, truth_from="gold.parquet", by_position=True)).accuracy() == 1
    backwards = [f"run/part.{number}.parquet" for number in reversed(range(12))]
    assert count(ct.scan(backwards, truth_from="gold.parquet", by_position=True)).accuracy() == 0


def test_a_number_in_a_filter_matches_it_with_leading_zeros(cli):
    for hour in range(24):
        write(f"day/hour={hour:02}/a.csv", RIGHT)
    write("all.csv", "hour,y,p\n" + "".join(f"{hour:02},1,1\n{hour:02},0,0\n" for hour in range(24)))
    for source in ("day", "all.csv"):
        for hours in ([8, 9, 10, 11], ["0", "09", "10", 11]):
            assert count(source, where={"hour": hours}).total == 8
        flags = ("--where", "hour=8", "--where", "hour=10")
        assert '"total": 4' in cli("score", source, "--truth", "y", "--pred", "p", "--json", *flags)


def test_a_filter_tells_codes_apart_where_a_column_has_both():
    frame = pd.DataFrame({"zip": ["7", "007", "007"], "y": 1, "p": 1})
    frame.to_csv("a.csv")
    for source in ("a.csv", frame):
        assert [count(source, where={"zip": code}).total for code in (7, "7", "007")] == [1, 1, 2]
    with pytest.raises(ct.InputError, match="several spellings"):
        count(pa.table(frame).to_reader(), where={"zip": 7})


def test_a_filter_follows_a_column_and_not_the_folder_of_its_name():
    parquet("d/split=train/a.parquet", y=[1, 1], p=[1, 0], split=["test", "train"])
    parquet("d/split=test/a.parquet", y=[0, 0], p=[0, 1], split=["test", "train"])
    assert count("d", where={"split": "test"}).counts.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("marker", "content", "message"),
    [
        ("t/_delta_log/0.json", "{}", "Delta table"),
        ("t/.hoodie/hoodie.properties", "", "Hudi table"),
        ("t/metadata/00001-a.metadata.json", "{}", "Iceberg table"),
        ("t/data/_spark_metadata/0", "v1", "Spark stream"),
        ("t/data/day=1/_started_1", "", "unfinished write"),
        ("t/data/day=1/_committed_2", '{"added": ["new.parquet"], "removed": ["old.parquet"]}', "has replaced"),
    ],
)
def test_folders_with_dead_rows_are_refused(marker, content, message):
    files = ["t/data/day=1/new.parquet", "t/data/day=1/old.parquet"]
    parquet(files[0], y=[1], p=[1])
    parquet(files[1], y=[1], p=[0])
    write(marker, content)
    Path("link").symlink_to("t/data/day=1")
    for source in ("t", "t/data", "t/data/day=1", "t/data/*/*.parquet", "link", files):
        with pytest.raises(ct.InputError, match=message):
            count(source)
    assert count(files[0]).accuracy() == count(pyarrow.dataset.dataset(files[:1])).accuracy() == 1


def test_a_write_that_was_committed_is_counted():
    parquet("t/new.parquet", y=[1], p=[1])
    write("t/_started_1")
    write("t/_committed_1", '{"added": ["new.parquet"], "removed": ["gone.parquet"]}')
    assert count("t").total == 1


def test_a_hugging_face_cache_is_not_counted_beside_its_rows():
    Path("d").mkdir()
    for name in ("data-0.arrow", "cache-1f.arrow"):
        pyarrow.feather.write_feather(pa.table({"y": [1], "p": [1]}), f"d/{name}")
    for source in ("d", "d/*.arrow"):
        with pytest.raises(ct.InputError, match="same rows again"):
            count(source)
    assert count("d/data-*.arrow").total == 1


def as_feather():
    sink = pa.BufferOutputStream()
    pyarrow.feather.write_feather(pa.table({"y": [0], "p": [1]}), sink)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("part-2.txt", WRONG, "seems to be a shard"),
        ("more.txt", WRONG, "seems to be a shard"),
        ("more", WRONG, "seems to be a shard"),
        ("_more.csv", WRONG, "seems to be a shard"),
        ("_b/x.csv", WRONG, "seems to be a shard"),
        ("more.csv.snappy", b"\x28\xb5\x2f\xfd", "seems to be a shard"),
        ("more.feather", as_feather(), "seems to be a shard"),
        ("part-2.csv", "", "zero bytes"),
        ("part-1.csv.gz", gzip.compress(RIGHT.encode()), "same rows, in two formats"),
        ("part-1.jsonl", '{"y": 1, "p": 1}', "same rows, in two formats"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_folder_is_refused_if_a_shard_would_be_left_out_or_doubled(name, content, message):
    write("r/part-0.csv", RIGHT)
    write("r/part-1.csv", RIGHT)
    write(f"r/{name}", content)
    with pytest.raises(ct.InputError, match=message):
        count("r")
    assert count("r/part-[01].csv").total == 4


def test_a_glob_does_not_pass_over_a_folder_for_its_underscore():
    write("r/a/x.csv", RIGHT)
    write("r/_b/x.csv", WRONG)
    write("r/_temporary/x.csv", WRONG)
    with pytest.raises(ct.InputError, match=r"'r/_b/x\.csv' seems to be a shard"):
        count("r/*/x.csv")
    assert count(["r/[!_]*/x.csv", "r/_b"]).accuracy() == 0.5


def test_what_lies_beside_shards_is_no_shard():
    write("r/part-0.csv", RIGHT)
    write("r/part-1.csv")
    for name in ("README.txt", "notes.md", "part-3.png", "part-0.csv.md5", "_SUCCESS", ".ipynb_checkpoints/part-0.csv"):
        write(f"r/{name}", WRONG)
    write("r/settings.txt", "rate = 0.1\n")
    with pytest.warns(UserWarning, match=r"lack the columns: 'r/settings\.txt'|is empty"):
        assert count("r").accuracy() == 1


def joined(run, **options):
    return ct.scan(run, truth_from="gold.parquet", on="id", **options)


def test_a_join_compares_the_checksums_of_pages():
    rows = np.arange(2000)
    plain = {"write_page_checksum": True, "compression": None, "use_dictionary": False}
    parquet("gold.parquet", id=rows, y=rows % 2)
    parquet("run.parquet", plain, p=rows % 2, id=rows)
    assert count(joined("run.parquet")).accuracy() == 1
    damaged = bytearray(Path("run.parquet").read_bytes())
    damaged[800:1600] = bytes(800)
    write("run.parquet", bytes(damaged))
    with pytest.raises(ct.InputError, match="checksum"):
        count(joined("run.parquet"))


def test_a_join_refuses_shards_of_text_and_of_numbers():
    parquet("gold.parquet", id=[1, 2], y=["1", "1"])
    parquet("run/a.parquet", id=[1], p=["1"])
    parquet("run/b.parquet", id=[2], p=[1.0])
    with pytest.raises(ct.InputError, match=r"'p' is text in 'run/a\.parquet' and numbers in 'run/b\.parquet'"):
        count(joined("run"))


def test_a_join_matches_shards_of_different_numbers_by_value():
    parquet("gold.parquet", id=[1, 2, 3], y=[2**24 + 1, 1, 1])
    parquet("run/a.parquet", id=[1], p=[2**24 + 1])
    parquet("run/b.parquet", id=[2], p=np.float32([1]))
    parquet("run/c.parquet", id=[3], p=[True])
    assert count(joined("run")).accuracy() == 1


@pytest.mark.parametrize("pairing", [{"on": "id"}, {"by_position": True}])
@pytest.mark.parametrize("formats", [["f4", "f8", "f2", "f4"], ["f2"] * 4])
def test_scores_keep_their_format_in_a_join(pairing, formats):
    parquet("gold.parquet", id=[0, 1, 2, 3], y=[1, 1, 1, 1])
    for number, dtype in enumerate(formats):
        parquet(f"run/{number}.parquet", id=[number], s=np.array([0.9], dtype))
    data = ct.scan("run", truth_from="gold.parquet", **pairing)
    assert ct.count("y", scores="s", threshold=0.9, data=data).tp(label=1) == 4


@pytest.mark.parametrize("damage", ["zeros", "cut at a batch", "zeros within", "twice"])
def test_an_arrow_stream_that_is_not_whole_is_refused(damage):
    batch, sink, ends = pa.record_batch({"y": [1] * 50, "p": [1] * 50}), pa.BufferOutputStream(), []
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        for _ in range(3):
            writer.write(batch)
            ends.append(sink.tell())
    whole = sink.getvalue().to_pybytes()
    write("a.arrow", whole)
    assert count("a.arrow").total == 150
    start, zeros = whole[: ends[0]], bytes(len(whole) - ends[0])
    contents = {"zeros": start + zeros, "cut at a batch": start, "zeros within": start + zeros + whole[-8:]}
    write("a.arrow", contents.get(damage, whole * 2))
    with pytest.raises(ct.InputError, match="truncated"):
        count("a.arrow")


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Berlin"])
@pytest.mark.parametrize(("fraction", "text"), [(0, "09:00:00"), (250_000, "09:00:00.25")])
def test_one_time_is_one_slice_however_it_is_stored(zone, fraction, text):
    at = [datetime(2026, 1, 31, 9, 0, 0, fraction, UTC)]
    parquet("d/a.parquet", y=[1], p=[1], at=pa.array(at, pa.timestamp("us", zone)))
    int96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    parquet("d/b.parquet", int96, y=[1], p=[1], at=pa.array(at, pa.timestamp("ns")))
    parquet("d/c.parquet", y=[1], p=[1], at=pa.array(at, pa.timestamp("ms")))
    assert {key: cm.total for key, cm in ct.count_by("y", "p", by="at", data="d").items()} == {f"2026-01-31 {text}": 3}


def test_json_tells_an_infinite_log_loss_from_none(cli):
    write("a.csv", "y,p,logit\n0,1,5\n1,0.5,-1\n")
    losses = [
        json.loads(cli("sweep", "a.csv", "--truth", "y", "--score", s, "--json"))["log_loss"] for s in ("p", "logit")
    ]
    assert losses == ["Infinity", None]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no rows in 'a.csv'"),
        ("a.csv", "y,s\n", "no rows in 'a.csv'"),
        ("a.orc", b"ORC\x11\0\0\n", "corrupt or not ORC"),
        ("000000_0", b"ORC\x11\0\0\n", "corrupt or not ORC"),
        ("a.csv.lz4", b"\0\0\1\0", "is compressed, but not"),
    ],
)
def test_an_error_names_the_true_cause(cli, name, content, message):
    write(name, content)
    assert message in cli("sweep", name, "--truth", "y", "--score", "s", "--positive", "a", fails=True)


def test_a_command_refuses_to_report_on_no_rows(cli):
    write("a.csv", "y,p\nA,0\n")
    flags = ("--truth", "y", "--pred", "p", "--labels", "A", "--invalid", "drop")
    assert "All 1 rows were dropped" in cli("score", "a.csv", *flags, fails=True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_sigterm_leaves_no_temporary_copy(folder):
    """The truth is a pipe that is never closed, so the join is under way when the signal comes."""
    os.mkfifo("gold.csv")
    (scratch := folder / "tmp").mkdir()
    command = ["score", "-", "--truth", "y", "--pred", "p", "--truth-from", "gold.csv", "--on", "id"]
    with subprocess.Popen(
        [sys.executable, "-m", "crosstally", *command], stdin=subprocess.PIPE, env=os.environ | {"TMPDIR": str(scratch)}
    ) as process:
        process.stdin.write(b"id,p\n1,1\n")
        process.stdin.close()
        while len(list(scratch.glob("*/*"))) < 2 and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
    assert (process.returncode, list(scratch.iterdir())) == (-signal.SIGTERM, [])


@pytest.mark.filterwarnings("ignore:.*repeats its header")
@pytest.mark.parametrize(
    ("text", "names"),
    [("0,1\ncat,cat\n0,1\ndog,cat\ndog,dog\n", "01"), ("y,p\ncat,cat\nY,P\ndog,cat\ndog,dog\n", "yp")],
)
def test_a_header_of_numbers_or_in_another_letter_case_is_a_repeat_among_words(text, names):
    write("a.csv", text)
    assert ct.count(*names, data="a.csv").counts.tolist() == [[1, 0], [1, 1]]


def test_a_header_that_comes_again_with_another_last_name_is_refused():
    write("a.csv", "y,p,first\n0,0,1\ny,p,second\n1,0,1\n")
    with pytest.raises(ct.InputError, match="repeats its header with other names"):
        count("a.csv")


def test_the_cells_of_a_csv_file_of_one_column_lose_their_quotes():
    write("y.csv", '"label"\n"a"\n"b ""c"""\n"a"\n')
    write("p.csv", 'pred\na\nb "c"\n""\n')
    cm = ct.count_files(truth="y.csv", pred="p.csv", header=True, invalid="wrong")
    assert (cm.labels, cm.tp().tolist(), cm.unanswered.tolist()) == (("a", 'b "c"'), [1, 1], [1, 0])


def test_an_empty_label_file_beside_one_with_a_header_is_refused():
    write("y.txt", "label\n0\n1\n")
    write("p.txt")
    with pytest.raises(ct.InputError, match="differ in length"):
        ct.count_files(truth="y.txt", pred="p.txt")


def test_a_copy_whose_name_has_a_codec_is_still_a_copy():
    write("r/a.csv", RIGHT)
    parquet("r/a.snappy.parquet", y=[0, 1], p=[0, 1])
    with pytest.raises(ct.InputError, match="in two formats"):
        count("r")


def test_quoted_decimal_commas_make_a_point_ambiguous():
    write("a.csv", 'y,p,score,n\na,a,"0,35",1.542\nb,a,"0,34",900\n')
    with pytest.raises(ct.InputError, match="decimals or thousands"):
        count("a.csv", sample_weight="n")
