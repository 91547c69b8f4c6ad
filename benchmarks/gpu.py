"""Run the GPU tests and benchmarks on a card, and write the results as JSON.

    PYTHONPATH=src:kernels python -m benchmarks.gpu [--out FILE]

It needs CuPy, torch, torchmetrics, JAX and pytest, and about 40 GB on the card. No test may skip. The exit status
is the tests'; a missed speed target is only marked in the results.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import crosstally as ct
from benchmarks.training import Case, contenders
from crosstally._bench.gpu import ON_DEVICE, compare_on_device, device_seconds, read_both
from crosstally._bench.timing import READ_LIMIT, best_times
from crosstally._bench.workloads import Workload

ROOT = Path(__file__).parent.parent
PAIRS = [
    ("uint8", 2),
    ("uint8", 100),
    ("int32", 10),
    ("int32", 100),
    ("int64", 100),
    ("int32", 1000),
    ("int32", 50_000),
]
UPDATES = 200


def run_tests():
    command = [sys.executable, "-m", "pytest", "tests/gpu", "-m", "card", "-q", "--confcutdir=tests/gpu", "-Wdefault"]
    environment = os.environ | {"CROSSTALLY_REQUIRE_GPU": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    done = subprocess.run(
        command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    print(done.stdout, flush=True)
    return {"exit_status": done.returncode, "summary": done.stdout.strip().splitlines()[-1]}


def judged(name, seconds, floors):
    """Our speed as a multiple of each rival's, beside its floor."""
    ratios = {rival: time / seconds[ON_DEVICE] for rival, time in seconds.items() if rival != ON_DEVICE}
    missed = [rival for rival, floor in floors.items() if ratios.get(rival, 0) < floor]
    return {"case": name, "seconds": seconds, "ratios": ratios, "floors": floors, "missed": missed}


def large_counts(rows):
    import cupy
    import torch

    for dtype, k in PAIRS:
        for skew in (0, 0.999):
            workload = Workload(rows, k, dtype, skew)
            truth, pred = workload.generate()
            seconds = compare_on_device(truth, pred, ct.count(truth, pred, num_classes=k), repeats=3)
            floors = {READ_LIMIT: 0.5 if dtype == "uint8" else 0.8, "cupy.bincount": 5, "torchmetrics": 10}
            yield judged(str(workload), seconds, floors if k <= 100 else {})
            cupy.get_default_memory_pool().free_all_blocks()
            torch.cuda.empty_cache()


def small_updates():
    import torch
    from torchmetrics.classification import MulticlassConfusionMatrix

    truth, pred = (torch.as_tensor(side, device="cuda") for side in Workload(4096, 10, "int64", 0).generate())
    acc, metric = ct.Accumulator(num_classes=10), MulticlassConfusionMatrix(10, validate_args=False).cuda()
    calls = {
        ON_DEVICE: lambda: [acc.update(truth, pred) for _ in range(UPDATES)],
        "torchmetrics": lambda: [metric.update(pred, truth) for _ in range(UPDATES)],
    }
    seconds = {name: time / UPDATES for name, time in best_times(calls, 5, device_seconds).items()}
    assert np.array_equal(acc.compute().counts, metric.compute().cpu())
    yield judged("an update of 4,096 int64 rows, 10 classes", seconds, {"torchmetrics": 5})


def large_logits():
    import cupy
    import torch

    for shape, axis in [((8, 2048, 50_257), 2), ((32, 19, 1024, 1024), 1), ((500_000, 1000), 1)]:
        for dtype in ("float32", "bfloat16"):
            ours, arg_max, logits, _ = contenders(Case(shape, axis, "torch.argmax", None, dtype=dtype), "cuda")
            reading = read_both(*cupy.split(cupy.from_dlpack(logits.view(torch.uint8).flatten()), 2))
            seconds = best_times({ON_DEVICE: ours, "torch.argmax": arg_max, READ_LIMIT: reading}, 5, device_seconds)
            yield judged(f"{shape} {dtype} logits", seconds, {READ_LIMIT: 0.7})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("gpu-results.json"))
    parser.add_argument("--rows", type=float, default=1e9)
    parser.add_argument("--only", choices=["tests", "benchmarks"])
    arguments = parser.parse_args()
    usable, reason = ct.backends()["cupy"]
    if not usable:
        return reason
    start = time.perf_counter()
    results = {"device": reason, "tests": None if arguments.only == "benchmarks" else run_tests(), "benchmarks": []}

    def write():
        arguments.out.write_text(json.dumps(results | {"wall_seconds": time.perf_counter() - start}, indent=1))

    write()
    for cases in (
        () if arguments.only == "tests" else (small_updates(), large_logits(), large_counts(int(arguments.rows)))
    ):
        for case in cases:
            print(case, flush=True)
            results["benchmarks"].append(case)
            write()
    return results["tests"] and results["tests"]["exit_status"]


if __name__ == "__main__":
    sys.exit(main())
