"""What the host asks of the device, as the shim records it."""

import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import crosstally as ct
from crosstally._backends import choose_for_device
from crosstally._backends.cuda import launch
from crosstally._backends.torch.backend import TorchBackend
from crosstally.metrics import f1_score
from tests.gpu.shim import SanitizerError
from tests.helpers import run_python

LABELS = np.arange(4096, dtype="i4") % 5


def test_a_warm_update_is_one_launch_on_the_current_stream(shim):
    cupy = shim()
    acc, labels = ct.Accumulator(labels=[4, 3, 2, 1, 0]), cupy.asarray(LABELS)
    acc.update(labels, labels)
    cupy.log.clear()
    for view in (labels, labels[1:], labels[::2]):
        with cupy.cuda.Stream(non_blocking=True) as stream:
            acc.update(view, view)
        assert cupy.launches[-1].stream == stream.ptr
    assert cupy.log == ["launch"] * 3
    # The tuned kernel takes any alignment, and the general one any strides.
    assert [launched.name.split("<")[0] for launched in cupy.launches[-3:]] == ["fill_pairs", "fill_pairs", "fill_rows"]
    assert acc.compute().total == 4096 * 2 + 4095 + 2048


def test_reset_waits_for_queued_updates(shim):
    cupy = shim()
    acc, labels = ct.Accumulator(num_classes=5), cupy.asarray(LABELS)
    acc.update(labels, labels)
    acc.reset()
    assert acc.compute().total == 0


def test_each_batch_is_counted_on_its_own_device(shim):
    cupy = shim()
    acc, first = ct.Accumulator(num_classes=5), cupy.asarray(LABELS)
    with cupy.cuda.Device(1):
        second = cupy.asarray(LABELS)
    acc.update(second, second)
    acc.update(first, first)
    assert [launched.device for launched in cupy.launches] == [1, 0]
    assert acc.compute().total == 8192
    with pytest.raises(ValueError, match="y_true is on cuda:0, y_pred is on cuda:1"):
        acc.update(first, second)


def test_auto_leaves_host_data_on_the_host(shim):
    cupy = shim()
    assert ct.count(np.tile(LABELS, 500), np.tile(LABELS, 500)).total == 4096 * 500
    assert not cupy.log


def test_a_tensor_uses_torchs_stream_and_waits_for_another_librarys(shim, monkeypatch):
    import torch

    class CudaTensor(torch.Tensor):
        is_cuda, device = True, torch.device("cuda", 0)

    cupy = shim()
    torchs = cupy.cuda.Stream()
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: SimpleNamespace(cuda_stream=torchs.ptr))
    truth, pred = torch.from_numpy(cupy.asarray(LABELS)).as_subclass(CudaTensor), cupy.asarray(0 * LABELS)
    cupy.cuda.get_current_stream().launch_host_func(lambda _: np.copyto(pred, LABELS), None)
    acc = ct.Accumulator(num_classes=5)
    acc.update(truth[1::2], pred[1::2])
    torchs.synchronize()
    assert cupy.launches[-1].stream == torchs.ptr
    assert (acc.compute().total, acc.compute().accuracy()) == (2048, 1)

    # As for a DTensor.
    monkeypatch.setattr(CudaTensor, "data_ptr", lambda self: 0)
    with pytest.raises(ValueError, match="y_true is a CudaTensor that has no memory"):
        acc.update(truth, pred)


def test_a_dlpack_array_is_kept_alive_until_it_is_counted(shim):
    class Foreign:
        def __dlpack_device__(self):
            return 2, 0

    cupy, imported, foreign = shim(), [], Foreign()
    foreign.exported, from_dlpack = cupy.asarray(LABELS), cupy.from_dlpack
    cupy.from_dlpack = lambda data: (array := from_dlpack(data), imported.append(weakref.ref(array)))[0]
    acc = ct.Accumulator(num_classes=5)
    acc.update(foreign, foreign)
    assert all(array() is not None for array in imported[:2])
    acc.update(foreign, foreign)
    assert all(array() is not None for array in imported[-2:])
    assert acc.compute().total == 2 * 4096
    assert all(array() is None for array in imported)


