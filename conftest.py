"""Settings shared by the tests and the doctests."""

import os
import sys
import zlib
from collections import defaultdict
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

import crosstally as ct

pytest_plugins = ["tests.optional"]
# To find the examples in a module, pytest imports it. These cannot be imported without their library.
collect_ignore_glob = [f"src/crosstally/{library}*" for library in ("jax", "torch") if not find_spec(library)]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "Agg"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # The drop-in's classes carry torchmetrics' docstrings, whose examples run torchmetrics' own classes.
    items[:] = [item for item in items if not item.name.startswith("crosstally.torchmetrics.classification.")]
    for item in items:
        if "shared_data" in item.fixturenames:
            item.add_marker(pytest.mark.may_skip)
    _leave_most_cases_to_the_slow_run(items)
    # The few tests that need a longer time limit go first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: item.get_closest_marker("timeout") is None)


def _leave_most_cases_to_the_slow_run(items):
    """Of a test that is marked ``wide(quick=n)``, the default run takes n cases, which are always the same."""
    cases_of = defaultdict(list)
    for item in items:
        if item.get_closest_marker("wide") and not item.get_closest_marker("slow"):
            cases_of[item.function].append(item)
    for cases in cases_of.values():
        cases.sort(key=lambda case: zlib.crc32(case.name.encode()))
        for case in cases[cases[0].get_closest_marker("wide").kwargs["quick"] :]:
            case.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _no_work_so_far(monkeypatch):
    """The choice of "auto" must not depend on the tests that ran before."""
    monkeypatch.setattr("crosstally._backends._work_done", 0)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(autouse=True)
def _doctest_setting(request):
    if isinstance(request.node, pytest.DoctestItem):
        names = request.getfixturevalue("doctest_namespace")
        names["cm"] = ct.ConfusionMatrix([[4, 3], [1, 2]], labels=["no", "yes"])
        names["groups"] = ct.count_by([1, 0, 1, 1], [1, 0, 0, 1], by=["law", "law", "law", "art"])
        names["sw"] = ct.sweep([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
