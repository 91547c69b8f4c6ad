import pytest

from tests.helpers import ROOT
from tests.platforms.building import built, unpacked


@pytest.fixture(scope="session")
def source_archive(tmp_path_factory):
    return built("sdist", ROOT, tmp_path_factory.mktemp("archive"))


@pytest.fixture(scope="session")
def wheel(source_archive, tmp_path_factory):
    """The wheel as it is released: built from the source archive, with the kernels for this platform."""
    project = unpacked(source_archive, tmp_path_factory.mktemp("project"))
    return built("wheel", project, tmp_path_factory.mktemp("wheel"))
