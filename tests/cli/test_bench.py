import json

import pytest

from crosstally._backends.numba_backend import NumbaFiller
from crosstally._bench import measure
from crosstally._bench.timing import Timing
from crosstally._bench.workloads import Workload
from tests.optional import needs


def test_figures_follow_from_the_times(cli):
    result = json.loads(cli("bench", "--rows", "1e5", "--classes", 10, "--skew", "90%", "--repeats", 1, "--json"))
    assert result["workload"] == {"rows": 100_000, "classes": 10, "dtype": "uint8", "skew": 0.9}
    assert [figures["backend"] for figures in result["results"]][:2] == ["numpy", "numba"]
    for figures in result["results"][:2]:
        assert figures["gb_per_second"] == pytest.approx(200_000 / figures["seconds"] / 1e9)
        assert figures["share_of_read_limit"] == result["read_limit"]["seconds"] / figures["seconds"]


def test_the_table_names_each_backend(cli):
    names = [line.split("  ")[0] for line in cli("bench", "--rows", 999, "--repeats", 1).splitlines()]
    assert {"numpy", "numba", "read limit"} <= set(names)


@pytest.mark.parametrize("rows", [1, 100, 10_000])
def test_no_share_of_the_read_limit_is_above_one(cli, monkeypatch, rows):
    monkeypatch.setattr(measure, "_time_of_reading", lambda *_: Timing(60))
    result = json.loads(cli("bench", "--rows", rows, "--input", "scores", "--repeats", 1, "--json"))
    assert max(figures["share_of_read_limit"] for figures in result["results"]) == 1


def test_a_grid_of_sizes_says_who_leads_where(cli, folder):
    result = json.loads(cli("bench", "--grid", "--rows", 2000, "--repeats", 1, "--json", "--plot", "grid.svg"))
    assert [each["rows"] for each in result["grid"]] == [100, 300, 1000, 2000]
    for each in result["grid"]:
        (lead,) = [lead for lead in result["leads"] if lead["from_rows"] <= each["rows"] <= lead["to_rows"]]
        assert lead["backend"] == min(each["results"], key=lambda figures: figures["seconds"])["backend"]
    assert "leads" in (folder / "grid.svg").read_text()
    assert "numpy ms" in cli("bench", "--grid", "--rows", 200, "--repeats", 1)


def test_a_file_takes_the_flags_of_score(cli, folder):
    (folder / "run.csv").write_text("y,s,day\nok,0.1,a\nfraud,0.9,a\nok,0.7,b\nok,0.2,c\n")
    question = ["run.csv", "--truth=y", "--score=s", "--threshold=0.5", "--positive=fraud", "--by=day"]
    question += ["--where=day=a", "--where=day=b", "--backend=numpy", "--backend=numba", "--repeats=1"]
    result = json.loads(cli("bench", *question, "--json"))
    assert (result["rows"], result["agreeing"], result["auto"]) == (3, ["numpy", "numba"], "numpy")
    assert "auto picks numpy" in cli("bench", *question)
    assert "--rows is for generated labels" in cli("bench", *question, "--rows=5", fails=2)
    assert "name --truth" in cli("bench", "run.csv", fails=2)


def test_a_wrong_backend_is_caught(cli, monkeypatch):
    once = NumbaFiller.__call__
    monkeypatch.setattr(NumbaFiller, "__call__", lambda *arguments: min(once(*arguments), once(*arguments)))
    assert "numba backend's counts are wrong" in cli("bench", "--rows", 999, fails=True)


def test_classes_must_fit_the_dtype(cli):
    assert "uint8 cannot hold 300 classes" in cli("bench", "--classes", 300, "--dtype", "uint8", fails=True)


@pytest.mark.parametrize(("skew", "largest", "right"), [(0.9, 0.9, 0.9), (0, 0.1, 0.75)])
def test_workloads_have_the_stated_mix(skew, largest, right):
    truth, pred = Workload(200_000, 10, "uint8", skew).generate()
    assert max((truth == label).mean() for label in range(10)) == pytest.approx(largest, abs=0.005)
    assert (truth == pred).mean() == pytest.approx(right, abs=0.005)


def test_info_lists_the_backends(cli):
    assert json.loads(cli("info", "--json"))["backends"]["numba"]["usable"]
    assert "numba backend  usable: Numba" in cli("info")


@needs("torch", "polars")
@pytest.mark.parametrize(
    ("kind", "peer"),
    [("logits", "torch.argmax"), ("scores", "np.bincount"), ("weights", "np.bincount"), ("text", "Polars group_by")],
)
def test_other_inputs_are_timed_beside_their_peers(cli, kind, peer):
    result = json.loads(cli("bench", "--input", kind, "--rows", 5000, "--repeats", 1, "--json"))
    assert result["input"] == kind
    assert {"numpy", "numba", peer} <= {row["backend"] for row in result["results"]}


def test_a_threshold_takes_two_classes(cli):
    assert "two classes" in cli("bench", "--input", "scores", "--classes", 3, fails=True)
