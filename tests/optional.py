"""The libraries that only the `dev` extra installs. Without one, a test that uses it skips, and says what it needs.

``from tests.optional import torch`` gives the library, or else a stand-in that skips the test which calls it. The other
tests of that file then still run. A plain ``import torch`` skips the whole file, or the test in which it stands.
"""

import doctest
import os
import shutil
from importlib import import_module
from importlib.util import find_spec

import pytest

#: By the names that the tests give them.
_MODULES = {
    "da": "dask.array",
    "datasets": "datasets",
    "dd": "dask.dataframe",
    "drop_in": "crosstally.torchmetrics",
    "ibis": "ibis",
    "pl": "polars",
    "sms": "statsmodels.stats.api",
    "torch": "torch",
}
LIBRARIES = {
    *("cupy", "cupy_backends", "dask", "datasets", "deltalake", "distributed", "ibis", "jax", "lightning", "lm_eval"),
    *("matplotlib", "polars", "pyiceberg", "pyspark", "statsmodels", "torch", "torchmetrics", "transformers"),
}


def _reason(library):
    return f"needs {library}, from the dev extra"


class _Absent:
    def __init__(self, library):
        self._library = library

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __call__(self, *_, **__):
        pytest.skip(_reason(self._library))


def __getattr__(name):
    if name not in _MODULES:
        raise AttributeError(name)
    try:
        return import_module(_MODULES[name])
    except ImportError as error:
        if (library := absent_library(error)) is None:
            raise
        return _Absent(library)


def absent_library(error):
    """The library of `LIBRARIES` whose absence caused an error, or None."""
    if isinstance(error, doctest.UnexpectedException):
        error = error.exc_info[1]
    while error is not None:
        if isinstance(error, ModuleNotFoundError):
            library = (error.name or "").partition(".")[0]
            if library in LIBRARIES and not find_spec(library):
                return library
        error = error.__cause__ or error.__context__
    return None


def needs(*libraries):
    """A mark for a test that never imports these itself, because a command or another process does."""
    absent = [library for library in libraries if not find_spec(library)]
    return pytest.mark.skipif(bool(absent), reason=_reason(" and ".join(absent)))


def check_can_plot(arguments):
    """A command turns the error for a missing library into a message, so a test of one that plots must look first."""
    if "--plot" in arguments and not find_spec("matplotlib"):
        pytest.skip(_reason("matplotlib"))


def needs_programs(*programs):
    absent = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(absent), reason=f"needs {' and '.join(absent)} on the path")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that skips, unless it is marked may_skip")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    _settle(report, collector, report.call.excinfo)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    _settle(report, item, call.excinfo)
    return report


def _settle(report, node, raised):
    """Skip what failed for want of a library. Under --no-skips, fail what skipped."""
    if report.failed and raised and (library := absent_library(raised.value)):
        report.outcome = "skipped"
        report.longrepr = (os.fspath(node.path), 0, f"Skipped: {_reason(library)}")
    may_skip = node.get_closest_marker("may_skip") or node.get_closest_marker("card")
    if report.skipped and node.config.getoption("no_skips") and not may_skip:
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]}. With --no-skips, that is a failure."
