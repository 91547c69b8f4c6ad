"""What turns counts into decisions: averages without some classes, new names, costs, and pages to share."""

import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn import metrics

import crosstally as ct
from tests.optional import needs

RANDOM = np.random.default_rng(0)
TRUTH, PRED = RANDOM.choice(4, (2, 500), p=[0.7, 0.1, 0.1, 0.1])
CM = ct.count(TRUTH, PRED)


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
@pytest.mark.parametrize(("ours", "theirs"), [("dice", "f1"), ("iou", "jaccard"), ("recall",) * 2, ("precision",) * 2])
def test_exclude_equals_sklearns_labels(average, ours, theirs):
    expected = getattr(metrics, f"{theirs}_score")(TRUTH, PRED, labels=[1, 3], average=average)
    assert getattr(CM, ours)(average=average, exclude=[0, 2]) == pytest.approx(expected)
    found = CM.interval(ours, average=average, exclude=[0, 2], resamples=200)
    assert 0 <= found.low < expected < found.high < 0.3


def test_exclude_needs_an_average_and_real_classes():
    with pytest.raises(ct.InputError, match="average"):
        CM.f1(exclude=[0])
    with pytest.raises(ct.InputError, match="'O', which is not among"):
        CM.f1(average="macro", exclude="O")


def test_relabel_equals_counting_the_new_names():
    names, by = np.array(["rest", "rare", "rest", "other"]), TRUTH % 2
    pred = np.where(RANDOM.random(500) < 0.1, 9, PRED)
    groups = ct.count_by(TRUTH, pred, by=by, num_classes=4, invalid="wrong").relabel(dict(enumerate(names)))
    assert groups == ct.count_by(
        names[TRUTH], np.append(names, ["?"] * 6)[pred], by=by, labels=["rest", "rare", "other"], invalid="wrong"
    )
    margins = ct.count(TRUTH, PRED, keep="margins")
    assert margins.relabel({0: 7}).recall(label=7) == CM.recall(label=0)
    for cm, given, message in (
        (margins, {0: 1}, "needs the cells"),
        (CM, {0: "a"}, "got no name"),
        (CM, {"0": 1}, "None of"),
    ):
        with pytest.raises(ct.InputError, match=message):
            cm.relabel(given)


def test_cost():
    costs = RANDOM.random((4, 4))
    assert CM.cost(costs) == pytest.approx(costs[TRUTH, PRED].mean())
    cm = ct.count([0, 1], [1, None], invalid="wrong")
    assert cm.cost([[0, 1, 9], [50, 0, 7]]) == 4
    with pytest.raises(ct.InputError, match="unanswered"):
        cm.cost([[0, 1], [50, 0]])


def test_plain_values():
    assert json.loads(json.dumps(found := CM.to_dict(), allow_nan=False)) == found
    assert CM.to_pandas()["f1"].tolist() == found["f1"] == pytest.approx(metrics.f1_score(TRUTH, PRED, average=None))


def test_the_commonest_offending_values_are_listed_and_saved(tmp_path):
    truth, pred = ["A"] * 9 + [None], ["A", "A.", "A.", "A.", "no", None, "B", "A", "A.", "never seen"]
    cm = ct.count(truth, pred, labels=["A", "B"], invalid="drop", where=np.arange(10) != 8)
    cm.save(tmp_path / "cm.json")
    assert (ct.load(tmp_path / "cm.json") + cm).to_dict()["offenders"] == [["A.", 6], [None, 4], ["no", 2]]
    assert re.search(r"'A\.' +3\n\(missing\) +2\n'no' +1$", cm.report())


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.addresses, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses |= {value[:10] for name, value in attributes if name in ("src", "href") or name.startswith("on")}

    def handle_data(self, data):
        self.text += data


@needs("matplotlib")
def test_pages_hold_everything_and_keep_text_as_text():
    evil = '<script>"$x$'
    truth, pred = [evil, "b"] * 5, [evil, evil] * 5
    results = [
        ct.count(truth, pred),
        ct.count_by(truth, pred, by={evil: truth}),
        ct.sweep(truth, np.arange(10) / 10, positive=evil),
        ct.leaderboard(truth, {evil: pred, "b": truth}),
        ct.compare(truth, pred, truth, by=truth),
    ]
    for result in results:
        for page in (Page(result.to_html(about={evil: evil})), Page(result._repr_html_())):
            assert "script" not in page.tags
            assert page.addresses <= {"data:image"}
            assert evil in page.text
    assert ct.__version__ in (page := Page(results[0].to_html())).text
    assert "img" in page.tags


def test_long_names_that_are_shortened_stay_distinct():
    names = [
        f"{'a' * 40}-{middle}-{'z' * 40}" for middle in ("one", "two", "two" + "o" * 60 + "1", "two" + "o" * 60 + "2")
    ]
    groups = ct.count_by(names, names, by=names)
    for lines in (
        groups.table().splitlines()[1:5],
        [line for line in groups.total().report().splitlines() if line.startswith("aaa")],
    ):
        assert len({line.split()[0] for line in lines}) == 4
    assert len({label.get_text() for label in groups.total().plot().get_yticklabels()}) == 4


def test_numbers_that_are_renamed_to_numbers_give_the_count_of_the_recoded_rows():
    sides, recoded = np.array([[0, 1, 2, 2, 1, 0, 0], [0, 2, 2, 1, 1, 1, 0]]), np.array([1, 0, 2])
    found = ct.count(*sides).relabel({0: 1, 1: 0})
    assert found == ct.count(*recoded[sides])
    assert found.kappa("quadratic") == 0
