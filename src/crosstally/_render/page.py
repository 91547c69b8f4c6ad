"""A result as one HTML page that needs no other file, runs no script and makes no request."""

import base64
from collections.abc import Callable, Mapping, Sequence
from html import escape
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from .canvas import picture
from .html import as_html
from .report import Section
from .text import printable

_STYLE = """
:root { color-scheme: light dark; --text: #1a1f24; --page: #fff; --line: #d5dae0; --soft: #59636e; --warn: #fff4d6 }
@media (prefers-color-scheme: dark) {
  :root { --text: #e4e8ec; --page: #15191e; --line: #39414a; --soft: #a2acb6; --warn: #43370f }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--text); background: var(--page); margin: 0 auto;
  padding: 1rem; max-width: 72rem; overflow-wrap: anywhere }
h1 { font-size: 1.4rem } h2 { font-size: 1.1rem; margin-top: 2rem }
.scrolls { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid var(--line); white-space: nowrap }
th, dt { color: var(--soft); font-weight: 600 }
.warning { background: var(--warn); padding: .6rem .8rem; border-radius: 6px }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem } dd { margin: 0 }
.plots { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start }
img { max-width: 100%; height: auto; border-radius: 6px; zoom: .65 }
@media (max-width: 36rem) {
  table { font-size: 12px } th, td { padding: .25rem .35rem } th { white-space: normal; overflow-wrap: normal }
}
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(
    title: str,
    sections: Sequence[Section],
    plots: Mapping[str, Callable[[Any], Any]],
    about: Mapping[str, object] | None,
) -> str:
    """`plots` has a function that draws on Axes for each description. `about` says what was scored."""
    facts = {**(about or {}), "Version": f"crosstally {import_module('crosstally').__version__}"}
    listed = "".join(f"<dt>{_text(name)}</dt><dd>{_text(value)}</dd>" for name, value in facts.items())
    images = "<p>Install the plot extra to have plots here.</p>" * bool(plots)
    if find_spec("matplotlib"):
        images = "".join(
            f'<img alt="{_text(name)}" src="data:image/png;base64,{base64.b64encode(picture(draw, "png")).decode()}">'
            for name, draw in plots.items()
        )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{_text(title)}</title><style>{_STYLE}</style></head>\n<body><h1>{_text(title)}</h1>\n"
        f'{as_html(sections)}\n<div class="plots">{images}</div>\n'
        f"<h2>What was scored</h2><dl>{listed}</dl></body></html>\n"
    )


def _text(value: object) -> str:
    return escape(printable(str(value)))
