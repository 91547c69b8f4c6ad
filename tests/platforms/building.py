"""Build the package, and install it for this platform or another."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version

from tests.helpers import ROOT

JOBS = ROOT / "tests/platforms/jobs.py"
#: Another platform gets the versions of these that are installed here.
_COMPILED = ["numpy", "numba", "pyarrow", "duckdb"]


def run(*command, cwd=None, **environment):
    """The output of a command that must succeed."""
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd=cwd, env=environment)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout.decode().strip()


def built(kind, source, folder, **environment):
    run(sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", folder, cwd=source, **environment)
    (path,) = folder.iterdir()
    return path


def unpacked(source_archive, folder):
    shutil.unpack_archive(source_archive, folder, filter="data")
    (project,) = folder.glob("crosstally-*")
    return project


def fetch_python(folder, platform):
    """conda-forge's build of this release of Python, for another platform."""
    python = "python={}.{}".format(*sys.version_info)
    channel = ["--override-channels", "--channel=conda-forge"]
    run("micromamba", "create", "--yes", f"--prefix={folder}", f"--platform={platform}", *channel, python)


def install_for(platforms, wheel, folder):
    """Put the wheel and its `files` extra in a folder, as pip would on one of these platforms."""
    options = ["--only-binary=:all:", f"--target={folder}", *(f"--platform={platform}" for platform in platforms)]
    versions = [f"{name}=={version(name)}" for name in _COMPILED]
    run(sys.executable, "-m", "pip", "install", "--no-compile", *options, f"{wheel}[files]", *versions)
