"""``data=``: every kind of table gives what its columns give as arrays."""

import gzip
import json
import os
import pickle
import threading
import uuid
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import crosstally as ct
from tests.optional import dd, pl

pytestmark = pytest.mark.usefixtures("folder")
RANDOM = np.random.default_rng(0)
CLASSES = ["cat", "dog", "emu"]
FRAME = pd.DataFrame(
    {
        "y": RANDOM.choice(CLASSES, 90),
        "p": RANDOM.choice(CLASSES, 90),
        "q": RANDOM.choice([*CLASSES, "no idea"], 90),
        "w": RANDOM.integers(1, 4, 90),
        "split": RANDOM.choice(["test", "train"], 90),
        "fold": RANDOM.integers(3, size=90),
        "keep": RANDOM.random(90) < 0.7,
        "late": ["no"] * 80 + ["yes"] * 10,
        **dict(zip(CLASSES, RANDOM.integers(99, size=(3, 90)) / 128, strict=True)),
    }
)


def written(name, write):
    return lambda: (write(name), name)[1]


SOURCES = {
    "pandas": lambda: FRAME,
    "dict": lambda: {name: FRAME[name].to_numpy() for name in FRAME},
    "polars": lambda: pl.from_pandas(FRAME),
    "lazy polars": lambda: pl.from_pandas(FRAME).lazy(),
    "arrow": lambda: pa.table(FRAME),
    "reader": lambda: pa.table(FRAME).to_reader(7),
    "dataset": lambda: ds.dataset(pa.table(FRAME)),
    "duckdb": lambda: duckdb.connect().from_df(FRAME),
    "parquet": written("t.parquet", lambda name: FRAME.to_parquet(name, row_group_size=40)),
    "csv": written("t.csv", FRAME.to_csv),
    "decimal commas": written("t.csv", lambda name: FRAME.to_csv(name, sep=";", decimal=",")),
    "json": written("t.jsonl", lambda name: FRAME.to_json(name, orient="records", lines=True)),
    "feather": written("t.feather", FRAME.to_feather),
    "xlsx": written("t.xlsx", lambda name: FRAME.to_excel(name, startrow=2)),
    "npz": written("t.npz", lambda name: np.savez_compressed(name, **{c: np.array(FRAME[c].tolist()) for c in FRAME})),
}


@pytest.mark.wide(quick=7)
@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_a_table_gives_what_its_columns_give(source, monkeypatch):
    monkeypatch.setattr("crosstally._files.formats.arrow_tables.BATCH_ROWS", 32)
    f, test = FRAME, FRAME.split.eq("test") & FRAME.fold.isin([0, 2])
    assert ct.count("y", "p", sample_weight="w", where="keep", data=source()) == ct.count(
        f.y, f.p, sample_weight=f.w, where=f.keep
    )
    assert ct.count("y", "p", data=ct.scan(source(), where={"split": "test", "fold": ["0", 2]})) == ct.count(
        f.y, f.p, where=test
    )
    assert ct.count_by("y", "p", by=["split", "fold"], data=source()) == ct.count_by(f.y, f.p, by=f[["split", "fold"]])
    assert ct.compare("y", "p", "q", labels=CLASSES, invalid="wrong", data=source()) == ct.compare(
        f.y, f.p, f.q, labels=CLASSES, invalid="wrong"
    )
    by_scores = ct.count(f.y, scores=f[CLASSES], labels=CLASSES, top_k=2)
    assert ct.count("y", scores=CLASSES, top_k=2, data=source()) == by_scores
    assert ct.count("y", scores=CLASSES[::-1], labels=CLASSES, top_k=2, data=source()) == by_scores
    # The first rows have only the positive class, so a stream is needed twice.
    assert ct.count("late", scores="cat", threshold=0.3, positive="no", data=source()) == ct.count(
        f.late, scores=f.cat, threshold=0.3, positive="no"
    )
    assert ct.sweep("late", "cat", positive="no", sample_weight="w", data=source()) == ct.sweep(
        f.late, f.cat, positive="no", sample_weight=f.w
    )
    assert ct.sweep("y", CLASSES, data=source()) == ct.sweep(f.y, f[CLASSES], labels=CLASSES)
    with pytest.raises(ct.InputError, match=r"'nothing'\. Its columns are"):
        ct.count("y", "nothing", data=source())
    with pytest.raises(ct.InputError) as caught:
        ct.count("late", "p", labels=["no", *CLASSES], data=source())
    assert (caught.value.argument, caught.value.row, caught.value.value) == ("late", 80, "yes")


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_one_column_under_two_spellings_is_refused(source):
    with pytest.raises(ct.InputError, match=r"One column \('y' and 'Y'\) is named as the truth and"):
        ct.count("y", "Y", data=source())
    with pytest.raises(ct.InputError, match=r"One column \('fold'\) is named as the truth and"):
        ct.sweep("fold", "fold", data=source())
    with pytest.raises(ct.InputError, match=r"One column \('p' and 'P'\) is named as two models"):
        ct.leaderboard("y", ["p", "q", "P"], data=source())
    assert ct.compare("keep", "cat", "cat", threshold=[0.2, 0.6], data=source()).only_a > 0


