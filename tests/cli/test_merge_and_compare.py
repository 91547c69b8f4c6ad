import json
from pathlib import Path

import pytest

import crosstally as ct

COLUMNS = ["--truth", "y", "--pred", "p"]


@pytest.fixture(autouse=True)
def _shards(folder):
    (folder / "1.csv").write_text("g,y,p,q\nx,a,a,a\nx,b,a,b\ny,b,,b\n")
    (folder / "2.csv").write_text("g,y,p,q\nz,c,c,a\nx,b,c,b\n")


@pytest.mark.parametrize("more", [[], ["--by", "g"]])
def test_merged_shards_equal_one_count(cli, more):
    flags = [*COLUMNS, "--invalid", "wrong", *more]
    for shard in "12":
        cli("score", f"{shard}.csv", *flags, "--save", f"{shard}.result")
    assert cli("merge", "1.result", "2.result", "--json") == cli("score", "1.csv", "2.csv", *flags, "--json")


def test_results_that_do_not_add_are_named(cli):
    ct.count(["a"], ["a"]).save("text")
    ct.count([1], [1]).save("numbers")
    ct.count_by([1], [1], by=[0]).save("slices")
    assert "'numbers' does not fit" in cli("merge", "text", "numbers", fails=True)
    assert "only one was counted with --by" in cli("merge", "numbers", "slices", fails=True)
    assert "named 2 times" in cli("merge", "text", "./text", fails=True)
    assert "'1.csv' is damaged, or is not a saved" in cli("merge", "text", "1.csv", fails=True)


@pytest.mark.parametrize(
    ("flags", "metric"), [([], {}), (["--metric", "f1", "--label", "b"], {"metric": "f1", "label": "b"})]
)
def test_compare_equals_the_function(cli, flags, metric):
    found = json.loads(cli("compare", "?.csv", *COLUMNS, "--pred", "q", "--invalid", "wrong", *flags, "--json"))
    expected = ct.compare([*"abbcb"], ["a", "a", None, "c", "c"], [*"abbab"], invalid="wrong", **metric)
    assert (found["difference"], found["only_a"], found["only_b"], found["total"]) == (expected.difference, 1, 3, 5)
    assert found["p_value"] == pytest.approx(expected.p_value, abs=0.03)


def test_compare_needs_two_models_and_rows(cli):
    assert "--pred twice" in cli("compare", "1.csv", *COLUMNS, fails=True)
    Path("w.csv").write_text("y,p,q,w\n1,1,0,3\n0,0,0,2\n")
    assert "--no-frequencies" in cli("compare", "w.csv", *COLUMNS, "--pred", "q", "--weight", "w", fails=True)
