"""The names of other libraries that crosstally uses although they are not public. Each test says what to mend."""

import importlib
import inspect
import pkgutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torchmetrics
from numba.core import compiler_lock
from numba.core.options import DefaultOptions

import crosstally as ct
from crosstally._files.formats.parquet_footer import open_reader
from crosstally._inputs.lazy import _origin, is_shuffled
from crosstally_kernels.processors import X86_LEVELS
from tests.optional import dd


def test_what_the_kernels_use_of_numba():
    mend = "Numba has changed. Mend jit.py or loading.py in kernels/crosstally_kernels."
    assert hasattr(DefaultOptions, "_nrt"), mend
    assert hasattr(compiler_lock.global_compiler_lock, "acquire"), mend


def test_what_the_kernels_use_of_numpy():
    features = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    needed = {name for level in X86_LEVELS for name in level.needs if not name.startswith("X86_V")}
    assert needed <= set(features), "NumPy has changed. Mend processors.py in kernels/crosstally_kernels."


def test_the_reader_within_a_parquet_file(tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "a.parquet")
    reader = open_reader(pa.OSFile(str(tmp_path / "a.parquet")))
    mend = "PyArrow has changed. Mend open_reader in _files/formats/parquet_footer.py."
    assert type(reader) is type(pq.ParquetFile(tmp_path / "a.parquet").reader), mend
    assert reader.column_paths == [["a"]], mend


def test_a_shuffle_shows_in_dasks_steps():
    frame = dd.from_pandas(pd.DataFrame({"a": range(8), "b": range(8)}), npartitions=2)
    found = [is_shuffled(each.b) for each in (frame, frame.shuffle("a"), frame.merge(frame[["a"]], broadcast=False))]
    assert found == [False, True, True], "Dask has changed. Mend is_shuffled in _inputs/lazy.py."


def test_frames_from_one_merge_share_their_origin():
    frame = dd.from_pandas(pd.DataFrame({"a": range(8), "b": range(8)}), npartitions=2)
    one, other = frame.merge(frame[["a"]]), frame.merge(frame[["b"]])
    assert _origin(one.a) == _origin(one.b) != _origin(other.b), "Dask has changed. Mend _origin in _inputs/lazy.py."


def test_what_confusion_metric_uses_of_torchmetrics():
    missing = {"_update_count", "_computed", "_forward_cache"} - set(vars(torchmetrics.SumMetric()))
    missing |= {"_save_to_state_dict", "_load_from_state_dict"} - set(dir(torchmetrics.Metric))
    assert not missing, "torchmetrics has changed. Mend src/crosstally/torchmetrics/_base.py."


def test_the_source_of_every_public_name_can_be_found():
    for name in ct.__all__:
        assert f" {name}(" in inspect.getsource(getattr(ct, name)) or f" {name}:" in inspect.getsource(
            getattr(ct, name)
        )


def test_every_docstring_example_is_collected():
    import doctest

    for found in pkgutil.walk_packages(ct.__path__, "crosstally."):
        if not found.name.endswith("__main__"):
            module = importlib.import_module(found.name)
            collected = sum(len(test.examples) for test in doctest.DocTestFinder().find(module))
            assert collected >= inspect.getsource(module).count(">>> "), found.name
