import json
from pathlib import Path

import pytest

import crosstally as ct
from crosstally._cli import main

SCORE = ["score", "t.csv", "--truth", "y", "--pred", "p"]
SWEEP = ["sweep", "t.csv", "--truth", "y", "--score", "s", "--positive", ">5"]


@pytest.fixture(autouse=True)
def _table(folder):
    Path("t.csv").write_text(
        "y,p,s,mask\n" + "ok,ok,0.1,0\nok,>5,0.6,0\n>5,>5,0.9,255\n>5,>5,0.5,1\n>5,ok,0.2,1\n" * 20
    )


@pytest.fixture
def status(capsys):
    def run(*arguments):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as error:
            code = error.code
        return code, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("command", "rule", "expected"),
    [
        (SCORE, "accuracy>=0.6", 0),
        (SCORE, "accuracy>60%", 3),
        (SCORE, "Recall:>5 >= 0.66", 0),
        (SCORE, "recall:>5.low>=0.66", 3),
        (SCORE, "mcc.high<0.5", 0),
        (SCORE, "recall:absent>=0", 3),
        ([*SCORE, "--labels", "ok,>5,new"], "recall:new<=1", 3),
        (SCORE, "recal:ok>=0.5", 2),
        (SCORE, "recall>=0.5", 2),
        (SCORE, "mcc=0.5", 2),
        (SCORE, "roc_auc>=0.5", 2),
        (SWEEP, "roc_auc>=0.66", 0),
        (SWEEP, "roc_auc.low>=0.66", 3),
        ([*SWEEP, "--no-exact"], "average_precision>0.9", 3),
        (SWEEP, "recall>=0.5", 2),
        ([*SWEEP, "--best", "f1"], "recall>=1", 0),
    ],
)
def test_a_rule_sets_the_exit_status(status, command, rule, expected):
    code, said = status(*command, "--require", rule)
    assert (code, bool(said)) == (expected, expected != 0)


def test_each_unmet_rule_gets_a_line_and_the_result_is_still_saved(status):
    rules = ["--require", "mcc>=0.6", "--require", "accuracy>0", "--require", "recall:ok>=0.8"]
    expected = (
        "crosstally: not met: mcc>=0.6, because it is 0.1667\ncrosstally: not met: recall:ok>=0.8, because it is 0.5\n"
    )
    assert status(*SCORE, *rules, "--save", "cm.json") == status("merge", "cm.json", *rules) == (3, expected)


def test_a_sweep_is_chosen_from_saved_merged_and_drawn(cli):
    found = json.loads(cli(*SWEEP, "--best", "recall", "--at-least", "precision=0.9", "--save", "a.json", "--json"))
    assert (found["total"], found["exact"], found["threshold"]) == (100, True, 0.9)
    assert (found["roc_auc"], found["matrix"]["counts"]) == (pytest.approx(2 / 3), [[20, 40], [0, 40]])
    cli(*SWEEP, "--no-exact", "--save", "b.json")
    assert "200 rows" in cli(
        "merge", "a.json", "b.json", "--cheapest", "1,50", "--plot", "c.png", "--curve", "roc", "--html", "c.html"
    )
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    assert "a.json, b.json" in Path("c.html").read_text()
    assert "is 0.5." in cli(
        *SWEEP, "--best", "f1", "--at-least", "recall=0.5", "--at-most", "false_positive_rate=0.1", fails=True
    )


def test_classes_are_mapped_and_slices_repeated(cli):
    found = json.loads(
        cli(
            "score",
            "t.csv",
            "--truth",
            "mask",
            "--pred",
            "p",
            "--map",
            "255=>5",
            "--map",
            "1=>5",
            "--map",
            "0=ok",
            "--json",
        )
    )
    assert found == json.loads(cli(*SCORE, "--labels", "ok,>5", "--json"))
    cli(*SCORE, "--by", "mask", "--by", "y", "--save", "g.json", "--html", "g.html")
    assert list(ct.load("g.json")) == [(0, "ok"), (1, ">5"), (255, ">5")]
    assert all(words in Path("g.html").read_text() for words in ("t.csv", "mask, y", "255, &gt;5"))
    assert "overwritten" in cli(*SCORE, "--html", "t.csv", fails=True)
