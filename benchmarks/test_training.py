"""``pytest benchmarks``: one update of a training loop, ours and the rival's."""

import pytest

from benchmarks import drop_in
from benchmarks.training import CASES, contenders


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param, contenders(CASES[request.param])


@pytest.mark.parametrize("who", ["ours", "rival"])
def test_update(benchmark, case, who):
    benchmark.group, setup = case
    benchmark.pedantic(getattr(setup, who), rounds=5, warmup_rounds=1, iterations=CASES[benchmark.group].updates)
    assert setup.accuracy[who]() == pytest.approx(setup.accuracy["expected"]())


@pytest.mark.parametrize("name", drop_in.CASES)
def test_the_drop_in(benchmark, name):
    """`contenders` compares its result with torchmetrics'."""
    ours, _ = drop_in.contenders(drop_in.CASES[name], "update")
    benchmark.pedantic(ours, rounds=5)
