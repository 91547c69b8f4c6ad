"""`plot_benchmark`."""

from collections.abc import Mapping
from typing import Any

from .._render.canvas import COLOUR, PLAIN, bars
from .workloads import Workload


def plot_benchmark(result: Mapping[str, Any], ax: Any = None) -> Any:
    """Draw the speed of each backend beside the read limit, and return the Matplotlib ``Axes``.

    Parameters
    ----------
    result : dict
        What ``crosstally bench --json`` printed.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> workload = {"rows": 1000, "classes": 2, "dtype": "uint8", "skew": 0}
    >>> speeds = {"results": [{"backend": "numpy", "rows_per_second": 1e8}], "read_limit": None, "gpu": None}
    >>> plot_benchmark({"workload": workload, "processor": "a laptop", "threads": 2, **speeds}).get_xlabel()
    'million rows a second'
    """
    rows = []
    for where, part in (("", result), (", data on the GPU", result["gpu"])):
        if part:
            rows += [(figures["backend"] + where, figures, COLOUR) for figures in part["results"]]
            rows += [("read limit" + where, part["read_limit"], "0.7")] if part["read_limit"] else []
    names, figures, colours = zip(*rows, strict=True)
    speeds = [found["rows_per_second"] / 1e6 for found in figures]
    ax = bars(ax, names, speeds, [f"{speed:,.0f}" for speed in speeds], colours)
    machine = f"{result['processor']}, {result['threads']} threads" + (
        f"\n{result['gpu']['device']}" if result["gpu"] else ""
    )
    ax.set_title(
        f"{Workload(**result['workload']).describe(result.get('input', 'labels'))}\n{machine}",
        fontsize="medium",
        **PLAIN,
    )
    ax.set_xlabel("million rows a second")
    return ax
