"""The kernels under NVIDIA's compilers, and the host's view of them. No card is needed."""

import itertools
import re
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from crosstally._backends.cuda import launch
from crosstally_kernels import cuda
from crosstally_kernels.cuda import arguments
from tests.gpu import fake_cupy
from tests.helpers import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the dev extra brings NVRTC on Linux only")
LABELS = sorted(set(launch.LABEL_TYPES.values()))
WEIGHTS = ["Absent", *sorted(set(launch.WEIGHT_TYPES.values()))]


def variants():
    """Every branch of the templates: all flags for each kind of weight, and every type in every role.

    The full product has tens of thousands of kernels, in which the types of the columns do not interact.
    """
    flags = itertools.product([False, True], repeat=4)
    kinds = itertools.product(flags, ["Absent", "i64", "Single"])
    for (chosen, weights), (truth, pred) in zip(
        kinds, itertools.cycle(zip(LABELS, LABELS[4:] + LABELS[:4], strict=True))
    ):
        yield launch.template("count_labels", truth, pred, weights, *chosen, False)
    for labels, weights in zip(itertools.cycle(LABELS), WEIGHTS):
        yield launch.template("count_labels", labels, labels, weights, False, False, False, True, False)
    for labels in LABELS:
        yield launch.template("count_labels", labels, labels, "Absent", False, False, False, True, False)
        yield launch.template("discover_labels", labels, labels)
    for truth, scores, weights in zip(itertools.cycle(LABELS), itertools.cycle(launch._FLOATS.values()), WEIGHTS):
        yield launch.template("count_bins", truth, scores, weights)
    formats = itertools.cycle(["Half", "BFloat", "Single", "Double", "Single"])
    kinds = itertools.product(itertools.product([False, True], repeat=3), ["Absent", "i64", "Single"])
    for (chosen, weights), truth, scores in zip(kinds, itertools.cycle(LABELS), formats):
        yield launch.template("count_scores", truth, scores, weights, *chosen, False, False)
    for scores, weights, flags in zip(
        formats, WEIGHTS[:8], itertools.cycle(itertools.product([False, True], repeat=3))
    ):
        yield launch.template("count_scores", "u8", scores, weights, *flags, not flags[0], weights != WEIGHTS[1])
        yield launch.template("count_labels", "u64", scores, weights, False, *flags, True)
    yield "xor_words<Words>"


def nvrtc(code, names, architecture, binary=False):
    """Compile as CuPy does, and return the PTX or the machine code."""
    from cupy_backends.cuda.libs import nvrtc

    program = nvrtc.createProgram(code, "kernel.cu", (), ())
    for name in names:
        nvrtc.addNameExpression(program, name)
    try:
        nvrtc.compileProgram(program, ["--std=c++17", "-ftz=true", f"-arch=sm_{architecture}"])
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    assert nvrtc.getCUBIN(program)
    assert all(nvrtc.getLoweredName(program, name) for name in names)
    # CuPy takes the last byte for the end of a string, and cuts it off.
    return nvrtc.getCUBIN(program) + b"\0" if binary else nvrtc.getPTX(program).decode()


@pytest.mark.slow
@pytest.mark.parametrize("kernel", cuda.FILES)
def test_every_variant_compiles_and_takes_the_hosts_arguments(kernel):
    names = sorted({name for name in variants() if name.startswith(kernel)})
    with ThreadPoolExecutor() as pool:
        compiled = list(pool.map(lambda architecture: nvrtc(cuda.source(kernel), names, architecture), [75, 80, 90]))
    for ptx in compiled:
        signatures = re.findall(r"\.entry \w+\(\s*(.*?)\s*\)", ptx, re.DOTALL)
        assert len(signatures) == len(names) > 0
        for signature in signatures:
            assert re.fullmatch(rf"\.param \.align 8 \.b8 \w+\[{arguments.Arguments().pack().nbytes}\]", signature)


@pytest.mark.slow
@pytest.mark.parametrize("scores", ["Half", "BFloat", "Single", "Double"])
@pytest.mark.parametrize(("planes", "loads"), [(True, 8), (False, 4)])
def test_several_wide_loads_are_in_flight_before_any_is_used(tmp_path, scores, planes, loads):
    disassembler = next(Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/nvdisasm"))
    name = launch.template("count_scores", "u64", scores, "Absent", False, False, True, False, planes)
    (tmp_path / "cubin").write_bytes(nvrtc(cuda.source(name), [name], 90, binary=True))
    listing = subprocess.run(
        [disassembler, "-c", tmp_path / "cubin"], capture_output=True, text=True, check=True
    ).stdout
    most, pending = 0, []
    for line in listing.splitlines():
        registers = [int(number) for number in re.findall(r"\bR(\d+)", line)]
        if any(first <= register < first + 4 for first in pending for register in registers):
            pending = []
        if re.search(r"LDG\.E\.128", line):
            pending.append(registers[0])
            most = max(most, len(pending))
    assert most >= loads


@pytest.mark.slow
def test_each_field_lies_where_the_host_packs_it():
    numbers, expected = itertools.count(1), []

    def numbered(value, path):
        if isinstance(value, int):
            expected.append((path, number := next(numbers)))
            return number
        if hasattr(value, "_fields"):
            return type(value)(*(numbered(getattr(value, name), f"{path}.{name}") for name in value._fields))
        return tuple(numbered(item, f"{path}[{i}]") for i, item in enumerate(value))

    words = numbered(arguments.Arguments(), "").pack().view("i8").tolist()
    fields = [("Arguments", path[1:], 8 * words.index(number)) for path, number in expected]
    fields += [("Status", name, offset) for name, (_, offset) in arguments.STATUS.fields.items()]
    checks = [f"__builtin_offsetof({struct}, {name}) == {offset}" for struct, name, offset in fields]
    checks += [f"sizeof(Status) == {arguments.STATUS.itemsize}", f"MAX_THREADS == {launch.THREADS}"]
    checks.append(f"SHARED_NEAR_MISSES == {arguments.SHARED_NEAR_MISSES}")
    code = (ROOT / "kernels/crosstally_kernels/cuda/arguments.cuh").read_text()
    code += "".join(f"static_assert({check});\n" for check in checks)
    done = subprocess.run(["g++", "-fsyntax-only", "-x", "c++", "-"], input=code, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
@pytest.mark.parametrize("file", cuda.FILES.values())
def test_each_file_compiles_alone_under_nvcc(file, tmp_path):
    subprocess.run(["nvcc", "-c", ROOT / "kernels/crosstally_kernels/cuda" / file, "-o", tmp_path / "o"], check=True)
    assert (tmp_path / "o").stat().st_size


def test_the_fake_offers_only_what_cupy_has(tmp_path):
    import cupy

    fake = fake_cupy.make("address", tmp_path)
    own = {"log", "launches", "edit", "card"}

    def compare(ours, theirs, path):
        for name, value in vars(ours).items():
            if not name.startswith("_") and name not in own:
                assert hasattr(theirs, name), f"{path}.{name}"
                if isinstance(value, SimpleNamespace | type):
                    compare(value, getattr(theirs, name), f"{path}.{name}")

    compare(fake, cupy, "cupy")
    assert (cupy.cuda.runtime.memcpyHostToDevice, cupy.cuda.runtime.memcpyDeviceToHost) == (1, 2)
