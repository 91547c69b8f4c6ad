import shutil
import subprocess
import sys
import zipfile

from tests.helpers import ROOT, run_python


def test_a_wheel_holds_every_source_file_and_works_elsewhere(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    sources = {
        path.relative_to(ROOT / folder).as_posix()
        for folder in ("src", "kernels")
        for path in (ROOT / folder).rglob("*.*")
        if path.suffix in (".py", ".cu", ".cuh", ".typed")
    }
    assert sources <= set(zipfile.ZipFile(wheel).namelist())

    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    monkeypatch.chdir(tmp_path)
    code = "import crosstally as ct; print(ct.count([0, 1], [1, 1], backend='numba').accuracy(), ct.__file__)"
    assert run_python(code, PYTHONPATH="site").startswith(f"0.5 {tmp_path}")
