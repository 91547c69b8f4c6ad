"""The tables of the manual whose facts are in the code. ``python -m docs.reference`` writes them into their pages.

A page marks the place of a table with ``<!-- generated: NAME -->`` and ``<!-- end -->``.
"""

import argparse
import inspect
import re
from collections.abc import Mapping
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path

import crosstally as ct
from crosstally._scoring.class_metrics import ClassMetrics
from crosstally._scoring.counted import Counted
from crosstally._scoring.overall_metrics import Metrics
from docs.limits import REFUSED, SLOWER

PAGES = sorted(Path(__file__).parent.glob("*.md"))
PLACE = re.compile(r"(<!-- generated: (.+?) -->\n)(.*?)(<!-- end -->)", re.DOTALL)
#: The members of these are Python's own.
_BUILT_IN = {*dir(tuple), *dir(Mapping)}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def summary(documented):
    """The first paragraph of a docstring."""
    paragraph = inspect.getdoc(documented).partition("\n\n")[0]
    return " ".join(paragraph.split()).replace("``", "`")


def call(name, function):
    """How a function is called, without its types."""
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    bare = signature.replace(parameters=parameters, return_annotation=signature.empty)
    return f"{name}{bare}".replace("'", '"')


def functions():
    named = [(name, getattr(ct, name)) for name in ct.__all__]
    rows = [(f"`{call(name, value)}`", summary(value)) for name, value in named if not inspect.isclass(value)]
    return table(["Function", "What it does"], rows)


def members(cls, leave_out=()):
    """The public methods and properties of a class, but for those that it has from `leave_out`."""
    rows = []
    for name in sorted(set(dir(cls)) - _BUILT_IN - {name for other in leave_out for name in vars(other)}):
        member = getattr(cls, name)
        if name.startswith("_"):
            continue
        if callable(member):
            rows.append((f"`{call(name, member)}`", summary(member)))
        elif isinstance(member, property | cached_property):
            rows.append((f"`{name}`", summary(member)))
    return table(["Name", "What it gives"], rows)


def class_metrics():
    """All take the same arguments, which the page explains."""
    names = [name for name in vars(ClassMetrics) if not name.startswith("_")]
    # Another name for a metric has that metric's docstring, which mentions it.
    own = [name for name in names if getattr(ClassMetrics, name).__name__ == name]
    return table(["Method", "Definition"], [(f"`{name}`", summary(getattr(ClassMetrics, name))) for name in own])


def _flags_of(command):
    """From each flag of a command to how it is written and what it does."""
    parser = argparse.ArgumentParser(add_help=False)
    import_module(f"crosstally._cli.{command}").add_arguments(parser)
    found = {}
    for group in parser._action_groups:
        for action in group._group_actions:
            written = ", ".join(action.option_strings)
            value = action.metavar or "|".join(action.choices or [action.dest.upper()])
            if action.nargs == "?":
                value = f"[{value}]"
            if action.nargs != 0:
                written = f"{written} {value}".strip()
            meaning = re.sub(r"(?<![\w-])--[a-z-]+(=\S+| -1)?", r"`\g<0>`", action.help.replace("%%", "%"))
            found[written.split()[0].rstrip(",")] = (f"`{written}`", meaning[0].upper() + meaning[1:])
    return found


def flags(command):
    """Another command's table leaves out the flags that it shares with `score`, and lists their names."""
    own = _flags_of(command)
    if command == "score":
        return table(["Flag", "Meaning"], own.values())
    of_score = _flags_of("score")
    shared = [flag for flag in own if own[flag] == of_score.get(flag)]
    listed = ", ".join(f"`{flag}`" for flag in shared)
    rows = [row for flag, row in own.items() if flag not in shared]
    return table(["Flag", "Meaning"], rows) + f"\n`{command}` also takes these as [`score`](#score) does: {listed}.\n"


def limits(entries, last_column):
    rows = [(what, limit(), comment) for what, limit, comment in entries]
    return table(["What", "Limit", last_column], rows)


TABLES = {
    "functions": functions,
    "overall metrics": partial(members, Metrics, [ClassMetrics, Counted]),
    "class metrics": class_metrics,
    "ConfusionMatrix": partial(members, ct.ConfusionMatrix, [Metrics, ClassMetrics]),
    **{
        name: partial(members, getattr(ct, name))
        for name in ("Accumulator", "Benchmark", "BySlice", "Comparison", "Groups", "Leaderboard", "Sweep")
    },
    **{f"{name} flags": partial(flags, name) for name in ("score", "sweep", "compare", "mistakes", "merge", "bench")},
    "refused": partial(limits, REFUSED, "Why, and what to do"),
    "slower": partial(limits, SLOWER, "Past the limit"),
}


def generated(name):
    return f"\n{TABLES[name]()}\n"


def main():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        page.write_text(PLACE.sub(lambda place: place[1] + generated(place[2]) + place[4], text), encoding="utf-8")


if __name__ == "__main__":
    main()
