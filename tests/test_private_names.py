"""The names of other libraries that crosstally uses although they are not public. Each test says what to mend."""

import importlib
import inspect
import pkgutil

import dask.dataframe as dd
import numba
import pandas as pd
import torchmetrics
from numba.core import caching, compiler_lock, serialize
from numba.core.options import DefaultOptions

import crosstally as ct
from crosstally._inputs.lazy import _origin, is_shuffled


def test_what_the_kernel_cache_uses_of_numba():
    mend = "Numba has changed. Mend kernels/crosstally_kernels/jit.py."
    cache = caching.FunctionCache(test_what_the_kernel_cache_uses_of_numba)
    assert all(hasattr(getattr(cache, "_cache_file", None), name) for name in ("load", "save")), mend
    assert hasattr(cache, "cache_path"), mend
    assert hasattr(numba.njit(lambda: 0), "_cache"), mend
    assert hasattr(DefaultOptions, "_nrt"), mend
    assert hasattr(compiler_lock.global_compiler_lock, "acquire"), mend
    assert hasattr(serialize, "dumps"), mend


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
