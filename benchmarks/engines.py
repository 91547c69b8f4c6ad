"""Print the table of engines in docs/performance.md: questions that DuckDB groups, beside the same on its files."""

import sys
from functools import partial
from pathlib import Path

import duckdb

import crosstally as ct
from benchmarks.payments import Files
from benchmarks.ratios import median_ratios
from crosstally._bench.measure import processor

#: For each: the property of `Files` that has its rows, and the call.
QUESTIONS = {
    "Labels": ("table", partial(ct.count, "fraud", "new_pred")),
    "In clusters of users": ("table", partial(ct.count, "fraud", "new_pred", cluster="user")),
    "A sweep on the grid": ("table", partial(ct.sweep, "fraud", "new", exact=False)),
    "Top-5 of 20 classes": ("lists", partial(ct.count, "label", scores="p", top_k=5)),
    "A grid for each of 20 classes": ("lists", partial(ct.sweep, "label", "p", exact=False)),
}


def checked_calls(files, name):
    kind, question = QUESTIONS[name]
    paths = getattr(files, kind)
    calls = {"engine": partial(question, data=duckdb.read_parquet(paths)), "files": partial(question, data=paths)}
    assert calls["engine"]() == calls["files"]()
    return calls


def main(folder):
    print(f"{processor()}\n\n| Question | Through DuckDB, seconds | From the files, seconds |\n|---|--:|--:|")
    for name in QUESTIONS:
        seconds, ratios = median_ratios(checked_calls(Files(folder, 0.25), name), "engine", 3)
        print(f"| {name} | {seconds:.2f} | {seconds * ratios['files']:.2f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
