"""Gates on comparisons, slices and sizes; replacing slices; right and wrong; and examples on a page."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crosstally as ct
from crosstally._cli import main

BOTH = ["a.csv", "--truth", "y", "--pred", "old", "--pred", "new"]
ONE = ["a.csv", "--truth", "y", "--pred", "new"]
SWEPT = ["a.csv", "--truth", "y", "--score", "s"]


@pytest.fixture
def frame(folder):
    """The new model is better, but in France."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"y": random.integers(2, size=3000), "country": np.resize(["DE", "FR", "US"], 3000)})
    frame["old"] = frame.y ^ (random.random(3000) < 0.2)
    frame["new"] = frame.y ^ (random.random(3000) < np.where(frame.country == "FR", 0.3, 0.05))
    frame["s"] = (frame.new + random.random(3000)).round(3) / 2
    frame["ok"] = frame.new == frame.y
    frame["day"] = np.repeat([f"2026-03-0{day}" for day in range(1, 7)], 500)
    frame["secret"] = [f"customer-{at}" for at in range(3000)]
    frame.to_csv("a.csv", index=False)
    return frame


@pytest.mark.parametrize(
    ("words", "unmet"),
    [
        (
            ["compare", *BOTH, "--require", "difference.low>=0.03", "--require", "p_value<0.01", "--require", "b>0.8"],
            [],
        ),
        (["compare", *BOTH, "--require", "difference.low>=6%"], ["difference.low>=6%, because it is 0.0"]),
        (
            ["compare", *BOTH, "--by", "country", "--require-each", "difference>=0"],
            ["in the slice FR, because it is -0."],
        ),
        (["compare", *BOTH, "--pred", "ok", "--require", "total>3000"], ["total>3000, because it is 3,000"]),
        (["score", *ONE, "--require", "total>=3e3", "--require", "dropped<=0"], []),
        (["score", *ONE, "--labels", "1", "--invalid", "drop", "--require", "dropped<10"], ["because it is 1,"]),
        (["score", *ONE, "--by", "country", "--require", "accuracy>0.8", "--require-each", "total>=1000"], []),
        (["score", *ONE, "--by", "country", "--require-each", "recall:1.low>0.8"], ["in the slice FR"]),
        (["score", *ONE, "--by", "secret", "--require-each", "total>1"], ["slice"] * 10 + ["in 2,990 more slices"]),
        (["sweep", *SWEPT, "--by", "country", "--require-each", "roc_auc>0.9", "--require", "ks>0.7"], ["slice FR"]),
        (["sweep", *SWEPT, "--by", "country", "--at", "0.5", "--require-each", "precision>0.9"], ["slice FR"]),
        (["sweep", *SWEPT, "--require", "brier.high<0.1", "--require", "log_loss.low>0"], ["brier.high<0.1, because"]),
        (["score", "a.csv", "--correct", "ok", "--by", "country", "--require-each", "accuracy>0.9"], ["slice FR"]),
    ],
)
def test_a_gate_exits_with_3_and_says_which_rule_failed(words, unmet, frame, capsys):
    assert main(words) == 3 * bool(unmet)
    out, err = capsys.readouterr()
    assert out
    assert all(part in line for part, line in zip(unmet, err.splitlines(), strict=True))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["score", *ONE, "--require-each", "accuracy>0.5"], "rule for every slice"),
        (["compare", *BOTH, "--pred", "ok", "--require", "difference>0"], "a rule for two models"),
        (["score", "a.csv", "--correct", "ok", "--truth", "y"], "or else --correct alone"),
        (["score", *ONE, "--examples"], "page of --html"),
    ],
)
def test_flags_that_would_do_nothing_are_refused(words, message, frame, cli):
    assert message in cli(*words, fails=2)


@pytest.mark.parametrize("rule", ["mcc>0", "total.low>0", "dropped<1%", "a.low>0"])
def test_a_rule_that_a_comparison_lacks_is_refused(rule, frame, capsys):
    with pytest.raises(SystemExit):
        main(["compare", *BOTH, "--require", rule])
    assert "is no rule" in capsys.readouterr().err


