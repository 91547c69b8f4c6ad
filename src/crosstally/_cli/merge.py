"""Add up results that were saved from shards."""

import argparse
import math
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

from .._api.load import load
from .._core.errors import InputError
from .._render.text import amount
from .._results.groups import Groups
from .._results.slice_stores import Sweeps
from .._results.sweep import Sweep
from . import results, sweep_results
from .arguments import UsageError
from .messages import Printout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="results that --save wrote")
    parser.add_argument(
        "--replace", action="store_true", help="a later file's slices replace the earlier ones of the same keys"
    )
    results.add_arguments(parser)
    sweep_results.add_arguments(parser)


def run(arguments: argparse.Namespace) -> Printout:
    first, *others = arguments.files
    path, times = Counter(Path(name).resolve() for name in arguments.files).most_common(1)[0]
    if times > 1:
        raise InputError(f"{str(path)!r} is named {times} times, so its rows would be counted again.")
    total = load(first)
    is_sweep, is_sliced = _kind(total)
    if arguments.replace and not is_sliced:
        raise UsageError(f"--replace replaces slices, but {first!r} has none. Count each shard with --by or --periods.")
    if is_sweep:
        if arguments.map or arguments.diagnostic:
            raise UsageError(f"--map and --diagnostic apply to matrices, but {first!r} is a sweep.")
        sweep_results.check(arguments, is_sliced)
    elif (
        sweep_results.has_choice(arguments)
        or arguments.at_least
        or arguments.at_most
        or arguments.curve
        or arguments.max_fpr
    ):
        raise UsageError(f"A threshold can be chosen only from a sweep, and {first!r} is none.")
    else:
        results.check(arguments, is_sliced)
    for name in others:
        shard = load(name)
        if (kind := _kind(shard)) != (is_sweep, is_sliced):
            what = "was counted with --by"
            if kind[0] != is_sweep:
                what = "is a sweep"
            raise InputError(f"Of {first!r} and {name!r}, only one {what}.")
        try:
            total = _replaced(total, shard, name) if arguments.replace else total + shard
        except InputError as error:
            raise error._within(f"{name!r} does not fit the files before it. ") from None
    if is_sweep:
        return sweep_results.present(total, arguments)
    return results.present(total, arguments)


def _replaced(earlier: Any, later: Any, name: str) -> Any:
    """Rows that are scored again are as many as before. Others may be a further part of the slice."""
    result = earlier | later
    shared = [key for key in later if key in earlier]
    before, after = (sum(each[key].total + each[key].dropped for key in shared) for each in (earlier, later))
    if not math.isclose(before, after):
        warnings.warn(
            f"{name!r} replaces slices of {amount(before)} rows with slices of {amount(after)}. "
            "If it has more rows of the same slices, leave out --replace.",
            stacklevel=1,
        )
    return result


def _kind(result: object) -> tuple[bool, bool]:
    """Whether it is a sweep, and whether it has slices."""
    if isinstance(result, Groups):
        return isinstance(result._slices, Sweeps), True
    return isinstance(result, Sweep), False