def test_only_the_truth_itself_is_refused(cli):
    Path("two.csv").write_text("y,Y,p\n1,1,1\n0,1,0\n")
    Path("bare.csv").write_text("1,1,1\n0,1,0\n")
    assert "50.00%" in cli("score", "two.csv", "--truth", "y", "--pred", "Y")
    assert "100.00%" in cli("score", "two.csv", "--truth", "y", "--pred", "p")
    assert "50.00%" in cli("score", "bare.csv", "--no-header", "--truth", "2", "--pred", "-1")
    assert "One column ('3')" in cli("score", "bare.csv", "--no-header", "--truth", "3", "--pred", "-1", fails=True)
    assert "'p' and 'P'" in cli("score", "two.csv", "--truth", "p", "--pred", "P", "--by", "Y", fails=True)
    for models in (["Y", "P"], ["y", "Y", "P"]):
        flags = [word for model in models for word in ("--pred", model)]
        assert "'p' and 'P'" in cli("compare", "two.csv", "--truth", "p", *flags, fails=True)


def test_a_dask_frame_and_one_whose_partitions_are_fused():
    assert ct.count("y", scores=CLASSES, labels=CLASSES, data=dd.from_pandas(FRAME, 3)) == ct.count(
        FRAME.y, scores=FRAME[CLASSES], labels=CLASSES
    )
    dd.from_pandas(FRAME, 9).to_parquet("wide")
    assert ct.count(dd.read_parquet("wide").fold, FRAME.fold.to_numpy()).accuracy() == 1


def test_dask_frames_that_were_merged_apart_are_refused():
    keys, rows = (
        dd.from_pandas(pd.DataFrame({"id": ids, "y": ids % 2}), 3) for ids in (np.arange(30), np.arange(30)[::-1])
    )
    one, other = keys.merge(rows, on="id", broadcast=False), rows.merge(keys, on="id", broadcast=False)
    assert ct.count(one.y_x, one.y_y).accuracy() == 1
    with pytest.raises(ct.InputError, match="no fixed order"):
        ct.count(one.y_x, other.y_y)


NESTED = {
    "doc": [{"answer": answer, "a.b": 1} for answer in "ABB"],
    "resps": [[["A", "x"], ["B"]], [["A"]], []],
    "tags": [["O", "B"], [], ["O"]],
    "guess": [["O", "O"], [], ["O"]],
    "ps": [[0.9, 0.1], [0.8, 0.2], None],
    "y": [0, 1, 1],
    "Y": [1, 1, 0],
    "note": ["\ud83d", "", "\\ud83d"],
}
RECORDS = [{name: values[row] for name, values in NESTED.items()} for row in range(3)]


def test_a_file_may_begin_with_rows_that_have_no_scores():
    kinds = pa.schema({"y": pa.int8(), "ps": pa.list_(pa.float32())})
    pq.write_table(pa.table({"y": [1], "ps": [None]}, kinds), "a.parquet")
    pq.write_table(pa.table({"y": [2], "ps": [[0, 0, 1]]}, kinds), "b.parquet")
    assert ct.count("y", scores="ps", invalid="wrong", data="*.parquet").unanswered.tolist() == [0, 1, 0]
    with pytest.raises(ct.InputError, match="holds no scores"):
        ct.count("y", scores="ps", invalid="wrong", data="a.parquet")


