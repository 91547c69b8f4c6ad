"""`plot_benchmark`."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from .._render.canvas import COLOUR, PLAIN, axes, bars
from .timing import READ_LIMIT
from .workloads import Workload


def plot_benchmark(result: Any, ax: Any = None) -> Any:
    """Draw the speed of each backend beside the read limit, and return the Matplotlib ``Axes``.

    For a grid of sizes, each backend is a line, and the background shows which is in the lead.

    Parameters
    ----------
    result : dict or Benchmark
        What ``crosstally bench --json`` printed, or what `benchmark` returned.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> workload = {"rows": 1000, "classes": 2, "dtype": "uint8", "skew": 0}
    >>> speeds = {"results": [{"backend": "numpy", "rows_per_second": 1e8}], "read_limit": None, "gpu": None}
    >>> plot_benchmark({"workload": workload, "processor": "a laptop", "threads": 2, **speeds}).get_xlabel()
    'million rows a second'
    """
    if not isinstance(result, Mapping):
        result = result.to_dict()
    ax = _lines(result, ax) if "grid" in result else _bars(result, ax)
    machine = f"{result['processor']}, {result['threads']} threads"
    if result.get("gpu"):
        machine += f"\n{result['gpu']['device']}"
    ax.set_title(f"{subject_of(result)}\n{machine}", fontsize="medium", **PLAIN)
    return ax


def subject_of(result: Mapping[str, Any]) -> str:
    if result["workload"] is None:
        return f"{result['rows']:,} rows"
    described = Workload(**result["workload"]).describe(result.get("input", "labels"))
    return f"Up to {described}" if "grid" in result else described


def _bars(result: Mapping[str, Any], ax: Any) -> Any:
    rows = []
    for where, part in (("", result), (", data on the GPU", result["gpu"])):
        if part:
            rows += [(figures["backend"] + where, figures, COLOUR) for figures in part["results"]]
            rows += [("read limit" + where, part["read_limit"], "0.7")] if part["read_limit"] else []
    names, figures, colours = zip(*rows, strict=True)
    speeds = [found["rows_per_second"] / 1e6 for found in figures]
    ax = bars(ax, names, speeds, [f"{speed:,.0f}" if speed >= 100 else f"{speed:.3g}" for speed in speeds], colours)
    ax.set_xlabel("million rows a second")
    return ax


def _lines(result: Mapping[str, Any], ax: Any) -> Any:
    ax = axes(ax, 7.5, 4.5)
    grid = result["grid"]
    sizes = [each["rows"] for each in grid]
    colours = {}
    for name, speeds in _speeds(grid).items():
        style = {"color": "0.6", "linestyle": "--"} if name == READ_LIMIT else {"marker": "o", "markersize": 4}
        colours[name] = ax.loglog(sizes, speeds, label=name, **style)[0].get_color()
    # A lead changes somewhere between two sizes.
    borders = [sizes[0] / 1.5, *(math.sqrt(low * high) for low, high in pairwise(sizes)), sizes[-1] * 1.5]
    for lead in result["leads"]:
        low = borders[sizes.index(lead["from_rows"])]
        high = borders[sizes.index(lead["to_rows"]) + 1]
        ax.axvspan(low, high, color=colours[lead["backend"]], alpha=0.1, linewidth=0)
        place = {"transform": ax.get_xaxis_transform(), "ha": "center", "va": "top"}
        ax.text(math.sqrt(low * high), 0.98, f"{lead['backend']}\nleads", color=colours[lead["backend"]], **place)
    ax.set(xlim=(borders[0], borders[-1]), xlabel="rows", ylabel="million rows a second, in a warm call")
    ax.margins(y=0.15)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False)
    return ax


def _speeds(grid: Sequence[Mapping[str, Any]]) -> dict[str, list[float]]:
    """In millions of rows a second."""
    speeds = defaultdict[str, list[float]](list)
    for each in grid:
        for figures in [*each["results"], *(each["gpu"]["results"][:1] if each["gpu"] else ())]:
            speeds[figures["backend"]].append(figures["rows_per_second"] / 1e6)
        if each["read_limit"]:
            speeds[READ_LIMIT].append(each["read_limit"]["rows_per_second"] / 1e6)
    return speeds
