"""Options that settle a difference in coding, written so that they can be pasted into a call or a command."""

import shlex
from collections.abc import Mapping, Sequence

from ...._core.errors import Pasted
from ...._core.types import Label

#: From this many labels on, those that are shifted by one amount are written as a range.
_LONG_RUN = 12


def as_labels(labels: Sequence[Label]) -> Pasted:
    flag = "--labels=" + ",".join(map(str, labels))
    is_long_range = isinstance(labels, range) and len(labels) >= _LONG_RUN
    return Pasted(f"labels={labels if is_long_range else list(labels)!r}", shlex.quote(flag))


def as_map_pred(models: Sequence[Mapping[Label, Label]]) -> Pasted:
    """From the new names of each model's predictions."""
    if all(names == models[0] for names in models):
        python, command = _written(models[0])
        return Pasted(f"map_pred={python}", command)
    each = list(map(_written, models))
    python = ", ".join(written.python for written in each)
    return Pasted(f"map_pred=[{python}]", " ".join(written.command for written in each))


def _written(names: Mapping[Label, Label]) -> Pasted:
    python = repr(dict(names))
    pairs = ",".join(f"{old}={new}" for old, new in names.items())
    shifts = {new - old for old, new in names.items() if isinstance(old, int) and isinstance(new, int)}
    olds = [old for old in names if isinstance(old, int)]
    if len(olds) >= _LONG_RUN and len(shifts) == 1 and max(olds) - min(olds) + 1 == len(names):
        first = min(olds)
        last = max(olds)
        shift = shifts.pop()
        python = f"{{p: p {'+' if shift > 0 else '-'} {abs(shift)} for p in range({first}, {last + 1})}}"
        pairs = f"{first}..{last}={first + shift}..{last + shift}"
    return Pasted(python, shlex.quote(f"--map-pred={pairs}"))
