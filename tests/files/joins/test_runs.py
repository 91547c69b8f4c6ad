"""A table for each model, against the same models as arrays."""

import json

import numpy as np
import pandas as pd
import pytest

import crosstally as ct

RANDOM, ROWS = np.random.default_rng(0), 400
SHARED = pd.DataFrame({"subject": np.repeat(["law", "art"], ROWS // 2), "id": np.tile(np.arange(ROWS // 2), 2)})
SHARED = SHARED.assign(
    y=RANDOM.integers(2, size=ROWS), passage=RANDOM.integers(40, size=ROWS), w=RANDOM.random(ROWS).round(2)
)
SCORES = {
    name: (RANDOM.random(ROWS) * 0.7 + skill * SHARED.y).round(2)
    for name, skill in zip("abc", (0.1, 0.3, 0.2), strict=True)
}
FRAMES = {name: SHARED.assign(s=s, p=(s >= 0.5).astype(int), ok=(s >= 0.5) == SHARED.y) for name, s in SCORES.items()}
PREDS = {name: frame.p for name, frame in FRAMES.items()}
ON = ["subject", "id"]


def write(name, frame, kind):
    path = f"{name}.{kind}"
    if kind == "csv":
        frame.to_csv(path, index=False)
    elif kind == "parquet":
        frame.to_parquet(path, index=False)
    elif kind == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    return frame if kind == "frame" else path


def runs_of(kinds="csv parquet jsonl", shuffled=True, **changed):
    frames = {
        name: f.sample(frac=1, random_state=at) if shuffled else f
        for at, (name, f) in enumerate((FRAMES | changed).items())
    }
    return {name: write(name, frame, kind) for (name, frame), kind in zip(frames.items(), kinds.split(), strict=False)}


def assert_same(board, expected):
    pd.testing.assert_frame_equal(board.to_pandas(), expected.to_pandas())


@pytest.mark.wide(quick=2)
@pytest.mark.parametrize("kinds", ["csv parquet jsonl", "parquet frame parquet"])
@pytest.mark.parametrize("pairing", [{"on": ON}, {"by_position": True}])
def test_labels_scores_and_verdicts(folder, kinds, pairing, monkeypatch):
    monkeypatch.setattr("crosstally._files.joins.runs._BATCH_ROWS", 150)
    given = {"runs": runs_of(kinds, "on" in pairing), **pairing}
    expected = ct.leaderboard(SHARED.y, PREDS)
    assert_same(ct.leaderboard("y", "p", **given), expected)
    assert_same(ct.leaderboard("y", "s", threshold=0.5, **given), expected)
    assert_same(ct.leaderboard(correct="ok", **given), expected)
    assert_same(ct.leaderboard("y", "s", metric="roc_auc", **given), ct.leaderboard(SHARED.y, SCORES, metric="roc_auc"))
    sliced = ct.leaderboard(correct="ok", by="subject", cluster="passage", sample_weight="w", **given)
    expected = ct.leaderboard(SHARED.y, PREDS, by=SHARED.subject, cluster=SHARED.passage, sample_weight=SHARED.w)
    assert_same(sliced["law"], expected["law"])


def test_the_truth_in_a_table_of_its_own(folder):
    runs = {
        name: write(name, frame[[*ON, "p"]].rename(columns={"p": "y"})[::-1], "csv") for name, frame in FRAMES.items()
    }
    gold = write("gold", SHARED.rename(columns={"id": "number"}), "parquet")
    on, is_law = ["subject", ("id", "number")], SHARED.subject == "law"
    assert_same(ct.leaderboard("y", "y", runs=runs, on=on, data=gold), ct.leaderboard(SHARED.y, PREDS))
    for where, chosen in (({"subject": "law"}, is_law), ({"passage": [1, 2, 3]}, SHARED.passage.isin([1, 2, 3]))):
        board = ct.leaderboard("y", "y", runs=runs, on=on, data=gold, where=where)
        assert_same(board, ct.leaderboard(SHARED.y, PREDS, where=chosen))
    with pytest.raises(ct.InputError, match=r"1 id in 'a.csv' has no truth in the table: \('law', '0'\)"):
        ct.leaderboard("y", "y", runs=runs, on=ON, data=SHARED[1:])
    with pytest.raises(ct.InputError, match="in the table has more than one row"):
        ct.leaderboard("y", "y", runs=runs, on=ON, data=pd.concat([SHARED[1:], SHARED[1:2]]))
    assert ct.count("y", "y", data=ct.scan(runs["b"], truth_from=gold, on=on)) == ct.count(SHARED.y, PREDS["b"])


@pytest.mark.wide(quick=2)
@pytest.mark.parametrize("lacking", "ac")
@pytest.mark.parametrize("columns", [{"y_true": "y", "predictions": "p"}, {"correct": "ok"}])
def test_a_run_that_lacks_rows_never_looks_better(folder, lacking, columns):
    frame = FRAMES[lacking]
    runs = runs_of(**{lacking: frame[frame.ok]})
    for invalid in ("raise", "drop"):
        with pytest.raises(
            ct.InputError, match=f"{(~frame.ok).sum()} ids in the other runs have no prediction in '{lacking}"
        ):
            ct.leaderboard(**columns, runs=runs, on=ON, invalid=invalid)
    assert_same(ct.leaderboard(**columns, runs=runs, on=ON, invalid="wrong"), ct.leaderboard(SHARED.y, PREDS))


def test_a_filter_chooses_among_the_rows_of_an_id(folder):
    both = pd.concat([frame.assign(model=name) for name, frame in FRAMES.items()])
    runs = {name: ct.scan(write("all", both, "csv"), where={"model": name}) for name in FRAMES}
    assert_same(ct.leaderboard("y", "p", runs=runs, on=ON), ct.leaderboard(SHARED.y, PREDS))
    board = ct.leaderboard("y", "p", runs=runs_of(), on="id", where={"subject": "art"})
    assert_same(board, ct.leaderboard(SHARED.y, PREDS, where=SHARED.subject == "art"))


B = FRAMES["b"]


@pytest.mark.parametrize(
    ("b", "options", "message"),
    [
        (B.assign(y=B.y.where(B.index != 7, 5)), {}, r"disagree about the truth: at the id \('law', 7\), 'y' is '5'"),
        (B.assign(passage=0), {"cluster": "passage"}, "disagree about a column that they must share"),
        (pd.concat([B, B[:2]]), {}, "2 ids in 'b.parquet' have more than one row"),
        (B, {"on": "id"}, "name more columns in on="),
        (B.assign(id=B.id.where(B.index > 0)), {}, "the id 'id' is missing in 1 of the rows"),
        (B.assign(id="q" + B.id.astype(str)), {}, "another type than those of the other runs"),
        (B.drop(columns="p"), {}, "'b.parquet' has no column 'p'"),
        (B.drop(columns="w"), {"where": {"w": 0.5}}, "'b.parquet' has no column 'w'"),
        (B, {"by": "nothing"}, "no column 'nothing'"),
        (B, {"on": None}, "needs either on="),
        (B, {"on": None, "by_position": True}, "disagree about the truth: in row"),
        (B[1:], {"on": None, "by_position": True}, "do not pair by position"),
        (B.assign(p=B.p.where(B.index != 7)), {}, r"at the id \('law', 7\), the column 'p of b' is missing"),
    ],
)
def test_what_is_refused(folder, b, options, message):
    with pytest.raises(ct.InputError, match=message):
        ct.leaderboard("y", "p", runs=runs_of(b=b), **{"on": ON} | options)


def test_runs_that_share_no_id_are_not_counted_as_wrong(folder):
    runs = runs_of(b=B.assign(subject=B.subject.str.upper()))
    with pytest.raises(ct.InputError, match=r"No id of 'b.parquet' is in another run"):
        ct.leaderboard("y", "p", runs=runs, on=ON, invalid="wrong")


def test_one_file_is_not_two_models(folder):
    runs_of()
    with pytest.raises(ct.InputError, match="named as two models"):
        ct.compare("y", "p", runs={"a": "a.csv", "b": "./a.csv"}, on=ON)
    with pytest.raises(ct.InputError, match="as the truth and as its prediction"):
        ct.compare("y", "y", runs={"a": "a.csv", "b": "b.parquet"}, on=ON)


def test_verdicts_as_arrays_and_as_columns():
    import torch

    expected, right = ct.compare(SHARED.y, PREDS["a"], PREDS["b"]), [FRAMES[name].ok.to_numpy() for name in "ab"]
    spelled = {"a": np.where(right[0], "C", "I"), "b": right[1].astype(float)}
    results = [ct.compare(correct=right), ct.compare(correct=spelled), ct.compare(correct=["a", "b"], data=spelled)]
    results.append(ct.compare(correct=list(map(torch.tensor, right)), backend="torch"))
    assert [result[:11] for result in results] == [expected[:11]] * 4
    assert ct.compare(correct=[[0, 0, 0], [1, 1, None]], invalid="wrong")[4:6] == (0, 2 / 3)
    for invalid in ("raise", "wrong", "drop"):
        with pytest.raises(ct.InputError, match=r"correct\['b'\]\[1\] is '0.5', but a column of right and wrong"):
            ct.compare(correct={"a": [1, 0], "b": [1, 0.5]}, invalid=invalid)
    with pytest.raises(ct.InputError, match="only the accuracy"):
        ct.compare(correct=right, metric="macro_f1")


def test_the_command_takes_each_path_for_a_model(cli, folder):
    for name, frame in FRAMES.items():
        (folder / "logs" / name).mkdir(parents=True)
        write(f"logs/{name}/samples", frame[::-1] if name == "b" else frame, "jsonl")
    paths, on = [f"logs/{name}/samples.jsonl" for name in FRAMES], ["--on=subject", "--on=id", "--json"]
    expected = ct.leaderboard(SHARED.y, PREDS).to_dict()
    assert json.loads(cli("compare", *paths, "--truth=y", "--pred=p", "--labels=0,1", *on)) == expected
    assert json.loads(cli("compare", "logs/a", "logs/b/", "logs/c", "--correct=ok", *on)) == expected
    two = json.loads(cli("compare", *paths[:2], "--truth=y", "--score=s", *on))
    assert two == pytest.approx(ct.compare(SHARED.y, SCORES["a"], SCORES["b"], metric="roc_auc").to_dict())
    assert "b has the higher accuracy" in cli("compare", *paths[:2], "--correct=ok", *on[:2])
    assert "--on" in cli("compare", *paths, "--correct=ok", fails=True)
