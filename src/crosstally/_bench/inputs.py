"""A workload as each kind of input, and the lines with which other libraries count that input."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array
from .workloads import Workload

_NOISE_ROWS = 2**16


class Input(NamedTuple):
    #: For `count`.
    arguments: dict[str, Any]
    #: For each peer that is installed, a call that gives the cells.
    peers: dict[str, Callable[[], Any]]

    @property
    def arrays(self) -> list[Array]:
        return [value for value in self.arguments.values() if isinstance(value, np.ndarray)]


def bincount(truth: Array, pred: Array, k: int, weights: Array | None = None) -> Array:
    # The narrowest type in which `truth * k` does not wrap is the fastest correct one.
    wide = np.promote_types(truth.dtype, np.min_scalar_type(k * k - 1))
    return np.bincount(truth.astype(wide, copy=False) * k + pred, weights, k * k).reshape(k, k)


def group_by(frame: Any, labels: list[Any]) -> Array:
    """The cells of a Polars frame with the columns "t" and "p"."""
    cells = np.zeros((len(labels), len(labels)), np.int64)
    index = {label: at for at, label in enumerate(labels)}
    for truth, pred, rows in frame.group_by("t", "p").len().iter_rows():
        cells[index[truth], index[pred]] = rows
    return cells


def _noise(shape: tuple[int, ...]) -> Array:
    """float32 values from 0 to below 1."""
    return np.resize(np.random.default_rng(1).random((_NOISE_ROWS + 13, *shape[1:]), np.float32), shape)


def _labels(truth: Array, pred: Array, k: int) -> Input:
    return Input({"y_true": truth, "y_pred": pred, "num_classes": k}, {})


def _logits(truth: Array, pred: Array, k: int) -> Input:
    logits = _noise((len(truth), k))
    logits[np.arange(len(truth)), pred.astype(np.intp)] = 1
    peers = {"np.argmax": lambda: bincount(truth, logits.argmax(1), k)}
    if find_spec("torch"):
        torch = import_module("torch")
        target = torch.from_numpy(truth.astype(np.int64, copy=False))
        scores = torch.from_numpy(logits)
        peers["torch.argmax"] = lambda: torch.bincount(target * k + scores.argmax(1), minlength=k * k).view(k, k)
    return Input({"y_true": truth, "scores": logits}, peers)


def _scores(truth: Array, pred: Array, k: int) -> Input:
    scores = _noise(truth.shape) * np.float32(0.49) + pred.astype(np.float32) / 2
    peers = {"np.bincount": lambda: bincount(truth, scores >= 0.5, k)}
    return Input({"y_true": truth, "scores": scores, "threshold": 0.5}, peers)


def _weights(truth: Array, pred: Array, k: int) -> Input:
    weights = _noise(truth.shape) + np.float32(0.5)
    peers = {"np.bincount": lambda: bincount(truth, pred, k, weights)}
    return Input({"y_true": truth, "y_pred": pred, "sample_weight": weights}, peers)


def _text(truth: Array, pred: Array, k: int) -> Input:
    words = np.array([f"class {label:0{len(str(k - 1))}}" for label in range(k)])
    peers = {}
    sides = [side.astype(np.intp) for side in (truth, pred)]
    if find_spec("polars"):
        polars = import_module("polars")
        frame = polars.DataFrame(
            {name: polars.Series(words).gather(side) for name, side in zip("tp", sides, strict=True)}
        )
        peers["Polars group_by"] = lambda: group_by(frame, words.tolist())
    return Input({"y_true": words[sides[0]], "y_pred": words[sides[1]]}, dict(peers))


_KINDS = {"labels": _labels, "logits": _logits, "scores": _scores, "weights": _weights, "text": _text}
KINDS = tuple(_KINDS)


def as_input(workload: Workload, kind: str) -> Input:
    return _KINDS[kind](*workload.generate(), workload.classes)


def widest_row(kind: str, classes: int, itemsize: int) -> int:
    """The bytes of a row in the widest array."""
    return max(itemsize, {"labels": 0, "logits": 4 * classes, "text": 4 * (6 + len(str(classes - 1)))}.get(kind, 4))
