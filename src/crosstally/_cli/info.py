"""Show the version, the processor and which backends can run."""

import argparse
import json
import platform

from .. import __version__
from .._backends import backends
from .._bench.measure import processor
from .._engine.threads import usable_cores
from .._render.text import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command has none of its own."""


def run(arguments: argparse.Namespace) -> str:
    facts = {
        "crosstally": __version__,
        "python": platform.python_version(),
        "processor": processor(),
        "cores": usable_cores(),
    }
    status = backends()
    if arguments.json:
        return json.dumps(facts | {"backends": {name: found._asdict() for name, found in status.items()}})
    rows = [(name, str(value)) for name, value in facts.items()]
    rows += [(f"{name} backend", f"{'' if ok else 'not '}usable: {reason}") for name, (ok, reason) in status.items()]
    return "\n".join(table(rows, left=(0, 1)))
