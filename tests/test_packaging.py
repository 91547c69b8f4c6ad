import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest

import crosstally as ct
from tests.helpers import ROOT, run_python


def built(kind, source, folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", folder], cwd=source, check=True)
    (path,) = folder.iterdir()
    return path


@pytest.mark.parametrize("from_archive", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_package_holds_every_source_file_and_runs_the_first_command_elsewhere(folder, from_archive):
    project = ROOT
    if from_archive:
        shutil.unpack_archive(built("sdist", ROOT, folder / "archive"), folder, filter="data")
        project = folder / f"crosstally-{ct.__version__}"
    wheel = built("wheel", project, folder / "wheel")
    sources = {
        path.relative_to(ROOT / top).as_posix()
        for top in ("src", "kernels")
        for path in (ROOT / top).rglob("*.*")
        if path.suffix in (".py", ".cu", ".cuh", ".typed")
    }
    assert sources <= set(zipfile.ZipFile(wheel).namelist())

    shutil.unpack_archive(wheel, folder / "site", "zip")
    shutil.copytree(project / "examples", folder / "examples")
    command, _, shown = (project / "README.md").read_text().partition("&& crosstally ")[2].partition("\n")
    code = f"import crosstally._cli as cli; print(cli.__file__); cli.main({shlex.split(command)})"
    place, _, output = run_python(code, PYTHONPATH="site").partition("\n")
    assert place.startswith(str(folder))
    assert output.strip() == shown.partition("```")[0].strip()


def test_the_changelog_begins_with_this_version():
    assert (ROOT / "CHANGELOG.md").read_text().split("## ")[1].startswith(ct.__version__)
