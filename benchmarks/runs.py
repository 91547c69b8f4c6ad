"""Print the time and the peak memory of ranking 20 models, each a shuffled file of a million rows with text ids."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.processes import peak_megabytes

MODELS, ROWS, MOST_MEGABYTES = 20, 10**6, 2000
WRITERS = {"parquet": pyarrow.parquet.write_table, "csv": pyarrow.csv.write_csv}
QUESTIONS = {
    "Accuracy": "--truth y --pred p",
    "Right or wrong, in 100,000 clusters": "--correct ok --cluster passage",
    "Macro F1": "--truth y --pred p --metric macro_f1",
    "ROC AUC": "--truth is_a --score s",
}


def generate(folder, kind, models=MODELS, rows=ROWS):
    random, letters = np.random.default_rng(0), pa.array(list("ABCD"))
    ids, truth = pa.array([f"question-{number:027x}" for number in range(rows)]), random.integers(4, size=rows)
    shared = {"id": ids, "passage": np.arange(rows) // 10, "y": letters.take(truth), "is_a": truth == 0}
    for model in range(models):
        pred = np.where(random.random(rows) < 0.5 + model / 100, truth, random.integers(4, size=rows))
        own = {"p": letters.take(pred), "ok": pred == truth, "s": random.normal(pred == 0)}
        WRITERS[kind](pa.table(shared | own).take(random.permutation(rows)), path := Path(folder, f"{model}.{kind}"))
        yield str(path)


def measured(paths, flags):
    start = time.perf_counter()
    megabytes = peak_megabytes([sys.executable, "-m", "crosstally", "compare", *paths, "--on", "id", *flags.split()])
    return time.perf_counter() - start, megabytes


def main():
    print("| Files | Ranked by | Seconds | Peak MB |\n|---|---|--:|--:|")
    peaks = []
    for kind in WRITERS:
        with tempfile.TemporaryDirectory() as folder:
            paths = list(generate(folder, kind))
            for name, flags in QUESTIONS.items():
                seconds, megabytes = measured(paths, flags)
                peaks.append(megabytes)
                print(f"| {kind} | {name} | {seconds:.0f} | {megabytes:,.0f} |", flush=True)
    return max(peaks) > MOST_MEGABYTES


if __name__ == "__main__":
    sys.exit(main())
