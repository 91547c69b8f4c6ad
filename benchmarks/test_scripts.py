"""``pytest benchmarks``: the engines that the scripts time give the same results."""

import pytest

from benchmarks import analysis, files, inputs
from benchmarks.workloads import ARRAY_BYTES

ROWS = ARRAY_BYTES // 8


@pytest.mark.parametrize("engine", files.ENGINES)
@pytest.mark.parametrize(("kind", "name"), [("parquet", "int64, balanced"), ("csv", "text, 99.9%")])
def test_files(benchmark, tmp_path_factory, kind, name, engine):
    benchmark.group, shards = f"{kind}, {name}", files.generate(tmp_path_factory.getbasetemp(), kind, name, ROWS)
    assert benchmark.pedantic(files.ENGINES[engine], (shards,), rounds=3, warmup_rounds=1) == files.with_polars(shards)


@pytest.mark.parametrize("name", [*inputs.CASES, *inputs.GRID])
def test_inputs(benchmark, name):
    race = (inputs.GRID.get(name) or inputs.CASES[name][1])()
    benchmark.pedantic(inputs.checked(race).ours, rounds=3)


def test_the_analysis_script_runs():
    assert analysis.slices(ROWS, 10, 1) > 0
    assert all(analysis.drop_in(name, 100, True, 1)[1] > 0 for name in analysis.FUNCTIONS)
