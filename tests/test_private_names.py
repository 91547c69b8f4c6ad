"""The names of other libraries that crosstally uses although they are not public. Each test says what to mend."""

import importlib
import inspect
import pkgutil
from pathlib import Path

import dask.dataframe as dd
import llvmlite
import numba
import pandas as pd
import torchmetrics
from numba.core import codegen, compiler_lock
from numba.core.options import DefaultOptions

import crosstally as ct
from crosstally._inputs.lazy import _origin, is_shuffled


def test_what_the_kernels_use_of_numba():
    mend = "Numba has changed. Mend jit.py, bridge.py or cache.py in kernels/crosstally_kernels."
    assert hasattr(DefaultOptions, "_nrt"), mend
    assert hasattr(compiler_lock.global_compiler_lock, "acquire"), mend
    assert hasattr(codegen.CPUCodeLibrary, "serialize_using_object_code"), mend
    assert all(Path(library.__file__).with_name("_version.py").exists() for library in (numba, llvmlite)), mend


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
