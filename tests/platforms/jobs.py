"""The main jobs, each checked against NumPy. Another platform's Python runs this, in an empty folder."""

import io
import json
import platform
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import crosstally as ct
from crosstally._cli import main as run_command


def printed_by(arguments):
    """A process that QEMU emulates cannot start another, so there the command runs in this one."""
    if sys.platform == "win32":
        return subprocess.run([sys.executable, "-m", "crosstally", *arguments], capture_output=True, check=True).stdout
    with redirect_stdout(io.StringIO()) as output:
        assert run_command(arguments) == 0
    return output.getvalue().encode()


def main():
    random = np.random.default_rng(0)
    truth, pred, slices = random.integers(3, size=(3, 200_000))
    scores = (random.random(len(truth)) + (truth == 1) / 2).astype("f4")
    expected = np.bincount(3 * truth + pred).reshape(3, 3)

    cm = ct.count(truth, pred, backend="numba")
    assert np.array_equal(cm.counts, expected)

    words = np.array(["猫", "perro", "vögel"])
    pq.write_table(
        pa.table({"id": np.arange(len(truth)), "y": words[truth], "p": words[pred], "g": slices}), "t.parquet"
    )
    groups = ct.count_by("y", "p", by="g", data="t.parquet", backend="numba")
    assert groups[0].accuracy() == (truth == pred)[slices == 0].mean()

    auc = ct.sweep(truth == 1, scores, backend="numpy").roc_auc()
    assert ct.sweep(truth == 1, scores, backend="numba").roc_auc() == auc
    assert abs(ct.sweep(truth == 1, scores, exact=False, backend="numba").roc_auc() - auc) < 1e-3

    acc = ct.Accumulator(num_classes=3)
    for start in range(0, len(truth), 500):
        acc.update(truth[start : start + 500], pred[start : start + 500])
    assert acc.compute() == cm

    # A second save replaces the file, and a join leaves open no temporary file that Windows could not delete.
    for _ in range(2):
        groups.save("saved.json")
    assert ct.load("saved.json").total() == groups.total()
    Path("run.csv").write_text("id,guess\n1,猫\n0,猫\n", encoding="utf-8")
    Path("gold.jsonl").write_text('{"id": 0, "y": "猫"}\n{"id": 1, "y": "perro"}\n', encoding="utf-8")
    assert ct.count("y", "guess", data=ct.scan("run.csv", truth_from="gold.jsonl", on="id")).accuracy() == 0.5

    # Windows gives a pipe its own code page, which lacks these labels.
    command = ["score", "t.parquet", "--truth=y", "--pred=p"]
    assert b"200,000 rows" in printed_by(command)
    assert json.loads(printed_by([*command, "--json"]))["labels"] == sorted(words)

    wrong = ct.mistakes("y", "p", data="t.parquet", columns=["id"], backend="numba")
    assert np.array_equal(wrong["id"], np.flatnonzero(truth != pred))
    print(sys.platform, platform.machine(), "compiled" if "numba" in sys.modules else "cached")


if __name__ == "__main__":
    main()
