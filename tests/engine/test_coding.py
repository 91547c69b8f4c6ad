"""Sides that are coded differently are refused, with a remedy that works. Sound models are left alone."""

import json
import pickle
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import crosstally as ct
from crosstally import metrics
from tests.optional import torch

pytestmark = pytest.mark.usefixtures("folder")
RANDOM = np.random.default_rng(0)
BINARY, RARE, DIGITS = RANDOM.integers(2, size=200), (np.arange(5000) % 250 == 0) * 1, RANDOM.integers(10, size=200)
WORDS = np.array(["no", "yes"])


def noisy(truth, accuracy, classes, seed=1):
    random = np.random.default_rng(seed)
    return np.where(random.random(len(truth)) < accuracy, truth, random.integers(classes, size=len(truth)))


def accumulated(truth, pred, **options):
    acc = ct.Accumulator(**options)
    for start in range(0, len(truth), 70):
        acc.update(truth[start : start + 70], pred[start : start + 70])
    return acc.compute()


def stored(ending):
    def route(truth, pred, **options):
        frame = pd.DataFrame({"y": truth, "p": pred})
        frame.to_parquet("t.parquet") if ending == "parquet" else frame.to_csv("t.csv", index=False)
        return ct.count("y", "p", data=f"t.{ending}", **options)

    return route


def from_runs(truth, pred, **options):
    runs = {
        name: pd.DataFrame({"id": range(len(truth)), "y": truth, "p": p}) for name, p in (("a", truth), ("b", pred))
    }
    return ct.compare("y", "p", runs=runs, on="id", **options).matrix_b


ROUTES = {
    "arrays": ct.count,
    "weights": lambda truth, pred, **options: ct.count(truth, pred, sample_weight=np.full(len(truth), 0.5), **options),
    "a frame": lambda truth, pred, **options: ct.count("y", "p", data={"y": truth, "p": pred}, **options),
    "slices": lambda truth, pred, **options: ct.count_by(truth, pred, by=np.arange(len(truth)) % 3, **options).total(),
    "a comparison": lambda truth, pred, **options: ct.compare(truth, truth, pred, **options).matrix_b,
    "an accumulator": accumulated,
    "parquet": stored("parquet"),
    "csv": stored("csv"),
    "runs": from_runs,
}
#: The truth, the predictions as they were meant, and as they are coded.
CODINGS = {
    "signs": (BINARY, BINARY, lambda p: 2 * p - 1),
    "signs of a weak model": (BINARY, noisy(BINARY, 0.5, 2), lambda p: 2 * p - 1),
    "signs of a model that finds nothing": (RARE, np.roll(RARE, 1), lambda p: 2 * p - 1),
    "a rare class that is mostly missed": (RARE, RARE * (np.arange(5000) < 1500), lambda p: 255 * p),
    "from one": (DIGITS, noisy(DIGITS, 0.8, 10), lambda p: p + 1),
    "from one, imbalanced": (RARE, RARE * (np.arange(5000) < 1500), lambda p: p + 1),
    "a gap among the classes": (DIGITS, noisy(DIGITS, 0.9, 10), lambda p: p + (p >= 7)),
    "one class of ten": (DIGITS, DIGITS, lambda p: np.where(p == 3, 33, p)),
    "letter case": (WORDS[BINARY], WORDS[BINARY], lambda p: np.where(p == "yes", "Yes", p)),
    "a short form": (WORDS[BINARY], WORDS[BINARY], lambda p: np.where(p == "yes", "y", p)),
}


def refusal(call, *arguments, **options):
    with pytest.raises(ct.InputError) as caught:
        call(*arguments, **options)
    return str(caught.value)


def pasted(message, name):
    return eval(f"dict({re.search(rf'({name}=[{{[].*[]}}])', message)[1]})")


