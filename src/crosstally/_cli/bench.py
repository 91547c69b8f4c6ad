"""Compare the backends on this machine."""

import argparse
import json
from functools import partial
from typing import Any

import numpy as np

from .._bench.inputs import KINDS, widest_row
from .._bench.measure import compare_backends
from .._bench.plot import plot_benchmark
from .._bench.timing import READ_LIMIT
from .._bench.workloads import Workload
from .._core.errors import InputError
from .._core.types import BACKENDS
from .._inputs.query import AUTO_CELLS
from .._render.text import table
from . import pictures
from .arguments import at_least

_DTYPES = ("bool", *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")))
_DEFAULT_BYTES = 256_000_000


def _skew(text: str) -> float:
    try:
        share = 0.0
        if text != "balanced":
            if text.endswith("%"):
                share = float(text[:-1]) / 100
            else:
                share = float(text)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 0.999 or 99.9%, or 'balanced'")
    return share


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        choices=KINDS,
        default="labels",
        help="integer labels (default), float32 logits, scores with a threshold, labels with weights, or NumPy text",
    )
    parser.add_argument("--rows", type=at_least(1), help="such as 1e9 (default: 256 MB in the widest array)")
    parser.add_argument("--classes", type=at_least(2), default=2, help="default: 2")
    parser.add_argument("--dtype", choices=_DTYPES, help="default: the narrowest that holds the classes")
    parser.add_argument(
        "--skew",
        type=_skew,
        default=0.999,
        help="the share of rows in one class, and predicted right; 0 or 'balanced' for even classes (default: 0.999)",
    )
    parser.add_argument("--backend", action="append", choices=BACKENDS, help="may be repeated (default: all usable)")
    parser.add_argument("--threads", type=at_least(1), help="default: all cores")
    parser.add_argument("--repeats", type=at_least(1), default=5, help="the best time is reported (default: 5)")
    pictures.add_arguments(parser, "the speeds")


def run(arguments: argparse.Namespace) -> str:
    pictures.check(arguments.plot)
    dtype = np.dtype(arguments.dtype or np.min_scalar_type(arguments.classes - 1))
    if arguments.input == "scores" and arguments.classes != 2:
        raise InputError("A threshold decides between two classes.", "leave --classes out", "pass --input logits")
    if arguments.input != "labels" and arguments.classes > AUTO_CELLS:
        raise InputError(
            f"--input {arguments.input} takes at most {AUTO_CELLS:,} classes, since the peers count cells."
        )
    rows = arguments.rows or _DEFAULT_BYTES // widest_row(arguments.input, arguments.classes, dtype.itemsize)
    workload = Workload(rows, arguments.classes, dtype.name, arguments.skew)
    result = compare_backends(workload, arguments.input, arguments.backend or [], arguments.threads, arguments.repeats)
    if arguments.plot:
        pictures.write(arguments.plot, partial(plot_benchmark, result))
    if arguments.json:
        return json.dumps(result)
    lines = [
        f"{workload.describe(arguments.input)}; best of {result['repeats']}",
        "",
        f"In host memory: {result['processor']}, {result['threads']} threads",
    ]
    lines += _table(result)
    if result["gpu"]:
        lines += [f"In GPU memory: {result['gpu']['device']}", *_table(result["gpu"])]
    lines.append("Every backend's counts equal NumPy's.")
    return "\n".join(lines + [f"{name} did not run: {reason}" for name, reason in result["unusable"].items()])


def _table(result: dict[str, Any]) -> list[str]:
    rows = [_row(figures["backend"], figures) for figures in result["results"]]
    if result["read_limit"]:
        rows.append(_row(READ_LIMIT, result["read_limit"]))
    return [*table([("backend", "ms", "million rows/s", "GB/s", "of read limit"), *rows]), ""]


def _row(name: str, figures: dict[str, Any]) -> tuple[str, ...]:
    share = figures["share_of_read_limit"]
    return (
        name,
        f"{figures['seconds'] * 1e3:,.2f}",
        f"{figures['rows_per_second'] / 1e6:,.0f}",
        f"{figures['gb_per_second']:,.1f}",
        "n/a" if share is None else f"{share:.0%}",
    )