@pytest.mark.parametrize("command", [["score", *ONE], ["sweep", *SWEPT], ["score", *ONE, "--cluster", "secret"]])
def test_a_day_that_is_scored_again_replaces_itself(command, frame, cli):
    by_day = [*command, "--periods", "day=day"]
    cli(*by_day, "--where", "day<=2026-03-04", "--save", "first.json")
    frame.loc[frame.day == "2026-03-04", "y"] ^= 1
    frame.to_csv("a.csv", index=False)
    cli(*by_day, "--where", "day>=2026-03-04", "--save", "again.json")
    merged = cli("merge", "first.json", "again.json", "--replace", "--json", "--save", "all.json")
    assert json.loads(merged) == json.loads(cli(*by_day, "--json"))
    assert cli("merge", "first.json", "all.json", "--replace", "--json") == merged
    assert json.loads(cli("merge", "first.json", "again.json", "--json"))["total"] == 3500
    cli(*command, "--save", "pooled.json")
    assert "has none" in cli("merge", "pooled.json", "--replace", fails=2)


def test_right_and_wrong_give_an_accuracy_and_nothing_of_classes(frame, cli):
    flags = ["a.csv", "--correct", "ok", "--by", "country"]
    found = json.loads(cli("score", *flags, "--json", "--save", "ok.json"))
    expected = ct.count_by(frame.y, frame.new, by=frame.country)
    assert found["intervals"] == {"accuracy": list(expected.total().interval("accuracy")[1:3])}
    assert [each["accuracy"] for each in found["groups"]] == [cm.accuracy() for cm in expected.values()]
    assert ct.count(correct=frame.ok).accuracy() == found["accuracy"]
    for text in (
        cli("score", *flags, "--html", "a.html"),
        cli("merge", "ok.json"),
        # The base64 of a picture may spell any word.
        re.sub(r"base64,[^\"]*", "", Path("a.html").read_text()),
        str(found),
    ):
        assert not any(word in text for word in ("alanced", "MCC", "mcc", "baseline", "Warning"))
    assert "tells only the accuracy" in cli("score", *flags, "--require", "mcc>0", fails=True)


@pytest.mark.parametrize("slices", [[], ["--by", "country"], ["--periods", "day=day"], ["--pred", "ok"]])
def test_a_comparison_is_drawn(slices, frame, cli):
    cli("compare", *BOTH, *slices, "--plot", "a.svg", "--html", "a.html")
    assert ("best" if "ok" in slices else "accuracy: new less old") in Path("a.svg").read_text()
    assert "<img" in Path("a.html").read_text()


@pytest.mark.parametrize("slices", [[], ["--by", "country"]])
def test_a_page_shows_rows_only_when_it_is_asked_to(slices, frame, cli):
    cli("score", *ONE, *slices, "--html", "a.html")
    assert "customer" not in Path("a.html").read_text()
    assert "customer" not in cli("score", *ONE, *slices, "--html", "a.html", "--examples", "secret")
    shown = frame[frame.y != frame.new].groupby("y").head(3).secret
    assert Path("a.html").read_text().count("customer") == 6
    assert all(f">{name}<" in Path("a.html").read_text() for name in shown)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--where", "a>5 and a<10"], "several comparisons"),
        (["--where", "a>5,a<10"], "several comparisons"),
        (["--where", "country!=DE,FR"], "country not in DE,FR"),
        (["--where", "country<>DE"], "Write !="),
        (["--threshold", "DE=0.4,DE=0.9"], "two thresholds for 'DE'"),
        (["--require", "recall:1<=45"], "write 45%"),
        (["--threads", "1,5"], "not a whole number"),
    ],
)
def test_flags_that_would_be_misread_are_refused(flags, message, capsys):
    with pytest.raises(SystemExit):
        main(["score", "a.csv", "--truth", "y", "--score", "s", *flags])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("function", [ct.count_by, ct.sweep])
def test_replacing_some_slices_leaves_the_defaulted_ids_unknown(function, folder, capsys):
    rows = {"id": [1, 2, 3, 4, 5], "p": [0, 1, 0, 1, 1], "day": [1, 1, 2, 2, 2]}
    data = ct.scan(rows, truth_from={"id": [2, 4], "y": [1, 1]}, on="id", default_truth=0)
    function("y", "p", by="day", data=data).save("all.json")
    function("y", "p", by="day", data=data, where={"id": [3, 4]}).save("part.json")
    assert main(["merge", "all.json", "part.json", "--replace", "--save", "new.json", "--require", "defaulted<9"]) == 3
    errors = capsys.readouterr().err
    assert "replaces slices of 3 rows with slices of 2" in errors
    assert "defaulted<9, because it is undefined" in errors
    assert np.isnan(ct.load("new.json").total().defaulted)
    assert ct.load("new.json").to_dict()["defaulted"] is None
    assert (ct.load("new.json") | ct.load("all.json")).total().defaulted == 3
