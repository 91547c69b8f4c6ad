"""Settings shared by the tests and the doctests."""

import pytest
from hypothesis import HealthCheck, settings

import crosstally as ct

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _doctest_setting(request):
    if isinstance(request.node, pytest.DoctestItem):
        names = request.getfixturevalue("doctest_namespace")
        names["cm"] = ct.ConfusionMatrix([[4, 3], [1, 2]], labels=["no", "yes"])
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
