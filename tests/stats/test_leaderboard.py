import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

import crosstally as ct

RANDOM = np.random.default_rng(0)
TRUTH, BY = RANDOM.integers(3, size=(2, 600))
MODELS = {
    f"m{skill}": np.where(RANDOM.random(600) < skill / 100, TRUTH, RANDOM.integers(3, size=600))
    for skill in (50, 70, 40)
}
# Nearly as good as the best.
MODELS["close"] = np.where(np.arange(600) < 8, MODELS["m40"], MODELS["m70"])


def holm_by_statsmodels(truth, best, others):
    tables = [
        [[np.sum(((best == truth) == a) & ((other == truth) == b)) for b in (0, 1)] for a in (0, 1)] for other in others
    ]
    return multipletests([mcnemar(table).pvalue for table in tables], method="holm")[:2]


@pytest.mark.parametrize("wrap", [np.asarray, lambda array: da.from_array(array, 250)])
def test_the_ranking_and_holms_correction(wrap):
    board = ct.leaderboard(wrap(TRUTH), {name: wrap(pred) for name, pred in MODELS.items()})
    best, *rest = sorted(MODELS, key=lambda name: -(MODELS[name] == TRUTH).mean())
    assert list(board) == [best, *rest] == list(ct.leaderboard(TRUTH, MODELS, metric="error_rate"))
    survive, adjusted = holm_by_statsmodels(TRUTH, MODELS[best], map(MODELS.get, rest))
    assert [board[name].adjusted_p_value for name in rest] == pytest.approx(adjusted)
    assert [board[name].significant for name in rest] == survive.tolist() == [False, True, True]
    assert board[best][1:4] == ct.count(TRUTH, MODELS[best]).interval("accuracy")[:3]
    assert f"do not tell {best} from {rest[0]}" in str(board)


def test_slices_equal_their_rows_alone():
    options = {"metric": "macro_f1", "resamples": 100}
    boards = ct.leaderboard(TRUTH, MODELS, by=BY, **options)
    pairs = ct.compare(TRUTH, MODELS["m50"], MODELS["m70"], by={"by": BY}, **options)
    for key, rows in ((key, np.equal(BY, key)) for key in range(3)):
        assert (
            boards[key].to_dict()
            == ct.leaderboard(TRUTH[rows], {n: p[rows] for n, p in MODELS.items()}, **options).to_dict()
        )
        assert pairs[key,] == ct.compare(TRUTH[rows], MODELS["m50"][rows], MODELS["m70"][rows], **options)
    assert pairs.total() == ct.compare(TRUTH, MODELS["m50"], MODELS["m70"], **options)
    assert "alone right" not in str(pairs)
    assert (len(boards.to_pandas()), len(pairs.to_pandas())) == (12, 3)


def test_a_row_that_one_model_drops_is_dropped_for_all():
    models = {"a": [0, 1, 7, 1], "b": [0, None, 1, 1], "c": [0, 0, None, 0]}
    board = ct.leaderboard([0, 1, 1, 1], models, invalid="drop")
    assert {(each.matrix.total, each.matrix.dropped, each.matrix.labels) for each in board.values()} == {(2, 2, (0, 1))}
    with pytest.raises(ct.InputError, match=r"predictions\['b'\]\[1\] is missing"):
        ct.leaderboard([0, 1, 1, 1], models)


def test_scores_with_thresholds(cli):
    frame = pd.DataFrame({"y": np.array(["no", "yes"])[TRUTH % 2], **{name: RANDOM.random(600) for name in "abc"}})
    labels = [np.where(frame[name] >= t, "yes", "no") for name, t in zip("abc", (0.2, 0.5, 0.9), strict=True)]
    expected = ct.compare(frame.y, *labels[:2])
    assert ct.compare("y", "a", "b", threshold=(0.2, 0.5), positive="yes", data=frame) == expected
    frame.to_csv("scores.csv")
    flags = ["--score", "a", "--score", "b", "--score", "c", "--threshold", 0.2, "--threshold", 0.5, "--threshold", 0.9]
    found = json.loads(cli("compare", "scores.csv", "--truth", "y", *flags, "--positive", "yes", "--json"))
    assert found == ct.leaderboard(frame.y, dict(zip("abc", labels, strict=True))).to_dict()


def test_very_many_models_with_many_answers():
    answers = RANDOM.integers(300, size=(12, 400))
    board = ct.leaderboard(answers[0], dict(enumerate(answers)))
    assert {name: each.score for name, each in board.items()} == {
        at: (row == answers[0]).mean() for at, row in enumerate(answers)
    }


def test_the_mmlu_leaderboard_comes_from_one_command(cli, shared_data):
    frame = pd.read_csv(path := shared_data / "mmlu/mmlu_redux_helm.csv", keep_default_na=False)
    flags = [word for model in frame.columns[4:] for word in ("--pred", model)]
    flags += ["--labels", "A,B,C,D", "--invalid", "wrong", "--by", "subject", "--json"]
    found = json.loads(cli("compare", path, "--truth", "answer", *flags))
    published = (
        pd.read_csv(shared_data / "mmlu/mmlu_redux_published.csv").query("Condition == 'Overall'").set_index("Subject")
    )
    published.index = published.index.str.lower().str.replace(" ", "_").str.rstrip(":")
    boards = {"all": found} | {board["group"]: board for board in found["groups"]}
    scores = {
        (subject, model["name"]): model["score"] for subject, board in boards.items() for model in board["models"]
    }
    assert len(scores) == 310
    assert scores == pytest.approx({key: published.loc[key[0], f"{key[1]}_correct"] for key in scores}, abs=1e-12)
    best, *rest = found["models"]
    adjusted = holm_by_statsmodels(frame.answer, frame[best["name"]], [frame[model["name"]] for model in rest])[1]
    assert [model["adjusted_p_value"] for model in rest] == pytest.approx(adjusted)
