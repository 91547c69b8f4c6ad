"""The wheel and the source archive, used outside the checkout."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
from pyarrow import csv, parquet

import crosstally as ct
from benchmarks.job_list import JOBS
from benchmarks.jobs import command
from benchmarks.payments import Files
from crosstally_kernels.processors import IS_X86
from tests.helpers import ROOT, run_python
from tests.optional import needs_programs
from tests.platforms.building import run, unpacked

HEAVY = ["numba", "llvmlite", "scipy", "pandas", "duckdb", "pyarrow.parquet", "crosstally._backends.cuda"]
RUN_COMMAND = f"""
    import sys, crosstally._cli as cli
    assert cli.main(sys.argv[1:]) == 0
    print("Imported:", *sorted(set({HEAVY}) & set(sys.modules)))
"""
_WHAT_HAS_RUN = """
from crosstally_kernels.processors import own_level
print(own_level().name, "compiled" if "numba" in sys.modules else "built")
"""
QUESTIONS = """
import sys, numpy as np, crosstally as ct
random = np.random.default_rng(0)
truth, scores, weights = random.random(9000) < 0.3, random.random(9000), random.integers(9, size=9000)
questions = [
    lambda **how: ct.count(truth, scores=scores, threshold=0.5, sample_weight=weights, **how),
    lambda **how: ct.sweep(truth, scores, exact=False, **how),
]
assert all(question(backend="numba") == question(backend="numpy") for question in questions)
"""
#: An emulator takes a minute to compile the general kernel.
ONE_SMALL_KERNEL = """
import sys, numpy as np
from crosstally_kernels.conversions import sides
assert sides(np.arange(100.0), np.array([40.0])).sum() == 60
"""


def check_the_installed_package(folder):
    """`site` in this folder has every source file, and scores the README's example and a Parquet file."""
    sources = [
        path.relative_to(ROOT / top)
        for top in ("src", "kernels")
        for path in (ROOT / top).rglob("*.*")
        if path.suffix in (".py", ".cu", ".cuh", ".typed")
    ]
    assert [path for path in sources if not (folder / "site" / path).exists()] == []

    shutil.copytree(ROOT / "examples", folder / "examples")
    parquet.write_table(csv.read_csv("examples/digits.csv"), "examples/digits.parquet")
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    words, _, shown = readme.partition("$ crosstally ")[2].partition("\n")
    for ending in (".csv", ".parquet"):
        arguments = shlex.split(words.replace(".csv", ending))
        code = f"import crosstally._cli as cli; print(cli.__file__); cli.main({arguments})"
        place, _, output = run_python(code, PYTHONPATH="site").partition("\n")
        assert place.startswith(str(folder))
        assert output.strip() == shown.partition("```")[0].strip()


def install(source, **environment):
    options = ["--no-deps", "--no-build-isolation", "--no-compile", "--no-cache-dir", "--target=site"]
    run(sys.executable, "-m", "pip", "install", *options, source, **environment)


@pytest.mark.slow
def test_a_source_archive_whose_build_cannot_compile_still_installs_whole(source_archive, folder):
    install(source_archive, NUMBA_DISABLE_JIT=1)
    assert not [path for path in folder.glob("site/*/built/**/*") if path.is_file()]
    check_the_installed_package(folder)


@pytest.mark.slow
@needs_programs("git")
def test_a_git_url_installs(source_archive, folder):
    project = unpacked(source_archive, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "--message=All"]):
        run(*git, *words, cwd=project)
    # Compiling the kernels again would show nothing new.
    install(f"git+{project.as_uri()}", NUMBA_DISABLE_JIT=1)
    check_the_installed_package(folder)


@pytest.mark.slow
def test_the_wheel_compiles_nothing_for_the_real_jobs(source_archive, wheel, folder):
    assert not list(unpacked(source_archive, folder).rglob("built"))
    install(wheel)
    check_the_installed_package(folder)

    files = Files(folder, 0.1)
    for job in JOBS:
        words = command(job, [getattr(files, name) for name in job.files])[3:]
        printed = run_python(RUN_COMMAND, *words, PYTHONPATH="site", NUMBA_CACHE_DIR=folder / "cache")
        assert printed.rpartition("Imported:")[2].split() == ([] if IS_X86 else ["llvmlite"]), job.name
    assert not (folder / "cache").exists()


@pytest.mark.slow
@needs_programs("qemu-x86_64")
@pytest.mark.skipif(not IS_X86, reason="the levels are those of x86-64")
@pytest.mark.parametrize(
    ("processor", "code", "expected"),
    [("Haswell", QUESTIONS, "x86-64-v3 built"), ("Nehalem", ONE_SMALL_KERNEL, "x86-64-v2 compiled")],
    ids=["Haswell", "Nehalem"],
)
def test_an_older_processor_runs_only_code_of_its_own_level(tmp_path, processor, code, expected):
    """QEMU ends the process at an instruction that the processor lacks."""
    words = ["qemu-x86_64", "-cpu", processor, sys.executable, "-c", code + _WHAT_HAS_RUN]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    # This variable names the host's processor. NumPy's OpenBLAS would use its instructions on the emulated one.
    environment.pop("OPENBLAS_CORETYPE", None)
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == expected, done.stderr


def test_the_changelog_begins_with_this_version():
    assert (ROOT / "CHANGELOG.md").read_text().split("## ")[1].startswith(ct.__version__)
