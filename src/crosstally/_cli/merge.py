"""Add up results that were saved from shards."""

import argparse
from collections import Counter
from pathlib import Path

from .._api.load import load
from .._core.errors import InputError
from .._results.groups import Groups
from . import results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="results from --save")
    results.add_arguments(parser)


def run(arguments: argparse.Namespace) -> str:
    first, *others = arguments.files
    path, times = Counter(Path(name).resolve() for name in arguments.files).most_common(1)[0]
    if times > 1:
        raise InputError(f"{str(path)!r} is named {times} times, so its rows would be counted again.")
    total = load(first)
    results.check(arguments, isinstance(total, Groups))
    for name in others:
        shard = load(name)
        if type(shard) is not type(total):
            raise InputError(f"Of {first!r} and {name!r}, only one was counted with --by.")
        try:
            total += shard
        except InputError as error:
            raise error._within(f"{name!r} does not fit the files before it. ") from None
    return results.present(total, arguments)
