"""What a call costs as a whole process. Linux only."""

import subprocess
import sys
import time

#: A child starts with its parent's peak memory, so a small process stands between them.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def peak_megabytes(command):
    return int(run([sys.executable, "-c", _PEAK, *command])) * 1024 / 1e6


def in_a_new_process(module, function, *arguments):
    """The seconds from start to exit, and the peak resident memory, of a function of a benchmark module."""
    code = f"import sys, benchmarks.{module} as m; m.{function}(*sys.argv[1:])"
    start = time.perf_counter()
    megabytes = peak_megabytes([sys.executable, "-c", code, *arguments])
    return f"{time.perf_counter() - start:.1f} s, {megabytes:,.0f} MB"