@pytest.mark.wide(quick=30)
@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
@pytest.mark.parametrize(("truth", "meant", "coded"), CODINGS.values(), ids=CODINGS)
def test_a_coding_is_refused_and_its_remedy_gives_what_was_meant(route, truth, meant, coded):
    message = refusal(route, truth, coded(meant))
    assert route(truth, coded(meant), **pasted(message, "map_pred")).accuracy() == pytest.approx(
        (truth == meant).mean()
    )


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_declared_classes_are_counted_as_they_are(route):
    assert route(BINARY, 2 * BINARY - 1, labels=[-1, 0, 1]).accuracy() == pytest.approx(BINARY.mean())


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize(("truth", "meant", "coded"), CODINGS.values(), ids=CODINGS)
def test_the_commands_remedy_can_be_pasted(cli, ending, truth, meant, coded):
    frame = pd.DataFrame({"y": truth, "right": truth, "p": coded(meant)})
    frame.to_parquet("t.parquet") if ending == "parquet" else frame.to_csv("t.csv", index=False)
    for command, key in ((["score"], "accuracy"), (["compare", "--pred=right"], "b")):
        command = [*command, f"t.{ending}", "--truth=y", "--pred=p", "--json"]
        flags = shlex.split(re.search(r"pass (.*), or if", cli(*command, fails=True))[1])
        assert json.loads(cli(*command, *flags))[key] == pytest.approx((truth == meant).mean())


def test_renaming_both_sides_is_no_way_around_the_check(cli):
    pd.DataFrame({"y": BINARY, "p": BINARY + 1}).to_csv("t.csv")
    message = cli("score", "t.csv", "--truth=y", "--pred=p", "--map=0=5", "--map=2=7", fails=True)
    assert "--map-pred=1=0,2=1" in message


def test_a_long_shift_is_written_as_a_range(cli):
    truth = RANDOM.integers(1000, size=3000)
    meant = noisy(truth, 0.7, 1000)
    message = refusal(ct.count, truth, meant + 1)
    assert "p - 1 for p in range(" in message
    assert ct.count(truth, meant + 1, **pasted(message, "map_pred")) == ct.count(truth, meant)
    pd.DataFrame({"y": truth, "p": meant + 1}).to_csv("t.csv")
    flag = re.search(r"--map-pred=\d+\.\.[\d.=]+\d", cli("score", "t.csv", "--truth=y", "--pred=p", fails=True))[0]
    assert (
        json.loads(cli("score", "t.csv", "--truth=y", "--pred=p", flag, "--json"))["accuracy"]
        == (truth == meant).mean()
    )


@pytest.mark.parametrize(("name", "rows"), [("cifar10", 100), ("imagenet", 3000)])
def test_real_predictions_are_refused_only_when_shifted(shared_data, name, rows):
    truth, pred = (np.load(shared_data / f"label-errors/{name}_{side}.npy").astype(int) for side in ("true", "pred"))
    random = np.random.default_rng(0)
    for size in (100, 300, rows):
        for _ in range(10):
            sample = random.choice(len(truth), size, replace=False)
            assert ct.count(truth[sample], pred[sample]).total == size
    assert "coded differently" in refusal(ct.count, truth[sample], pred[sample] + 1)


def test_a_table_of_counts_is_checked_as_its_rows():
    assert "coded differently" in refusal(ct.count, [0, 0, 1, 1], [-1, 1, -1, 1], sample_weight=[90, 5, 5, 100])


def test_an_accumulator_keeps_its_counts_and_its_new_names():
    acc = ct.Accumulator()
    acc.update(BINARY, 2 * BINARY - 1)
    assert "coded differently" in refusal(acc.compute)
    assert "coded differently" in refusal(acc.groups)
    assert ct.Accumulator(labels=[-1, 0, 1]).merge(pickle.loads(pickle.dumps(acc))).compute().total == len(BINARY)
    renamed = pickle.loads(pickle.dumps(ct.Accumulator(num_classes=2, map_pred={-1: 0})))
    renamed.update(BINARY, 2 * BINARY - 1)
    assert renamed.compute().accuracy() == 1


def test_tensors_are_checked_and_drop_ins_are_not():
    truth = torch.tensor(BINARY)
    assert "coded differently" in refusal(ct.count, truth, 2 * truth - 1, backend="torch")
    assert "on their device" in refusal(ct.count, truth, 2 * truth - 1, backend="torch", map_pred={-1: 0})
    assert metrics.accuracy_score(BINARY, 2 * BINARY - 1) == BINARY.mean()


