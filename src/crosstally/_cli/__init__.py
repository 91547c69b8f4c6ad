"""The ``crosstally`` command."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence

from .. import __version__
from . import bench, compare, info, merge, score
from .messages import tell

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="crosstally", description="Score classifiers, exactly and fast.")
    parser.add_argument("--version", action="version", version=f"crosstally {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (score, compare, merge, bench, info):
        name, summary = command.__name__.rpartition(".")[2], command.__doc__
        # An abbreviation that works today would break when a flag is added.
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_arguments(subparser)
        subparser.add_argument("--json", action="store_true", help="print one JSON object")
        subparser.set_defaults(run=command.run)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: tell("warning", message)
            print(arguments.run(arguments), flush=True)
    except BrokenPipeError:
        # The reader has what it wanted. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, RuntimeError, MemoryError, ImportError) as error:
        tell("error", error)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0
