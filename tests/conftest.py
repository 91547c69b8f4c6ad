from functools import partial

import pytest

import crosstally as ct
from crosstally._counting import threads
from crosstally._inputs import batch
from tests.helpers import ROOT


@pytest.fixture(params=["numpy", "numba"])
def backend(request):
    """Naming a backend makes a missing one fail instead of falling back."""
    return request.param


@pytest.fixture
def count(backend):
    return partial(ct.count, backend=backend)


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few thousand rows cross every boundary: blocks, threads, reviews and padded discovery."""
    monkeypatch.setattr(batch, "VIEW_ROWS", 700)
    monkeypatch.setattr(batch, "COPY_ROWS", 300)
    monkeypatch.setattr(threads, "ROWS_PER_THREAD", 100)
    monkeypatch.setattr(threads, "PADDING_ROWS", 500)
    monkeypatch.setattr("crosstally._counting.tally.REVIEW_ROWS", 90)
    monkeypatch.setattr("crosstally._counting.discovery._SAMPLE", 4)


@pytest.fixture
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder
