import shutil
import sys
from functools import partial

import pytest

import crosstally as ct
from crosstally._cli import main
from crosstally._engine.driver import arrays
from crosstally._inputs import batch
from tests.helpers import ROOT
from tests.optional import check_can_plot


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
    monkeypatch.setattr("crosstally._inputs.encoder.Encoder.block_rows", 300)
    monkeypatch.setattr("crosstally._backends.numba_backend.NumbaBackend.block_rows", 300)
    monkeypatch.setattr("crosstally._backends.numba_backend._FIRST_CAPACITY", 2)
    monkeypatch.setattr("crosstally._inputs.chunked._SHORT_CHUNK", 200)
    monkeypatch.setattr(arrays, "ROWS_PER_THREAD", 100)
    monkeypatch.setattr("crosstally._inputs.encoder.FIRST_LOOK", 3)
    monkeypatch.setattr("crosstally._core.histogram._WAITING_ENTRIES", 3000)
    monkeypatch.setattr("crosstally._engine.prepare.FIRST_ROWS", 5)
    monkeypatch.setattr("crosstally._engine.driver.run.PADDING_ROWS", 500)
    monkeypatch.setattr("crosstally._engine.driver.run.VALIDATED_ROWS", 90)
    monkeypatch.setattr("crosstally._engine.driver.run.SAMPLED_ROWS", 4)
    monkeypatch.setattr("crosstally._engine.driver.run._FEW_CELLS", 40)
    monkeypatch.setattr("crosstally._engine.driver.run._FEW_CELLS_ON_A_DEVICE", 40)
    monkeypatch.setattr("crosstally._backends.numba_backend.FEWEST_ROWS", 100)
    monkeypatch.setattr("crosstally_kernels.grouping._SHORTEST_RUN", 20)


@pytest.fixture
def unbuilt(tmp_path):
    """The environment of a new process that has no kernels: none that were built, and none in its cache."""
    shutil.copytree(ROOT / "kernels", tmp_path / "kernels", ignore=shutil.ignore_patterns("__pycache__", "built"))
    return {"NUMBA_CACHE_DIR": tmp_path / "cache", "PYTHONPATH": tmp_path / "kernels"}


@pytest.fixture
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(capsys, folder):
    """Run a command; return its output, or what it says on standard error if it should fail or warn.

    `fails` is True, or the exit status if that is not 1.
    """

    def run(*arguments, fails=False, warns=False):
        check_can_plot(arguments)
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert code == int(fails), err
        assert (bool(out), bool(err)) == (not fails, bool(fails or warns)), err
        return err or out

    return run


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": False, "spark.driver.host": "127.0.0.1", "spark.sql.shuffle.partitions": 2}
    settings["spark.sql.warehouse.dir"] = str(tmp_path_factory.mktemp("warehouse"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        yield session
        session.stop()
