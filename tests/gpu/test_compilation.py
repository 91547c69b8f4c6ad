"""The kernels under NVIDIA's compilers, and the host's view of them. No card is needed."""

import itertools
import re
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from crosstally._backends.cuda import launch
from crosstally._backends.cuda import variants as types
from crosstally._backends.cuda.variants import template
from crosstally_kernels import contract, cuda
from crosstally_kernels.cuda import arguments
from tests.gpu import fake_cupy
from tests.helpers import ROOT
from tests.optional import needs_programs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the dev extra brings NVRTC on Linux only")
LABELS = sorted(set(types.LABEL_TYPES.values()))
NUMBERS = sorted(set(types.NUMBER_TYPES.values()))
FLOATS = list(types.FLOATS.values())
MASK = "Looked<Column<Bool>, false>"


def looked(source, has_table=False):
    return template("Looked", source if source in ("Along", "Winner", "Rank") else f"Column<{source}>", has_table)


def fill(*binnings, dims=1, projections=1, weights=None):
    """A fill's type, and the bytes of its arguments."""
    binnings += (f"Weighed<{weights}>",) if weights else ()
    name = template("Fill", dims, projections, weights or "Absent", len(binnings) - 1, *binnings)
    return name, 8 * arguments.words_of(dims, len(binnings), projections)


def variants():
    """Every branch of the templates, and every type in every role. The types of the columns do not interact."""
    others = itertools.cycle(LABELS[4:] + LABELS[:4])
    flags = itertools.cycle(itertools.product([False, True], repeat=3))
    for truth, pred, (has_table, is_masked, is_tabled) in zip(LABELS * 2, others, flags, strict=False):
        rest = [MASK] * is_masked + [looked("Along"), "Hashed<Along>", "Compared<0, 1>"] * is_tabled
        name, size = fill(looked(truth, has_table), looked(pred), *rest, dims=1 + is_tabled, projections=1 + is_tabled)
        yield template("fill_pairs", name, is_masked, is_tabled), size
    for number, scores, truth in zip(NUMBERS, itertools.cycle(FLOATS), others):
        binnings = looked(truth), f"Looked<Cut<{scores}>, true>", f"OnGrid<{scores}>", f"Hashed<Column<{number}>>"
        name, size = fill(*binnings, f"BetweenEdges<{scores}>", "Compared<0, 1>", projections=3, weights=number)
        yield template("fill_rows", name), size
        yield template("discover_values", name), size
    for scores, (is_masked, is_ranked, planes), weights in zip(
        FLOATS * 3, flags, itertools.cycle([None, "i64", "Single"])
    ):
        rest = [MASK] * is_masked + [looked("Rank")] * is_ranked
        name, size = fill(looked("u8"), looked("Winner"), *rest, dims=2, projections=1 + is_ranked, weights=weights)
        yield template("fill_scored", name, scores, is_masked, is_ranked, planes), size
    yield "xor_words<Words>", 32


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
    sizes = {name: size for name, size in variants() if name.startswith(kernel)}
    with ThreadPoolExecutor() as pool:
        compiled = list(pool.map(lambda architecture: nvrtc(cuda.source(kernel), sizes, architecture), [75, 80, 90]))
    for ptx in compiled:
        found = re.findall(r"\.entry \w+\(\s*\.param \.align 8 \.b8 \w+\[(\d+)\]\s*\)", ptx)
        assert sorted(map(int, found)) == sorted(sizes.values()) != []


@pytest.mark.slow
@pytest.mark.parametrize("scores", ["Half", "BFloat", "Single", "Double"])
@pytest.mark.parametrize(("planes", "loads"), [(True, 8), (False, 4)])
def test_several_wide_loads_are_in_flight_before_any_is_used(tmp_path, scores, planes, loads):
    disassembler = next(Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/nvdisasm"))
    name = template("fill_scored", fill(looked("u64"), looked("Winner"))[0], scores, False, False, planes)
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

    binning = arguments.Binning(0, 0, 0, arguments.Lookup(), (0, 0))
    projection = arguments.Projection(0, 0, 0, 0, 0, 0, 0, (0, 0, 0))
    example = arguments.Arguments(arguments.Settings(), (0, 0), (binning,) * 3, (projection,) * 4)
    words = arguments.packed(numbered(example, "")).tolist()
    fields = [("Example", path[1:], 8 * words.index(number)) for path, number in expected]
    fields += [("Notes", name, 8 * at) for at, name in enumerate(arguments.Notes._fields)]
    checks = [f"__builtin_offsetof({struct}, {name}) == {offset}" for struct, name, offset in fields]
    checks += [f"sizeof(Example) == {8 * arguments.words_of(2, 3, 4)}", f"MAX_THREADS == {launch.THREADS}"]
    checks += [f"OUTSIDE == {contract.OUTSIDE}u", f"APART == {contract.APART}u"]
    code = (ROOT / "kernels/crosstally_kernels/cuda/arguments.cuh").read_text()
    code += "using Example = Arguments<2, 3, 4>;\n"
    code += "".join(f"static_assert({check});\n" for check in checks)
    done = subprocess.run(["g++", "-fsyntax-only", "-x", "c++", "-"], input=code, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.may_skip
@needs_programs("nvcc")
@pytest.mark.parametrize("file", cuda.FILES.values())
def test_each_file_compiles_alone_under_nvcc(file, tmp_path):
    subprocess.run(["nvcc", "-c", ROOT / "kernels/crosstally_kernels/cuda" / file, "-o", tmp_path / "o"], check=True)
    assert (tmp_path / "o").stat().st_size


def test_the_fake_offers_only_what_cupy_has(tmp_path):
    import cupy

    fake = fake_cupy.make("address", tmp_path)
    own = {"log", "launches", "edit", "card", "regions"}

    def compare(ours, theirs, path):
        for name, value in vars(ours).items():
            if not name.startswith("_") and name not in own:
                assert hasattr(theirs, name), f"{path}.{name}"
                if isinstance(value, SimpleNamespace | type):
                    compare(value, getattr(theirs, name), f"{path}.{name}")

    compare(fake, cupy, "cupy")
    assert (cupy.cuda.runtime.memcpyHostToDevice, cupy.cuda.runtime.memcpyDeviceToHost) == (1, 2)
