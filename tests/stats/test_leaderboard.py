import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import matthews_corrcoef

import crosstally as ct
from tests.optional import da, sms

RANDOM = np.random.default_rng(0)
TRUTH, BY = RANDOM.integers(3, size=(2, 600))
MODELS = {
    f"m{skill}": np.where(RANDOM.random(600) < skill / 100, TRUTH, RANDOM.integers(3, size=600))
    for skill in (50, 70, 40)
}
# Nearly as good as the best.
MODELS["close"] = np.where(np.arange(600) < 8, MODELS["m40"], MODELS["m70"])


def holm_by_statsmodels(*families):
    """Each family is a truth and its models. The result has each pair of each family, in both orders."""
    p_values = {}
    for number, (truth, models) in enumerate(families):
        for a, b in combinations(models, 2):
            right = [np.asarray(models[name] == truth) for name in (a, b)]
            p_values[number, a, b] = sms.mcnemar(np.bincount(2 * right[0] + right[1], minlength=4).reshape(2, 2)).pvalue
    adjusted = dict(zip(p_values, sms.multipletests(list(p_values.values()), method="holm")[1], strict=True))
    return adjusted | {(number, b, a): p for (number, a, b), p in adjusted.items()}


@pytest.mark.parametrize("wrap", [np.asarray, lambda array: da.from_array(array, 250)])
def test_the_ranking_and_holms_correction(wrap):
    board = ct.leaderboard(wrap(TRUTH), {name: wrap(pred) for name, pred in MODELS.items()})
    best, *rest = sorted(MODELS, key=lambda name: -(MODELS[name] == TRUTH).mean())
    assert list(board) == [best, *rest] == list(ct.leaderboard(TRUTH, MODELS, metric="error_rate"))
    adjusted = holm_by_statsmodels((TRUTH, MODELS))
    assert [board[name].adjusted_p_value for name in rest] == pytest.approx([adjusted[0, best, name] for name in rest])
    assert [board[name].significant for name in rest] == [False, True, True]
    assert len(board.pairwise()) == 6
    for (_, a, b), p_value in adjusted.items():
        assert board.pairwise()[a, b][:8] == pytest.approx(ct.compare(TRUTH, MODELS[a], MODELS[b])[:8])
        assert board.pairwise()[a, b].adjusted_p_value == pytest.approx(p_value)
    for name, each in board.items():
        others = [other.score for other in board.values() if other is not each and adjusted[0, name, other.name] < 0.05]
        assert each.rank_low == 1 + sum(score > each.score for score in others)
        assert each.rank_high == 4 - sum(score < each.score for score in others)
    assert board[best][1:4] == ct.count(TRUTH, MODELS[best]).interval("accuracy")[:3]
    assert f"do not tell {best} from {rest[0]}" in str(board)


def test_slices_equal_their_rows_alone():
    options = {"metric": "macro_f1", "resamples": 100}
    boards = ct.leaderboard(TRUTH, MODELS, by=BY, **options)
    pairs = ct.compare(TRUTH, MODELS["m50"], MODELS["m70"], by={"by": BY}, **options)
    for key, rows in ((key, np.equal(BY, key)) for key in range(3)):
        alone = ct.leaderboard(TRUTH[rows], {name: pred[rows] for name, pred in MODELS.items()}, **options)
        for name in MODELS:
            assert boards[key][name][1:6] == pytest.approx(alone[name][1:6], nan_ok=True)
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
    adjusted = holm_by_statsmodels((frame.answer, dict(frame.iloc[:, 4:])))
    expected = [adjusted[0, best["name"], model["name"]] for model in rest]
    assert [model["adjusted_p_value"] for model in rest] == pytest.approx(expected)


def test_one_correction_covers_all_slices():
    boards = ct.leaderboard(TRUTH, MODELS, by=BY)
    rows = [key == BY for key in range(3)]
    adjusted = holm_by_statsmodels(*((TRUTH[own], {name: pred[own] for name, pred in MODELS.items()}) for own in rows))
    assert {(key, a, b): boards[key].pairwise()[a, b].adjusted_p_value for key, a, b in adjusted} == pytest.approx(
        adjusted
    )

    pairs = ct.compare(TRUTH, MODELS["m50"], MODELS["m40"], by=BY)
    expected = sms.multipletests([each.p_value for each in pairs.values()], method="holm")[1]
    assert pairs.to_pandas().adjusted_p_value.tolist() == pytest.approx(expected)
    assert [each["adjusted_p_value"] for each in pairs.to_dict()["groups"]] == pytest.approx(expected)


def test_a_perfect_model_beats_very_many_bad_ones_and_in_very_many_slices():
    models = {"perfect": TRUTH} | dict(enumerate(RANDOM.integers(3, size=(51, 600))))
    board = ct.leaderboard(TRUTH, models, metric="macro_f1", resamples=100)
    assert [each.significant for each in board.values()] == [False] + [True] * 51
    assert (board.best.rank_low, board.best.rank_high) == (1, 1)
    truth, bad = RANDOM.integers(3, size=(2, 6000))
    slices = ct.compare(truth, bad, truth, metric="macro_f1", by=np.arange(6000) % 60, resamples=200)
    assert max(each.adjusted_p_value for each in slices.values()) < 0.001


def test_the_jackknife_of_a_pair_is_that_of_leaving_out_each_row():
    truth, a, b = TRUTH[:80], MODELS["m50"][:80], MODELS["m70"][:80]
    found = ct.leaderboard(truth, {"a": a, "b": b}, metric="mcc").pairwise()["a", "b"]
    kept = ~np.eye(80, dtype=bool)
    changes = np.array([matthews_corrcoef(truth[k], b[k]) - matthews_corrcoef(truth[k], a[k]) for k in kept])
    assert found.standard_error == pytest.approx(np.sqrt(79 / 80 * np.sum((changes - found.difference) ** 2)))


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "models", "slices"), [("accuracy", 20, 1), ("accuracy", 5, 10), ("mcc", 8, 1)])
def test_equal_models_are_seldom_told_apart(metric, models, slices):
    random, alarms = np.random.default_rng(0), []
    for _ in range(300):
        truth = random.random(1000) < 0.1
        predictions = dict(enumerate(truth ^ (random.random((models, 1000)) < 0.1)))
        boards = ct.leaderboard(truth, predictions, metric=metric, by=np.arange(1000) % slices, resamples=40)
        alarms.append(any(each.rank_low > 1 for board in boards.values() for each in board.values()))
    assert np.mean(alarms) <= 0.065
