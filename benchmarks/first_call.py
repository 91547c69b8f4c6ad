"""Print how long a new process takes to its first count: with an empty and a filled cache, and with each backend."""

import os
import subprocess
import sys
import tempfile
from statistics import median

CALLS = {
    "uint8, K=2": "labels % 2, labels % 2",
    "int64, K=10": "labels.astype('i8') % 10, labels.astype('i8') % 10",
    "int16, K=1000": "labels.astype('i2') * 10, labels.astype('i2') * 10",
    "float32 logits": "labels[:2000], scores=np.ones((2000, 1000), 'f4')",
}
PROGRAM = """
import time, numpy as np
labels = np.resize(np.random.default_rng(0).integers(100, size=2**20 + 1, dtype='u1'), {rows})
args, kwargs = (lambda *args, **kwargs: (args, kwargs))({arguments})
start = time.perf_counter()
import crosstally as ct
ct.count(*args, **kwargs, backend={backend!r})
print(time.perf_counter() - start)
"""
BACKENDS = ("auto", "numpy", "numba")


def seconds(arguments, rows, backend, cache):
    command = [sys.executable, "-c", PROGRAM.format(arguments=arguments, rows=rows, backend=backend)]
    return float(subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}))


def main():
    print("| First call with Numba | Empty cache | Again |\n|---|--:|--:|")
    for name, arguments in CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (seconds(arguments, 2_000_000, "numba", cache) for _ in range(2))
        print(f"| {name} | {cold:.1f} s | {warm:.1f} s |", flush=True)
    print("\n| Rows | auto | NumPy | Numba | auto against the better (1.3) |\n|---|--:|--:|--:|--:|")
    arguments = "labels % 10, labels // 10"
    with tempfile.TemporaryDirectory() as cache:
        seconds(arguments, 2_000_000, "numba", cache)
        for rows in (2 * 10**6, 3 * 10**7, 10**8, 2 * 10**8, 4 * 10**8, 10**9):
            turns = [[seconds(arguments, rows, backend, cache) for backend in BACKENDS] for _ in range(3)]
            auto, *others = times = [median(column) for column in zip(*turns, strict=True)]
            print(f"| {rows:,} | {' | '.join(f'{t:.2f} s' for t in times)} | {auto / min(others):.2f} |", flush=True)


if __name__ == "__main__":
    main()
