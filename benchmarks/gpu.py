"""Run the GPU tests and then the benchmarks on a card, and write each result to a JSON file as it comes.

    PYTHONPATH=src:kernels python -m benchmarks.gpu [--out FILE]

It needs torch and pytest. Without CuPy it tests the torch backend alone. The tests are shared among processes, since
most of their time goes to compiling kernels. Each process has a time limit, and the names of the tests that failed or
were still running outlast it. Cases that no longer fit in `--minutes` are marked as skipped. The exit status is 1 if a
test or a case failed. A missed speed target is only marked in the results.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
#: The most important come first, since the last may be skipped.
CASES = ["drop-in images", "labels int32 10", "small updates", "curve thresholds", "logits images", "labels uint8 2"]
CASES += ["logits tokens", "labels int64 100", "binary scores", "logits channels-last", "logits rows"]
CASES += ["labels uint8 100", "labels int32 1000", "labels int32 50000"]
#: The share of the time that the tests may take, and the most seconds for a case.
TEST_SHARE, CASE_SECONDS = 0.5, 60
PYTEST = ["-m", "pytest", "-m", "card", "--confcutdir=tests/gpu", "-Wdefault", "--tb=line"]
#: These measure the card's free memory and the lag of a stream, so nothing runs beside them.
ALONE = "tests/gpu/test_card.py"
#: Each takes about a gigabyte of the card for its context.
MOST_PROCESSES = 12
_VERDICT = re.compile(r"(?P<test>\S+::.+?) *(?:(?P<verdict>PASSED|FAILED|ERROR|SKIPPED|XFAIL).*)?")


class Step(NamedTuple):
    name: str
    #: The arguments of Python for each process. They run side by side.
    commands: list[list[str]]
    seconds: float


def run_child(arguments, seconds):
    """The exit status, which is None after the time limit, and the lines that were printed until then."""
    required = "cupy,torch" if find_spec("cupy") else "torch"
    environment = os.environ | {"CROSSTALLY_REQUIRE_GPU": required, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    options = {"cwd": ROOT, "env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        done = subprocess.run([sys.executable, "-u", *arguments], timeout=seconds, **options)
        status, output = done.returncode, done.stdout
    except subprocess.TimeoutExpired as error:
        status, output = None, error.output or b""
    return status, output.decode(errors="replace").splitlines()


def verdicts(lines):
    """From what ``pytest -v`` printed: how many tests passed, and the names of those that failed or never ended."""
    found = [match for line in lines if (match := _VERDICT.fullmatch(line))]
    # The summary of warnings names a test again, without its verdict.
    ended = {match["test"] for match in found if match["verdict"]}
    return {
        "passed": sum(match["verdict"] == "PASSED" for match in found),
        "failed": [match["test"] for match in found if match["verdict"] in ("FAILED", "ERROR")],
        "unfinished": [match["test"] for match in found if match["test"] not in ended],
    }


def run_step(step, seconds):
    with ThreadPoolExecutor(len(step.commands)) as pool:
        statuses, outputs = zip(*pool.map(lambda command: run_child(command, seconds), step.commands), strict=True)
    outcome = "passed"
    if None in statuses:
        outcome = "timed out"
    elif any(statuses):
        outcome = "failed"
    lines = [line for output in outputs for line in output]
    return {
        "outcome": outcome,
        "figures": [json.loads(line) for line in lines if line.startswith('{"') and line.endswith("}")],
        "tests": verdicts(lines),
        "output": [line for line in lines if not line.startswith('{"') and not _VERDICT.fullmatch(line)][-100:],
    }


def run_all(steps, minutes, out):
    """Returns whether any step failed."""
    start, results = time.monotonic(), []
    for step in steps:
        left = 60 * minutes - (time.monotonic() - start)
        result = {"step": step.name, "outcome": "skipped for lack of time"}
        if left > min(step.seconds, 15):
            result |= run_step(step, min(step.seconds, left))
        results.append(result)
        out.write_text(json.dumps({"seconds": time.monotonic() - start, "steps": results}, indent=1))
        print(json.dumps(result), flush=True)
    return any(result["outcome"] in ("failed", "timed out") for result in results)


def steps_of_tests(seconds):
    _, lines = run_child([*PYTEST, "--collect-only", "-q", "tests/gpu", f"--ignore={ALONE}"], CASE_SECONDS)
    tests = [line for line in lines if line.startswith("tests/gpu/") and "::" in line]
    if not tests:
        sys.exit("\n".join(["No tests were collected:", *lines]))
    processes = min(os.cpu_count(), MOST_PROCESSES)
    shares = [[*PYTEST, "-v", *tests[first::processes]] for first in range(processes)]
    return [Step("tests", shares, 0.6 * seconds), Step("tests that run alone", [[*PYTEST, "-v", ALONE]], 0.4 * seconds)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("gpu-results.json"))
    parser.add_argument("--rows", type=float, default=1e9, help="the most labels in a case")
    parser.add_argument("--minutes", type=float, default=8.5)
    parser.add_argument("--only", choices=["tests", "benchmarks"])
    arguments = parser.parse_args()
    steps = []
    if arguments.only != "benchmarks":
        steps += steps_of_tests(60 * arguments.minutes * (1 if arguments.only else TEST_SHARE))
    if arguments.only != "tests" and find_spec("cupy"):
        command = ["-m", "benchmarks.gpu_cases", str(int(arguments.rows))]
        steps += [Step(case, [[*command, *case.split()]], CASE_SECONDS) for case in CASES]
    return run_all(steps, arguments.minutes, arguments.out)


if __name__ == "__main__":
    sys.exit(main())