@pytest.fixture(params=["jsonl", "parquet", "frame", "stream"])
def nested(request):
    Path("log.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    table = pa.Table.from_pylist([record | {"note": ""} for record in RECORDS])
    pq.write_table(table, "log.parquet")
    return {"frame": table.to_pandas, "stream": table.to_reader}.get(request.param, lambda: f"log.{request.param}")


def test_nested_fields_and_lists(nested):
    assert ct.count("doc.answer", "resps[0][0]", invalid="wrong", data=nested()) == ct.count(
        list("ABB"), ["A", "A", None], invalid="wrong"
    )
    assert ct.count("doc.answer", "resps[-1][0]", invalid="drop", data=nested()).counts.tolist() == [[0, 1], [1, 0]]
    assert ct.count_by("tags", "guess", by="y", data=nested()) == ct.count_by(list("OBO"), list("OOO"), by=[0, 0, 1])
    assert ct.count("y", scores="ps", invalid="wrong", data=nested()) == ct.count(
        [0, 1, 1], [0, 0, None], invalid="wrong"
    )
    assert ct.sweep("y", "ps", invalid="drop", data=nested()).roc_auc().tolist() == [1, 1]
    assert ct.sweep("y", "ps[1]", invalid="drop", data=nested()).roc_auc() == 1
    assert ct.count("y", "Y", data=nested()).counts.tolist() == [[0, 1], [1, 1]]
    with pytest.raises(ct.InputError, match=r"no column 'doc\.answr'.*'doc\.answer'"):
        ct.count("doc.answr", "y", data=nested())


def test_a_nested_column_gives_an_error_that_shows_its_fields(cli):
    Path("log.jsonl").write_text('{"doc": {"answer": "A"}, "resps": ["A"], "doc.answer": "B"}')
    assert "'doc.answer', 'resps[0]'" in cli("score", "log.jsonl", "--truth", "doc", "--pred", "resps", fails=True)
    assert "'resps[0]'" in cli("score", "log.jsonl", "--truth", "doc.answer", "--pred", "resps", fails=True)
    assert ct.count("doc.answer", "resps[0]", labels=["A", "B"], data="log.jsonl").accuracy() == 0


def scored(cli, *flags, **expected):
    found = json.loads(cli("score", *flags, "--json"))
    return {name: found[name] for name in expected} == expected


def test_files_as_people_save_them(cli):
    Path("conll.txt").write_text('cat NN I-NP B-NP\n" " O O\n\ndog NN  B-NP B-NP\n')
    assert scored(cli, "conll.txt", "--sep", " ", "--no-header", "--truth", 3, "--pred", -1, total=3, accuracy=2 / 3)
    assert "--no-header" in cli("score", "conll.txt", "--truth", 3, "--pred", 4, fails=True)
    for text in ("y,p,\n1,1\n0,1\n", '"y","p"\n"1",1,1\n"2",0,1\n'):
        Path("t.csv").write_text(text)
        assert scored(cli, "t.csv", "--truth", "y", "--pred", "p", total=2, accuracy=0.5)
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        for name, text in (("t.csv", "y,p\né,é\n"), ("t.jsonl", '{"y": "é", "p": "é"}')):
            Path(name).write_text(text, encoding)
            assert "--encoding" in cli("score", name, "--truth", "y", "--pred", "p", fails=True)
            assert scored(cli, name, "--truth", "y", "--pred", "p", "--encoding", encoding, labels=["é"])
    plain = gzip.compress(b"y,p\n1,1\n")
    Path("t.csv.gz").write_bytes(plain[:3] + b"\x11" + plain[4:10] + b"a comment\0" + plain[10:])
    assert scored(cli, "t.csv.gz", "--truth", "y", "--pred", "p", total=1)


def test_a_comma_that_may_group_thousands_is_refused(cli):
    Path("t.csv").write_text("y;p;w;v\n1;1;1,000;1,000\n0;1;2;0,5\n")
    assert "decimals or thousands" in cli("score", "t.csv", "--truth", "y", "--pred", "p", "--weight", "w", fails=True)
    assert scored(cli, "t.csv", "--truth", "y", "--pred", "p", "--weight", "v", total=1.5)


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_text_without_a_dictionary(encoding):
    pq.write_table(pa.table(FRAME[["y", "p"]]), "t.parquet", use_dictionary=False, column_encoding=encoding)
    assert ct.count("y", "p", data="t.parquet") == ct.count(FRAME.y, FRAME.p)


def test_unusual_types_in_parquet():
    flags = pa.array([1, 0], pa.int8()).view(pa.bool8())
    pq.write_table(
        pa.table({"y": flags, "p": [True, True], "id": pa.array([uuid.UUID(int=1).bytes] * 2, pa.uuid())}), "t.parquet"
    )
    assert ct.count_by("y", "p", by="id", data="t.parquet")[str(uuid.UUID(int=1))].accuracy() == 0.5


def test_arrays_of_scores(cli):
    truth, scores = np.arange(3), np.eye(3)[[0, 1, 1]]
    np.savez("both.npz", y=truth, s=np.asfortranarray(scores))
    np.save("s.npy", scores)
    np.save("y.npy", truth)
    Path("y.txt").write_text("0\n1\n2\n")
    for flags in (
        ("both.npz", "--truth", "y", "--scores", "s"),
        *(("--truth", y, "--scores", "s.npy") for y in ("y.npy", "y.txt")),
    ):
        assert scored(cli, *flags, "--top-k", 3, accuracy=2 / 3, top_3_accuracy=1)
        assert json.loads(cli("sweep", *flags, "--json"))["classes"]["roc_auc"] == [1, 0.75, 0.5]


def test_formats_that_are_not_read_are_named(cli):
    Path("t.pkl").write_bytes(pickle.dumps(FRAME))
    np.savez("t.npz", y=np.array([{}], object), p=[1])
    for name in ("t.pt", "t.zip"):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("t.csv", "y,p\n1,1\n")
    Path("t.jsonl").write_text(json.dumps({"y": 1, "p": 1, "text": "x" * 2**26}))
    for name, words in (
        ("pkl", "a pickle"),
        ("npz", "pickled"),
        ("pt", "torch file"),
        ("zip", "Unzip"),
        ("jsonl", "16 MB, the limit"),
    ):
        assert words in cli("score", f"t.{name}", "--truth", "y", "--pred", "p", fails=True)
    for name in ("cut.xlsx", "cut.npz", "cut.feather"):
        Path(name).write_bytes(b"PK\x03\x04 and no more")
        assert f"'{name}' is truncated" in cli("score", name, "--truth", "y", "--pred", "p", fails=True)


def test_files_that_used_to_be_misread(cli):
    for name, text in {
        "y.txt": "label\n1\n0\n",
        "p.txt": "0\n1\n1\n",
        "gold.csv": "id,label\n1,a\n2,b\n",
        "run.csv": "id,label\n2,b\n1,a\n",
        "t.csv": "y,p\n1,1\n0,1\n",
    }.items():
        Path(name).write_text(text)
    assert "headers" in cli("score", "--truth", "y.txt", "--pred", "p.txt", fails=True)
    assert "--truth-from" in cli("score", "--truth", "gold.csv", "--pred", "run.csv", fails=True)
    assert "every row would be right" in cli("score", "t.csv", "--truth", "y", "--pred", "y", fails=True)
    assert "--where" in cli("score", "t.csv", "--truth", "y", "--pred", "p", "--where", "y=7", fails=True)
    Path("y.txt.gz").write_bytes(gzip.compress(b"1\n" * 9999)[:-12])
    assert "'y.txt.gz' is truncated" in cli("score", "--truth", "y.txt.gz", "--pred", "p.txt", fails=True)


def test_a_glob_stays_out_of_bookkeeping():
    for folder in ("spark/_temporary/0", "delta/_delta_log", "hudi/.hoodie"):
        Path(folder).mkdir(parents=True)
        for place in (folder, folder.partition("/")[0]):
            FRAME.to_parquet(f"{place}/part.parquet")
    assert ct.count("y", "p", data="spark/**/*.parquet").total == 90
    for path, kind in (("delta/*.parquet", "Delta"), ("hudi", "Hudi"), ("hudi/*.parquet", "Hudi")):
        with pytest.raises(ct.InputError, match=f"is a {kind} table"):
            ct.count("y", "p", data=path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes and modes")
def test_saving_respects_what_is_there():
    cm, piped = ct.count([0], [0]), []
    for name, mode in (("private", 0o600), ("locked", 0o444)):
        Path(name).write_text("old")
        Path(name).chmod(mode)
    cm.save("private")
    with pytest.raises(PermissionError, match="read-only"):
        cm.save("locked")
    assert (Path("private").stat().st_mode & 0o777, Path("locked").read_text()) == (0o600, "old")
    os.mkfifo("pipe")
    (reader := threading.Thread(target=lambda: piped.append(ct.load("pipe")))).start()
    cm.save("pipe")
    reader.join()
    assert piped == [cm]


def test_four_probabilities_give_the_matrix_of_their_prediction(shared_data):
    path, classes = shared_data / "yardstick/hpc_cv.csv", ["VF", "F", "M", "L"]
    assert ct.count("obs", scores=classes, data=path) == ct.count("obs", "pred", labels=classes, data=path)


def test_polars_own_types():
    frame = pl.DataFrame(
        {"y": pl.Series([-2, 2**70], dtype=pl.Int128), "p": [-2, 5], "r": [["A"], ["B"]], "a": ["A"] * 2}
    )
    frame.write_parquet("t.parquet")
    for data in (frame, frame.lazy(), "t.parquet", ct.scan(frame.drop("y"), truth_from="t.parquet", by_position=True)):
        assert ct.count("y", "p", data=data) == ct.count([-2, 2**70], [-2, 5])
        assert ct.count("a", "r[0]", data=data).accuracy() == 0.5
    assert ct.count("a", "r[0]", data=pa.table(frame.drop("y"))).accuracy() == 0.5


def test_a_shard_whose_lists_are_all_empty():
    Path("a.jsonl").write_text('{"y": 1, "r": []}')
    Path("b.jsonl").write_text('{"y": 1, "r": [1]}')
    assert ct.count("y", "r[0]", invalid="wrong", data="*.jsonl").accuracy() == 0.5


def test_rows_without_any_prediction_in_columns_of_several_chunks():
    truth, pred = pa.array([[1, 1], [0], [1, 0], [1]]), pa.chunked_array([[None, [0]], [[], [1]]], pa.list_(pa.int8()))
    assert ct.count(truth, pred, invalid="wrong") == ct.count(
        [1, 1, 0, 1, 0, 1], [None, None, 0, None, None, 1], invalid="wrong"
    )


@pytest.mark.parametrize("weights", [("1.500", "980,5"), ("1,500", "2.5")])
def test_a_mark_that_may_group_thousands_is_refused(weights):
    Path("t.csv").write_text("y;p;w\n1;1;{}\n0;1;{}\n".format(*weights))
    with pytest.raises(ct.InputError, match="decimals or thousands"):
        ct.count("y", "p", sample_weight="w", data="t.csv")


def test_columns_of_scores_that_name_no_class_need_labels():
    with pytest.raises(ct.InputError, match="class of each column in labels="):
        ct.count("y", scores=["p_a", "p_b"], data={"y": ["cat"], "p_a": [1], "p_b": [0]})


def test_files_of_labels_that_are_cut_off_or_have_headers():
    Path("t.txt").write_text("label\ncat\ndog\n")
    Path("p.txt").write_text("0\ncat\ndog\n")
    assert ct.count_files(truth="t.txt", pred="p.txt", header=True).accuracy() == 1
    Path("p.txt").write_text("cat\ndog\n\0\0\0")
    with pytest.raises(ct.InputError, match=r"'p\.txt' is truncated"):
        ct.count_files(truth="t.txt", pred="p.txt", header=False)
