"""``pytest benchmarks``: the engines that the scripts time give the same results."""

import json

import numpy as np
import pytest

from benchmarks import (
    analysis,
    combinations,
    commands,
    decisions,
    engines,
    files,
    gpu,
    gpu_host,
    inputs,
    jobs,
    plumbing,
    queries,
    runs,
    sweeps,
)
from benchmarks.job_list import JOBS
from benchmarks.payments import Files
from benchmarks.workloads import ARRAY_BYTES

ROWS = ARRAY_BYTES // 8


@pytest.mark.parametrize("case", files.CASES, ids=str)
def test_files(benchmark, tmp_path, case):
    benchmark.pedantic(files.checked_calls(tmp_path, case._replace(rows=ROWS))["crosstally"], rounds=3)


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_a_job_and_its_rivals_count_the_same_rows(tmp_path, job):
    written = Files(tmp_path, 0.002)
    calls = jobs.as_calls(job, [getattr(written, name) for name in job.files], ["crosstally", "DuckDB", "Polars"])
    ours = calls["crosstally"]()
    ours = getattr(ours, "matrix_a", ours)
    total = (ours.total() if callable(ours.total) else ours).total * (1 + job.command.startswith("compare"))
    assert sum(row[-1] for row in calls["DuckDB"]()) == pytest.approx(total)
    assert calls["Polars"]()[:, -1].sum() == pytest.approx(total)


@pytest.mark.parametrize("name", decisions.JOBS)
def test_decisions(benchmark, tmp_path, name):
    benchmark.pedantic(decisions.checked_calls(Files(tmp_path, 0.002), name)["ours"], rounds=1)


@pytest.mark.parametrize("name", engines.QUESTIONS)
def test_engines(benchmark, tmp_path, name):
    benchmark.pedantic(engines.checked_calls(Files(tmp_path, 0.002), name)["engine"], rounds=1)


def test_a_whole_command_is_measured():
    assert all(float(cell) > 0 for cell in commands.tiny_csv(1).split("|")[2:-1])


def test_a_ranking_of_files_is_measured(tmp_path):
    assert min(runs.measured(list(runs.generate(tmp_path, "csv", 3, 1000)), runs.QUESTIONS["Accuracy"])) > 0


@pytest.mark.parametrize("name", [*inputs.CASES, *inputs.GRID])
def test_inputs(benchmark, name):
    race = (inputs.GRID.get(name) or inputs.CASES[name][1])()
    benchmark.pedantic(inputs.checked(race).ours, rounds=3)


@pytest.mark.parametrize("name", queries.QUERIES)
def test_queries(benchmark, tmp_path, name):
    benchmark.pedantic(queries.checked_calls(name, queries.QUERIES[name].files(tmp_path, ROWS))["crosstally"], rounds=3)


def test_the_sweep_script_runs():
    assert min(sweeps.against_the_limit(*sweeps.scored(np.random.default_rng(0), 0, ROWS, 0.5).values(), 1)) > 0


def test_the_host_time_of_a_gpu_update_is_measured():
    assert min(gpu_host.microseconds(3).values()) > 0


def test_the_gpu_run_goes_on_after_a_failure_or_a_hang(tmp_path):
    programs = {"raise SystemExit(1)": 20, "print('{\"a\": 1}'); import time; time.sleep(60)": 2, "pass": 20}
    steps = [gpu.Step(code, [["-c", code]], limit) for code, limit in programs.items()]
    assert gpu.run_all(steps, 1, tmp_path / "out")
    steps = json.loads((tmp_path / "out").read_text())["steps"]
    assert [(s["outcome"], s["figures"]) for s in steps] == [("failed", []), ("timed out", [{"a": 1}]), ("passed", [])]


def test_a_time_limit_keeps_the_names_of_the_tests_that_failed(tmp_path):
    tests = "import time\ndef test_good(): pass\ndef test_bad(): 1 / 0\ndef test_stuck(): time.sleep(60)"
    (tmp_path / "test_some.py").write_text(tests)
    command = ["-m", "pytest", "-v", "--rootdir", str(tmp_path), str(tmp_path)]
    result = gpu.run_step(gpu.Step("tests", [command], 8), 8)
    assert (result["outcome"], result["tests"]["passed"]) == ("timed out", 1)
    named = [test.partition("::")[2] for kind in ("failed", "unfinished") for test in result["tests"][kind]]
    assert named == ["test_bad", "test_stuck"]


def test_the_card_tests_are_shared_out_once_each():
    shared, alone = gpu.steps_of_tests(10)
    tests = [word for command in shared.commands for word in command if "::" in word]
    assert len(tests) == len(set(tests)) > 100
    assert gpu.ALONE in alone.commands[0]


def test_the_analysis_script_runs():
    assert analysis.slices(ROWS, 10, 1) > 0
    assert min(*analysis.multilabel(1000, 1).values(), analysis.per_image(8, 3, "uint8", 0, 1)) > 0
    assert min(analysis.clusters(ROWS, 2, 1), analysis.samples((2, 64, 64), 3, "uint8", 1)) > 0
    assert min(analysis.combined(ROWS, 1).values()) > 0
    assert min(analysis.table_of_slices(10, "accuracy")) > 0
    assert all(analysis.drop_in(name, 100, True, 1)[1] > 0 for name in analysis.FUNCTIONS)


def test_the_combined_questions_count_every_row():
    for case in combinations.cases(5000).values():
        assert "5,000" in str(case.ours())


def test_the_plumbing_is_measured(tmp_path):
    assert plumbing.import_milliseconds("json", 1) > 0
    for ours, theirs in plumbing.races(Files(tmp_path, 0.002), 1000).values():
        assert ours().total > 0
        assert theirs() is not None
