"""Run the GPU tests and then the benchmarks on a card, and write each result to a JSON file as it comes.

    PYTHONPATH=src:kernels python -m benchmarks.gpu [--out FILE]

It needs CuPy, torch, torchmetrics, JAX and pytest. The data is sized to the card. The tests and each case run in a
process of their own with a time limit, so that one that fails or hangs costs only itself, and cases that no longer
fit in `--minutes` are marked as skipped. The exit status is 1 if a test or a case failed. A missed speed target is
only marked in the results.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
#: The most important come first, since the last may be skipped.
CASES = ["small updates", "labels int32 10", "logits images", "labels uint8 2", "logits tokens", "labels int64 100"]
CASES += ["logits channels-last", "logits rows", "labels uint8 100", "labels int32 1000", "labels int32 50000"]
#: The share of the time that the tests may take, and the most seconds for a case.
TEST_SHARE, CASE_SECONDS = 0.5, 60


def run_child(arguments, seconds):
    """The exit status, which is None after the time limit, and the lines that were printed until then."""
    environment = os.environ | {"CROSSTALLY_REQUIRE_GPU": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    options = {"cwd": ROOT, "env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        done = subprocess.run([sys.executable, "-u", *arguments], timeout=seconds, **options)
        status, output = done.returncode, done.stdout
    except subprocess.TimeoutExpired as error:
        status, output = None, error.output or b""
    return status, output.decode(errors="replace").splitlines()


def run_all(steps, minutes, out):
    """`steps` has a name, the arguments of Python and a time limit for each step. Returns whether any failed."""
    start, results = time.monotonic(), []
    for name, arguments, limit in steps:
        left = 60 * minutes - (time.monotonic() - start)
        result = {"step": name, "outcome": "skipped for lack of time"}
        if left > min(limit, 15):
            status, lines = run_child(arguments, min(limit, left))
            result["outcome"] = {0: "passed", None: "timed out"}.get(status, "failed")
            result["figures"] = [json.loads(line) for line in lines if line.startswith('{"') and line.endswith("}")]
            result["output"] = [line for line in lines if not line.startswith('{"')][-60:]
        results.append(result)
        out.write_text(json.dumps({"seconds": time.monotonic() - start, "steps": results}, indent=1))
        print(json.dumps(result), flush=True)
    return any(result["outcome"] in ("failed", "timed out") for result in results)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("gpu-results.json"))
    parser.add_argument("--rows", type=float, default=1e9, help="the most labels in a case")
    parser.add_argument("--minutes", type=float, default=8.5)
    parser.add_argument("--only", choices=["tests", "benchmarks"])
    arguments = parser.parse_args()
    pytest = ["-m", "pytest", "tests/gpu", "-m", "card", "-q", "--confcutdir=tests/gpu", "-Wdefault", "--tb=line"]
    tests = [("tests", pytest, 60 * arguments.minutes * (1 if arguments.only == "tests" else TEST_SHARE))]
    cases = [
        (case, ["-m", "benchmarks.gpu_cases", str(int(arguments.rows)), *case.split()], CASE_SECONDS) for case in CASES
    ]
    return run_all(
        {"tests": tests, "benchmarks": cases, None: tests + cases}[arguments.only], arguments.minutes, arguments.out
    )


if __name__ == "__main__":
    sys.exit(main())
