"""Benchmarks on generated labels: at one size, or on a grid of sizes."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from .._backends import backends
from .._core.types import BACKENDS
from .calls import ROUNDING
from .gpu import compare_on_device
from .inputs import as_input
from .measure import figures_of, measure
from .timing import Timing
from .workloads import Workload

_FEWEST_ROWS = 100


def at_one_size(
    workload: Workload, kind: str, names: Sequence[str], threads: int | None, repeats: int
) -> dict[str, Any]:
    """The document that ``crosstally bench --json`` prints."""
    given = as_input(workload, kind)
    # torch is for tensors that are on a GPU already, and would take minutes for the default rows on a processor.
    timed = names or [name for name in BACKENDS if name != "torch"]
    document, expected = measure(given.arguments | {"threads": threads}, timed, repeats, given.peers)
    if not names:
        document["unusable"].setdefault("torch", "On generated labels it needs --backend torch.")
    for name, peer in given.peers.items():
        if not np.isclose(np.trace(np.asarray(peer())), expected.tp().sum(), rtol=ROUNDING, atol=0):
            raise RuntimeError(f"{name} and crosstally disagree on {workload}. Please report this.")
    if "cupy" in document["agreeing"] and kind == "labels":
        seconds = compare_on_device(given.arrays[0], given.arrays[1], expected, repeats)
        timings = {name: Timing(each) for name, each in seconds.items()}
        figures = figures_of(timings, {}, workload.rows, sum(array.nbytes for array in given.arrays))
        document["gpu"] = {"device": backends()["cupy"].reason, **figures}
    return document | {"workload": workload._asdict(), "input": kind}


def on_a_grid(workload: Workload, kind: str, names: Sequence[str], threads: int | None, repeats: int) -> dict[str, Any]:
    """At 100 rows, at 300, at 1,000 and so on, and at those of the workload."""
    steps = [lead * 10**power for power in range(len(str(workload.rows))) for lead in (1, 3)]
    sizes = [*(rows for rows in steps if _FEWEST_ROWS <= rows < workload.rows), workload.rows]
    grid = [at_one_size(workload._replace(rows=rows), kind, names, threads, repeats) for rows in sizes]
    leads = []
    for name, run in groupby(grid, lambda each: each["fastest"]):
        rows = [each["rows"] for each in run]
        leads.append({"backend": name, "from_rows": rows[0], "to_rows": rows[-1]})
    shared = ("workload", "input", "processor", "threads", "repeats", "agreeing", "unusable")
    return {**{key: grid[-1][key] for key in shared}, "leads": leads, "grid": grid}
