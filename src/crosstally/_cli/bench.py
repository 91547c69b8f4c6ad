"""Time the backends, on your own data or on generated labels."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._bench.generated import at_one_size, on_a_grid
from .._bench.inputs import KINDS, widest_row
from .._bench.own_data import benchmark
from .._bench.plot import plot_benchmark
from .._bench.result import Benchmark, as_text
from .._bench.workloads import Workload
from .._core.errors import InputError
from .._core.types import BACKENDS
from .._inputs.query import AUTO_CELLS
from .._results.groups import total_of
from . import pictures, questions, slicing
from .arguments import UsageError, at_least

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
    # Two of the flags of `score` mean more here.
    parser.conflict_handler = "resolve"
    _add_question(parser)
    group = parser.add_argument_group("timing")
    group.add_argument(
        "--backend", action="append", choices=BACKENDS, help="a backend to time; may be repeated (default: all usable)"
    )
    group.add_argument("--threads", type=at_least(1), metavar="N", help="the most threads to use (default: all cores)")
    group.add_argument(
        "--repeats",
        type=at_least(1),
        default=5,
        help="the number of warm calls, of which the best is reported (default: 5)",
    )
    pictures.add_arguments(group, "the speeds")
    _add_workload(parser.add_argument_group("generated labels, without --truth"))


def _add_question(parser: argparse.ArgumentParser) -> None:
    questions.add_model(parser, is_required=False)
    questions.add_question(parser)
    parser.add_argument("--positive", metavar="LABEL", help="the class that a high --score stands for")


def _add_workload(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--input",
        choices=KINDS,
        default="labels",
        help="integer labels (default), float32 logits, scores with a threshold, labels with weights, or NumPy text",
    )
    group.add_argument(
        "--rows", type=at_least(1), help="the number of rows, such as 1e9 (default: 256 MB in the widest array)"
    )
    group.add_argument("--grid", action="store_true", help="time sizes from 100 rows up to --rows, and say which leads")
    group.add_argument("--classes", type=at_least(2), default=2, help="the number of classes (default: 2)")
    group.add_argument(
        "--dtype", choices=_DTYPES, help="the labels' type (default: the narrowest that holds the classes)"
    )
    group.add_argument(
        "--skew",
        type=_skew,
        default=0.999,
        help="the share of rows in one class, and predicted right; 0 or 'balanced' for even classes (default: 0.999)",
    )


def _flags_given(arguments: argparse.Namespace, add: Callable[[argparse.ArgumentParser], None]) -> list[str]:
    """Those among the flags that a function adds, but for the flags of both kinds of data."""
    parser = argparse.ArgumentParser()
    add(parser)
    defaults = vars(parser.parse_args([]))
    names = [
        name for name in defaults if name not in ("backend", "threads") and getattr(arguments, name) != defaults[name]
    ]
    return ["FILE" if name == "files" else "--" + name.replace("_", "-") for name in names]


def run(arguments: argparse.Namespace) -> str:
    pictures.check(arguments.plot)
    of_own_data = _flags_given(arguments, _add_question)
    if not of_own_data:
        document = _of_generated_labels(arguments)
    elif of_a_workload := _flags_given(arguments, _add_workload):
        raise UsageError(f"{of_a_workload[0]} is for generated labels, and {of_own_data[0]} for your own data.")
    else:
        document = _of_own_data(arguments)
    if arguments.plot:
        pictures.write(arguments.plot, partial(plot_benchmark, document))
    if arguments.json:
        return json.dumps(document)
    return as_text(document)


def _of_own_data(arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.truth is None or not (arguments.pred or arguments.score or arguments.scores):
        raise UsageError("To time your own data, name --truth, and one of --pred, --score and --scores.")
    found: Benchmark = questions.answer(
        partial(benchmark, repeats=arguments.repeats),
        arguments,
        slicing.slices(arguments),
        arguments.positive,
        counts_of=lambda each: total_of(each.result),
    )
    return found.to_dict()


def _of_generated_labels(arguments: argparse.Namespace) -> dict[str, Any]:
    dtype = np.dtype(arguments.dtype or np.min_scalar_type(arguments.classes - 1))
    if arguments.input == "scores" and arguments.classes != 2:
        raise InputError("A threshold decides between two classes.", "leave --classes out", "pass --input logits")
    if arguments.input != "labels" and arguments.classes > AUTO_CELLS:
        raise InputError(
            f"--input {arguments.input} takes at most {AUTO_CELLS:,} classes, since the peers count cells."
        )
    rows = arguments.rows or _DEFAULT_BYTES // widest_row(arguments.input, arguments.classes, dtype.itemsize)
    workload = Workload(rows, arguments.classes, dtype.name, arguments.skew)
    timed = on_a_grid if arguments.grid else at_one_size
    return timed(workload, arguments.input, arguments.backend or [], arguments.threads, arguments.repeats)
