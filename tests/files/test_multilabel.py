"""A column for each label, and sets of tags."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

import crosstally as ct

RANDOM = np.random.default_rng(0)
NAMES = ["cat", "dog", "emu"]
TRUTH = RANDOM.random((300, 3)) < [0.5, 0.3, 0.1]
SCORES = (RANDOM.random((300, 3)) * 0.7 + 0.3 * TRUTH).round(3)
PRED = SCORES >= 0.5
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "frame": None,
}


def stored(frame, kind):
    if kind == "frame":
        return frame
    WRITERS[kind](frame, f"table.{kind}")
    return f"table.{kind}"


def assert_as_arrays(groups, expected):
    assert list(groups) == NAMES
    assert [groups[name].counts.tolist() for name in NAMES] == [each.counts.tolist() for each in expected.values()]
    assert groups.total().interval("accuracy") == expected.total().interval("accuracy")
    assert groups.mean("f1", label=1) == pytest.approx(expected.mean("f1", label=1))


@pytest.mark.parametrize("kind", WRITERS)
def test_a_column_for_each_label(folder, kind):
    columns = {"": TRUTH.astype(int), "p_": PRED, "s_": SCORES}
    frame = pd.concat(
        [pd.DataFrame(table, columns=NAMES).add_prefix(prefix) for prefix, table in columns.items()], axis=1
    )
    data, expected = stored(frame, kind), ct.count_by(TRUTH, PRED, axis=-1)
    # The names pair the columns, whatever their order.
    preds, scores = ([prefix + name for name in NAMES[::-1]] for prefix in ("p_", "s_"))
    groups = ct.count_by(NAMES, preds, axis=-1, data=data)
    assert_as_arrays(groups, expected)
    assert_as_arrays(ct.count_by(NAMES, scores=scores, threshold=0.5, axis=-1, data=data), expected)
    sweeps = ct.sweep(NAMES, scores, axis=-1, data=data)
    assert [sweeps[name].roc_auc() for name in NAMES] == pytest.approx(
        metrics.roc_auc_score(TRUTH, SCORES, average=None)
    )
    for result in (groups, sweeps):
        result.save("saved.json")
        assert (ct.load("saved.json") + result).report() == (result + result).report()
        assert "emu" in result.report()


@pytest.mark.parametrize("kind", WRITERS)
def test_sets_of_tags(folder, kind):
    def tags(table):
        return ["| ".join(RANDOM.permutation(np.array(NAMES)[row])) for row in table]

    frame = pd.DataFrame({"id": range(300), "y": tags(TRUTH), "p": tags(PRED), "w": RANDOM.random(300).round(3)})
    data = ct.scan(stored(frame, kind), tags="|")
    assert_as_arrays(ct.count_by("y", "p", axis=-1, data=data), ct.count_by(TRUTH, PRED, axis=-1))
    weighted = ct.count_by("y", "p", axis=-1, sample_weight="w", data=data).mean("f1", label=1)
    assert weighted == pytest.approx(metrics.f1_score(TRUTH, PRED, average="macro", sample_weight=frame.w))


def test_lists_of_tags_and_declared_tags():
    data = ct.scan(pa.table({"y": [[3, 10], [], [3], [10]], "p": [[10, 10], [7], None, [10]]}), tags=True)
    groups = ct.count_by("y", "p", axis=-1, invalid="wrong", data=data)
    assert list(groups) == [3, 7, 10]
    # A row without a prediction is a miss for every tag, and not a set of no tags.
    assert [cm.accuracy() for cm in groups.values()] == [2 / 4, 2 / 4, 3 / 4]
    assert groups.to_dict()["macro_f1"] == pytest.approx(1 / 3)
    with pytest.raises(ct.InputError, match="row 2 of the column 'p' has the tag '7'"):
        ct.count_by("y", "p", axis=-1, labels=[3, 10], data=data)
    assert list(ct.count_by("y", "p", axis=-1, labels=[3, 10, 99], invalid="wrong", data=data)) == [3, 10, 99]


def test_the_command(cli, folder):
    (folder / "gold.csv").write_text("cat,dog\n1,0\n1,1\n0,1\n0,0\n")
    (folder / "run.csv").write_text("dog,cat\n0,1\n0,1\n1,0\n0,1\n")
    (folder / "tags.csv").write_text("truth,pred\nred;blue,blue;red\nred,red\nblue,red;blue\ngreen,green\n")

    def macro_f1(command):
        return json.loads(cli("score", *command.split(), "--json"))["macro_f1"]

    assert macro_f1("--truth gold.csv --pred run.csv --axis -1") == pytest.approx(11 / 15)
    joined = "run.csv --truth-from gold.csv --by-position --truth cat,dog --pred cat,dog --axis -1"
    assert macro_f1(joined) == pytest.approx(11 / 15)
    assert macro_f1("tags.csv --truth truth --pred pred --tags ;") == pytest.approx(14 / 15)
    assert "green" in cli(
        "score", "tags.csv", "--truth=truth", "--pred=pred", "--tags=;", "--require=precision:blue>0.9"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: ct.count(["a", "b"], ["c", "d"], data=t), "pass axis=-1"),
        (lambda t: ct.count_by(["a", "b"], "c", axis=-1, data=t), "The truth has 2 and the predictions have 1"),
        (lambda t: ct.count_by(["a", "b"], ["a", "d"], axis=-1, data=t), "as the truth and as its prediction"),
        (lambda t: ct.count_by(["a", "b"], scores=["c", "d"], axis=-1, data=t), "need a threshold"),
        (lambda t: ct.count("s", "t", data=ct.scan(t, tags="|")), "pass axis=-1"),
        (lambda t: ct.count_by("s", "t", axis=-1, data=ct.scan(t, tags="|")), "differ only in letter case"),
        (lambda t: ct.count_by("s", "t", axis=-1, data=ct.scan(t, tags=True)), "holds no lists"),
        (lambda t: ct.count_by("s", "u", axis=-1, data=ct.scan(t, tags=",")), "saved as text"),
    ],
)
def test_what_is_refused(call, message):
    table = pa.table(
        {**{name: [0, 1] for name in "abcd"}, "s": ["x|y", "y"], "t": ["X", "y"], "u": ["['x', 'y']", "[]"]}
    )
    with pytest.raises(ct.InputError, match=message):
        call(table)