def swept_in_batches(truth, scores, **options):
    acc = ct.SweepAccumulator(**options)
    acc.update(truth[:50], scores[:50])
    acc.update(truth[50:], scores[50:])
    return acc.compute()


@pytest.mark.parametrize(
    "route", [ct.sweep, swept_in_batches, lambda y, s, **options: ct.sweep(y, s, by=y * 0, **options).total()]
)
def test_columns_of_scores_are_checked_by_their_arg_max(route):
    scores = np.eye(3)[BINARY] * 0.7 + 0.1
    message = refusal(route, BINARY + 1, scores)
    assert route(BINARY + 1, scores, **pasted(message, "labels")).roc_auc(average="macro") == 1
    assert route(BINARY + 1, scores, num_classes=3).roc_auc(average="macro") < 0.5
    assert "labels=[1, 2, 3]" in refusal(ct.count, BINARY + 1, scores=scores)


def test_columns_that_are_all_the_wrong_way_round_are_pointed_out():
    scores = np.eye(2)[BINARY] * 0.8 + 0.1
    assert "every class tends to have the lower scores" in " ".join(ct.sweep(1 - BINARY, scores).report().split())
    assert "lower scores" not in ct.sweep(BINARY, scores).report()


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_words(route):
    assert "letter case" in refusal(route, np.array(["yes", "no"]), np.array(["Yes", "no"]))
    with pytest.warns(UserWarning, match="'A' and 'a'; 'B' and 'b' differ only in letter case"):
        assert route(np.array(["a", "A", "b"]), np.array(["a", "A", "B"])).accuracy() == pytest.approx(2 / 3)
    tags = np.array(["red;blue", "red", "green"]), np.array(["blue;red", "red", "green"])
    assert 'tags=";"' in refusal(route, *tags)
    names = np.array(["maillot", "maillot, tank suit"])
    assert route(names, names).accuracy() == 1


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_prose_is_never_a_class(route):
    truth = np.array(list("ABCD") * 25, object)
    some, most = truth.copy(), truth.copy()
    some[:2] = "I cannot tell", "Both"
    most[:70] = [f"I think it is {label}, given line {row}" for row, label in enumerate(truth[:70])]
    message = refusal(route, truth, some, invalid="wrong")
    cm = route(truth, some, invalid="wrong", **pasted(message, "labels"))
    assert (cm.labels, cm.accuracy()) == (tuple("ABCD"), pytest.approx(0.98))
    assert re.search(r"Extract the answer.*labels=\['A', 'B', 'C', 'D'\] with invalid", refusal(route, truth, most))


def test_slices_that_differ_in_letter_case_stay_apart_with_a_warning():
    for by in (["Paris", "PARIS"], {"city": ["Paris", "PARIS"], "day": [1, 2]}):
        with pytest.warns(UserWarning, match="slices 'PARIS' and 'Paris'"):
            assert len(ct.count_by([0, 1], [0, 1], by=by)) == 2


def sound_sample(random):
    """A truth, even or with a long tail, and a model that is weak, constant or at chance, and may miss or invent."""
    classes = int(random.choice([2, 3, 5, 10, 30, 100, 1000]))
    rows = int(random.choice([5, 10, 30, 100, 300, 1000, 10_000]))
    shares = 1 / np.arange(1, classes + 1) ** random.choice([0, 1, 2])
    truth = random.choice(classes, rows, p=shares / shares.sum())
    guesses = random.choice(classes, rows, p=shares / shares.sum() if random.random() < 0.5 else None)
    pred = np.where(random.random(rows) < random.choice([0, 0, 0.2, 0.5, 0.9]), truth, guesses)
    if random.random() < 0.1:
        pred[:] = random.integers(classes)
    if random.random() < 0.4:
        missed = random.integers(classes)
        others = np.delete(np.arange(classes), missed)
        instead = random.choice(others, rows) if random.random() < 0.5 else random.choice(others)
        pred = np.where(pred == missed, instead, pred)
    if random.random() < 0.4:
        pred = np.where(random.random(rows) < random.choice([0.01, 0.1, 0.3]), classes, pred)
    return truth, pred


