"""What a call costs as a whole process. Linux only."""

import subprocess
import sys
import time


def in_a_new_process(module, function, *arguments):
    """The seconds from start to exit, and the peak resident memory, of a function of a benchmark module."""
    code = f"import sys, benchmarks.{module} as m; m.{function}(*sys.argv[1:]); print(open('/proc/self/status').read())"
    start = time.perf_counter()
    status = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    seconds, kilobytes = time.perf_counter() - start, int(status.stdout.split("VmHWM:")[1].split()[0])
    return f"{seconds:.1f} s, {kilobytes * 1024 / 1e6:,.0f} MB"
