"""`Benchmark`, and the text of ``crosstally bench``."""

import copy
from collections.abc import Mapping
from typing import Any

from .._render.text import table
from .plot import plot_benchmark, subject_of
from .timing import READ_LIMIT


class Benchmark:
    """The time that each backend takes for one call. `benchmark` gives one, and printing it gives a table.

    Examples
    --------
    >>> import crosstally as ct
    >>> result = ct.benchmark([0, 1, 1], [0, 1, 0], backend=["numpy", "numba"])
    >>> list(result.seconds)
    ['numpy', 'numba']
    >>> result.auto
    'numpy'
    """

    def __init__(self, document: dict[str, Any], result: Any) -> None:
        self._document = document
        #: The `ConfusionMatrix` or the `Groups` on which the backends agree.
        self.result = result

    @property
    def seconds(self) -> dict[str, float]:
        """Each backend's best time for a warm call, with any transfer."""
        return {figures["backend"]: figures["seconds"] for figures in self._document["results"]}

    @property
    def fastest(self) -> str:
        """The backend whose warm call is quickest."""
        return str(self._document["fastest"])

    @property
    def auto(self) -> str:
        """The backend that ``backend="auto"`` takes for this call."""
        return str(self._document["auto"])

    def to_dict(self) -> dict[str, Any]:
        """What ``crosstally bench --json`` prints."""
        return copy.deepcopy(self._document)

    def plot(self, ax: Any = None) -> Any:
        """Draw the speed of each backend, and return the Matplotlib ``Axes``."""
        return plot_benchmark(self._document, ax)

    def __repr__(self) -> str:
        return as_text(self._document)


def as_text(document: Mapping[str, Any]) -> str:
    lines = [f"{subject_of(document)}; best of {document['repeats']}", ""]
    lines.append(f"{document['processor']}, {document['threads']} threads")
    if "grid" in document:
        lines += _grid_table(document)
    else:
        lines += _table(document)
        if document["gpu"]:
            lines += [f"In GPU memory: {document['gpu']['device']}", *_table(document["gpu"])]
        lines.append(f"auto picks {document['auto']}, because {document['auto_reason']}.")
    if len(document["agreeing"]) > 1:
        lines.append(f"The counts of {', '.join(document['agreeing'][:-1])} and {document['agreeing'][-1]} agree.")
    return "\n".join(lines + [f"{name} did not run: {reason}" for name, reason in document["unusable"].items()])


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.2f}"


def _millions(rows: float) -> str:
    return f"{rows / 1e6:,.{0 if rows >= 1e8 else 2}f}"


#: For each column: its title, its key among the figures, and how it is shown.
_COLUMNS = [
    ("first ms", "first_seconds", _milliseconds),
    ("warm ms", "seconds", _milliseconds),
    ("transfer ms", "transfer_seconds", _milliseconds),
    ("counting ms", "counting_seconds", _milliseconds),
    ("million rows/s", "rows_per_second", _millions),
    ("GB/s", "gb_per_second", "{:,.1f}".format),
    ("of read limit", "share_of_read_limit", "{:.0%}".format),
]


def _table(part: Mapping[str, Any]) -> list[str]:
    named = {figures["backend"]: figures for figures in part["results"]}
    if part["read_limit"]:
        named[READ_LIMIT] = part["read_limit"]
    columns = [column for column in _COLUMNS if any(figures.get(column[1]) for figures in named.values())]
    if not any(figures.get("transfer_seconds") for figures in named.values()):
        columns = [column for column in columns if column[1] != "counting_seconds"]
    rows = [
        (name, *("" if figures.get(key) is None else shown(figures[key]) for _, key, shown in columns))
        for name, figures in named.items()
    ]
    return [*table([("backend", *(title for title, _, _ in columns)), *rows]), ""]


def _grid_table(document: Mapping[str, Any]) -> list[str]:
    names = [figures["backend"] for figures in document["grid"][0]["results"]]
    rows = [
        (
            f"{each['rows']:,}",
            *(_milliseconds(figures["seconds"]) for figures in each["results"]),
            each["fastest"],
            each["auto"],
        )
        for each in document["grid"]
    ]
    return [*table([("rows", *(f"{name} ms" for name in names), "fastest", "auto"), *rows]), ""]