@pytest.mark.parametrize("rows", [1, 2**32 + 5, 2**45])
def test_no_block_gets_2_to_the_32_rows(rows):
    blocks = launch.grid(SimpleNamespace(multiprocessors=1), rows, 16)
    sweep = launch.THREADS * 16
    assert -(-rows // (blocks * sweep)) * sweep < 2**32


@pytest.mark.parametrize(
    ("sanitizer", "sound", "planted", "finding"),
    [
        ("thread", "[i] = 0;\n        }\n        __syncthreads();", "[i] = 0;\n        }", "data race"),
        ("address", "cell < settings.table_rows * settings.table_columns;", "cell <= 26;", "overflow"),
        ("address", "first_grouped + thread * ROWS);", "1 + thread * ROWS);", "misaligned"),
    ],
)
def test_the_sanitizers_catch_planted_faults(shim, sanitizer, sound, planted, finding):
    cupy = shim(sanitizer)
    cupy.edit = lambda code: code.replace(sound, planted)
    with pytest.raises(SanitizerError, match=finding):
        ct.count(cupy.asarray(LABELS), cupy.asarray(LABELS), num_classes=5)


def test_without_cupy_the_error_gives_the_install_command():
    code = """
        import sys; sys.modules["cupy"] = None
        import crosstally as ct
        try:
            ct.count([0], [0], backend="cupy")
        except RuntimeError as error:
            print(error)
    """
    assert 'pip install ".[cuda12]"' in run_python(code)


def test_without_a_device_the_error_says_so():
    pytest.importorskip("cupy")
    reason = run_python("import crosstally; print(crosstally.backends()['cupy'])", CUDA_VISIBLE_DEVICES="")
    assert "usable=False, reason='CuPy found no NVIDIA driver or no device" in reason


def test_the_scikit_learn_functions_take_device_arrays(cupy):
    truth, pred = np.random.default_rng(0).integers(3, size=(2, 24))
    options = {"average": "macro", "zero_division": 0}
    for sides in ([truth, pred, truth + 1], [truth.reshape(8, 3) > 0, pred.reshape(8, 3) > 0, truth[:8] + 1]):
        y, p, weights = map(cupy.asarray, sides)
        assert f1_score(y, p, sample_weight=weights, **options) == pytest.approx(
            f1_score(*sides[:2], sample_weight=sides[2], **options)
        )


def test_whole_weights_on_a_device_need_to_be_explained_for_an_interval(cupy):
    labels = cupy.asarray(np.arange(1, 5))
    with pytest.raises(ValueError, match="may count rows or be sampling weights"):
        ct.count(labels, labels, sample_weight=labels).interval("accuracy")


def test_a_repeated_layout_is_not_worked_out_again(shim, monkeypatch):
    cupy, acc = shim(), ct.Accumulator(num_classes=5)
    first, second = cupy.asarray(LABELS), cupy.asarray(LABELS[::-1])
    acc.update(first, first)
    with monkeypatch.context() as patch:
        patch.setattr(launch, "Launcher", None)
        acc.update(first, second)
    acc.update(first[1:], second[:-1])
    assert acc.compute() == sum(
        ct.count(*pair) for pair in [(LABELS, LABELS), (LABELS, LABELS[::-1]), (LABELS[1:], LABELS[:0:-1])]
    )


def test_a_count_takes_its_memory_from_the_pool(shim):
    cupy = shim()
    ct.count(cupy.asarray(LABELS), cupy.asarray(LABELS))
    assert "take from the pool" in cupy.log
    assert "allocate" not in cupy.log


def test_forward_waits_once_and_fetches_margins(shim, monkeypatch):
    from crosstally.torchmetrics import ConfusionMetric

    cupy, metric = shim(), ConfusionMetric(300, "accuracy")
    truth, pred = cupy.asarray(LABELS), cupy.asarray(LABELS % 4)
    metric(truth, truth)
    cupy.log.clear()
    sizes, copy = [], cupy.cuda.runtime.memcpyAsync
    monkeypatch.setattr(cupy.cuda.runtime, "memcpyAsync", lambda *given: (sizes.append(given[2]), copy(*given)))
    assert metric(pred, truth) == (LABELS < 4).mean()
    assert cupy.log.count("wait") == 1
    assert sum(sizes) < 8 * 5 * 300
    assert metric.confusion_matrix() == ct.count(np.tile(LABELS, 2), np.append(LABELS, LABELS % 4), num_classes=300)


def test_a_column_with_only_the_cuda_array_interface(shim):
    class Column:
        def __init__(self, array, **more):
            self.array, self.more = array, more

        @property
        def __cuda_array_interface__(self):
            return {"shape": self.array.shape, "typestr": "<i4", "data": (self.array.data.ptr, False)} | self.more

    cupy, acc = shim(), ct.Accumulator(num_classes=5)
    column = Column(cupy.asarray(LABELS), stream=77)
    acc.update(column, column)
    assert cupy.launches[-1].stream == 77
    held, column = weakref.ref(column), None
    assert held() is not None
    assert acc.compute().total == 4096
    with pytest.raises(ValueError, match="y_true has a mask"):
        acc.update(Column(cupy.asarray(LABELS), mask=object()), cupy.asarray(LABELS))
    acc.update(column := Column(cupy.asarray(LABELS)), column)
    held, column = weakref.ref(column), None
    acc.reset()
    assert held() is None


def test_auto_takes_torch_where_cupy_cannot_compile(shim):
    import torch

    def no_compiler(code):
        raise RuntimeError("Failed to find CUDA headers.\nPlease install them.")

    shim().edit = no_compiler
    assert "cannot compile a kernel (Failed to find CUDA headers.)" in ct.backends()["cupy"].reason
    assert isinstance(choose_for_device("auto", [torch.zeros(3)]), TorchBackend)


def test_weighted_slices_of_undeclared_classes_take_one_pass_to_find_and_one_to_count(shim):
    cupy = shim()
    labels, slices, weights = map(cupy.asarray, (LABELS, LABELS[::-1] % 3, LABELS / 4))
    assert ct.count_by(labels, labels, by=slices, sample_weight=weights).total().total == LABELS.sum() / 4
    kernels = [launched.name.split("<")[0] for launched in cupy.launches]
    assert kernels[kernels.index("discover_values") :] == ["discover_values", "fill_rows"]
