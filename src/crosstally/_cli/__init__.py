"""The ``crosstally`` command."""

import argparse
import atexit
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from .. import __version__
from .arguments import UsageError
from .messages import Printout, tell

_COMMANDS = ("score", "sweep", "compare", "mistakes", "merge", "bench", "info")
_FAILED = 1
_USAGE = 2
_UNMET = 3
_INTERRUPTED = 130


def _with_negative_lists(words: Sequence[str]) -> list[str]:
    """argparse takes a value such as -1,0,1 for a flag, unless an equals sign joins it to its own."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[a-z-]+", joined[-1]) and re.match(r"-[\d.]+[,=]", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _commands(words: Sequence[str]) -> dict[str, ModuleType]:
    """Only the command that is named is imported. Otherwise all are, for the help."""
    names = [name for name in _COMMANDS if name in words[:1]] or _COMMANDS
    return {name: import_module(f".{name}", __name__) for name in names}


def _parsed(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="crosstally", description="Score classifiers, exactly and fast.")
    parser.add_argument("--version", action="version", version=f"crosstally {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in _commands(words).items():
        summary = command.__doc__
        # An abbreviation that works today would break when a flag is added.
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_arguments(subparser)
        subparser.add_argument("--json", action="store_true", help="print one JSON object")
        subparser.set_defaults(run=command.run)
    return parser.parse_args(_with_negative_lists(words))


def main(argv: Sequence[str] | None = None) -> int:
    outcome = Printout("")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: tell("warning", message)
            arguments = _parsed(sys.argv[1:] if argv is None else argv)
            if isinstance(found := arguments.run(arguments), Printout):
                outcome = found
            else:
                outcome = Printout(found)
            print(outcome.text, flush=True)
    except BrokenPipeError:
        # The reader has what it wanted. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except UsageError as error:
        tell("error", error)
        return _USAGE
    except (ValueError, OSError, RuntimeError, MemoryError, ImportError) as error:
        tell("error", error)
        return _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    for line in outcome.unmet:
        tell("not met", line)
    return _UNMET if outcome.unmet else 0


def as_process() -> int:
    """`main`, for a process that does nothing else. NumPy has not been imported yet."""
    # No command multiplies large matrices, and the threads that wait for those would spin on the cores that count.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    finished: list[int] = []
    # This is the last to run, after every handler of the libraries.
    atexit.register(_end_at_once, finished)

    # The imports make many objects and no garbage.
    gc.disable()
    _commands(sys.argv[1:])
    gc.freeze()
    gc.enable()

    finished.append(main())
    return finished[0]


def _end_at_once(finished: list[int]) -> None:
    """`main` has closed its files and flushed its output. Python would go on to take hundreds of modules apart."""
    if finished:
        os._exit(finished[0])
