"""Compile the common kernels while a wheel is built, so that the first run waits for no compiler."""

import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelsHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._folder = tempfile.TemporaryDirectory()
        command = [sys.executable, "-B", "-m", "crosstally_kernels.building"]
        # An editable install reads the checkout, where the command puts the kernels unless it is given a folder.
        if version != "editable":
            command.append(self._folder.name)
            build_data["force_include"][self._folder.name] = "crosstally_kernels/built"
        if subprocess.run(command, cwd=Path(self.root, "kernels"), check=False).returncode:
            self.app.display_warning(
                "Not all kernels could be built. The others are compiled when they are first used."
            )

    def finalize(self, version, build_data, artifact_path):
        self._folder.cleanup()
