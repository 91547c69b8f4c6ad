"""``pytest benchmarks``: one update of a training loop, ours and the rival's."""

import pytest

from benchmarks.training import CASES, contenders


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param, contenders(CASES[request.param])


@pytest.mark.parametrize("who", ["ours", "rival"])
def test_update(benchmark, case, who):
    benchmark.group, setup = case
    benchmark.pedantic(getattr(setup, who), rounds=5, warmup_rounds=1, iterations=CASES[benchmark.group].updates)
    assert setup.accuracy[who]() == pytest.approx(setup.accuracy["expected"]())
