"""The same tests run on a card, and on the CPU shim under each sanitizer. This folder needs no Hypothesis."""

import os
import shutil
import sys

import pytest

import crosstally as ct
from crosstally import _backends
from crosstally._backends.cuda import device, launch
from tests.gpu import fake_cupy


def forget_cupy():
    _backends._status.cache_clear()
    device.device_at.cache_clear()


@pytest.fixture(scope="session")
def build_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shim")


def pytest_itemcollected(item):
    if "shim" in item.fixturenames:
        item.add_marker(pytest.mark.slow)


@pytest.fixture
def shim(monkeypatch, build_folder):
    """A function that puts the shim, under a sanitizer, in CuPy's place."""
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("the CUDA shim needs Linux and g++")

    def install(sanitizer="address"):
        cupy = fake_cupy.make(sanitizer, build_folder)
        monkeypatch.setitem(sys.modules, "cupy", cupy)
        monkeypatch.setattr(launch, "THREADS", 32)
        forget_cupy()
        return cupy

    yield install
    forget_cupy()


def missing(backend, reason):
    """A backend that CROSSTALLY_REQUIRE_GPU names, as in "cupy,torch", fails the test. Another skips it."""
    if backend in os.environ.get("CROSSTALLY_REQUIRE_GPU", "").split(","):
        pytest.fail(f"needs a GPU: {reason}")
    pytest.skip(f"needs a GPU: {reason}")


@pytest.fixture
def card():
    """CuPy, with a card."""
    usable, reason = ct.backends()["cupy"]
    if not usable:
        missing("cupy", reason)
    return device.library()


@pytest.fixture
def torch():
    """torch, with a card. It needs no CuPy."""
    import torch

    if not torch.cuda.is_available():
        missing("torch", "torch finds no CUDA device")
    return torch


@pytest.fixture(params=["cupy", "torch"])
def backend_for_tensors(request, torch):
    if request.param == "cupy":
        request.getfixturevalue("card")
    return request.param


@pytest.fixture(
    params=[
        pytest.param("address", marks=pytest.mark.slow),
        pytest.param("card", marks=pytest.mark.card),
        "torch",
        pytest.param("torch on a card", marks=pytest.mark.card),
    ]
)
def on_device(request):
    """The name of a backend that counts on a device, and a function that puts a NumPy array there."""
    if request.param in ("address", "card"):
        return "cupy", (
            request.getfixturevalue("card") if request.param == "card" else request.getfixturevalue("shim")()
        ).asarray
    import torch

    if request.param != "torch":
        request.getfixturevalue("torch")
    return "torch", lambda values: torch.tensor(values, device="cpu" if request.param == "torch" else "cuda")


@pytest.fixture(
    params=[
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("address", "thread")),
        pytest.param("card", marks=pytest.mark.card),
    ]
)
def cupy(request):
    if request.param == "card":
        return request.getfixturevalue("card")
    return request.getfixturevalue("shim")(request.param)
