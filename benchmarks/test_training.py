"""``pytest benchmarks``: one update of a training loop, ours and the rival's."""

import pytest

from benchmarks.training import CASES, contenders


@pytest.fixture(scope="module", params=CASES)
def updates(request):
    ours, rival, _ = contenders(CASES[request.param])
    return request.param, {"crosstally": ours, "rival": rival}


@pytest.mark.parametrize("who", ["crosstally", "rival"])
def test_update(benchmark, updates, who):
    """`contenders` has checked the counts."""
    benchmark.group, calls = updates
    benchmark.pedantic(calls[who], rounds=5, warmup_rounds=1, iterations=CASES[benchmark.group].updates)