@pytest.mark.parametrize("runs", [1000, pytest.param(30_000, marks=pytest.mark.slow)])
def test_under_one_sound_model_in_a_thousand_is_refused(runs):
    random, refused = np.random.default_rng(0), []
    for _ in range(runs):
        truth, pred = sound_sample(random)
        weights = random.lognormal(size=len(truth)) if random.random() < 0.2 else None
        try:
            ct.count(truth, pred, sample_weight=weights, backend="numpy")
        except ct.InputError as error:
            refused.append((len(truth), str(error)[:150]))
    assert len(refused) <= runs / 1000, refused


@pytest.mark.parametrize(("seed", "rows"), [(0, 1000), (1, 2000), (2, 3000)])
def test_a_remedy_for_many_small_classes_is_whole_or_is_not_given(seed, rows):
    random = np.random.default_rng(seed)
    truth = random.integers(1000, size=rows)
    # A tenth of the errors are the class before, which a shift makes right.
    pred = np.where(random.random(rows) < 0.73, truth, (truth - random.integers(1, 11, rows)) % 1000)
    try:
        ct.count(truth, pred + 1)
    except ct.InputError as error:
        renamed = ct.count(truth, pred + 1, **pasted(str(error), "map_pred"))
        assert renamed.accuracy() == np.mean(truth == pred)
    else:
        assert rows < 3000
    if rows == 3000:
        assert "too few to pair every label" in refusal(ct.count, truth, random.permutation(1000)[pred])


@pytest.mark.parametrize("names", [("negative", "positive"), ("LABEL_0", "LABEL_1"), ("not pos", "pos")])
def test_longer_names_of_the_classes_are_no_prose(names):
    truth, pred = (np.repeat(side, [150, 50]) for side in (["neg", "pos"], names))
    assert ct.count(truth, pred, **pasted(refusal(ct.count, truth, pred), "map_pred")).accuracy() == 1


@pytest.mark.parametrize("classes", [2, 20])
def test_a_truth_that_is_numbered_from_one_beside_scores(classes):
    truth = np.arange(200) % classes + 1
    message = refusal(ct.count, truth, scores=np.eye(classes)[truth - 1])
    assert "drop" not in message
    labels = eval(re.search(r"labels=(range\(.*?\)|\[.*?\])", message)[1])
    assert ct.count(truth, scores=np.eye(classes)[truth - 1], labels=labels).accuracy() == 1


def test_lists_of_tags_that_were_written_as_text_are_no_classes():
    truth, pred = ["['red', 'blue']", "['red']", "['green']"], ["['blue', 'red']", "['red']", "['green']"]
    assert "sets of tags" in refusal(ct.count, truth, pred)


def test_a_commands_labels_may_begin_with_a_minus(cli):
    pd.DataFrame({"y": [0, 1] * 50, "p": [-1, 1] * 50}).to_csv("a.csv")
    for flags, accuracy in ((["--labels", "-1,0,1"], 0.5), (["--map-pred", "-1=0"], 1)):
        assert (
            json.loads(cli("score", "a.csv", "--truth", "y", "--pred", "p", "--json", *flags))["accuracy"] == accuracy
        )


@pytest.mark.parametrize("names", [pd.Series({1: 0, 0: 1}), {1: None}])
def test_new_names_are_a_dict_of_labels(names):
    assert "map_pred" in refusal(ct.count, [0, 1], [0, 1], map_pred=names)


def test_a_report_says_when_the_predictions_are_the_opposite():
    truth = np.arange(100) % 2
    assert "opposite of the truth" in " ".join(ct.count(truth, scores=np.eye(2)[1 - truth]).report().split())


def test_a_bad_model_on_a_day_with_one_class_writes_no_prose():
    assert ct.count(["fraud"] * 50, ["not fraud"] * 40 + ["fraud"] * 10).accuracy() == 0.2
    assert "text that no truth has" in refusal(ct.count, ["A", "B"] * 25, ["I cannot say"] * 40 + ["A", "B"] * 5)
