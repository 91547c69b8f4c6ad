"""Print how long a new process takes to its first large count, with an empty kernel cache and with a full one."""

import os
import subprocess
import sys
import tempfile

CALLS = {
    "uint8, K=2": "labels.astype('u1') % 2, labels.astype('u1') % 2",
    "int64, K=10": "labels % 10, labels % 10",
    "int16, K=1000": "labels.astype('i2'), labels.astype('i2')",
    "float32 logits": "labels[:2000], scores=np.ones((2000, 1000), 'f4')",
}
PROGRAM = """
import time, numpy as np
labels = np.arange(2_000_000) % 1000
start = time.perf_counter()
import crosstally as ct
ct.count({})
print(time.perf_counter() - start)
"""


def main():
    print("| First call | Compiling | From the cache |\n|---|--:|--:|")
    for name, arguments in CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            command, environment = [sys.executable, "-c", PROGRAM.format(arguments)], {"NUMBA_CACHE_DIR": cache}
            cold, warm = (float(subprocess.check_output(command, env=os.environ | environment)) for _ in range(2))
        print(f"| {name} | {cold:.1f} s | {warm:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
