"""Score predictions against the truth."""

import argparse
from tokenize import TokenError

import numpy as np

from .._backends import NAMES
from .._counting.count import count
from .._types import Array, Label
from . import results
from .arguments import at_least


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--truth", required=True, metavar="FILE", help="a .npy file of true labels")
    parser.add_argument("--pred", required=True, metavar="FILE", help="a .npy file of predicted labels")
    classes = parser.add_mutually_exclusive_group()
    classes.add_argument("--num-classes", type=at_least(1), metavar="K", help="the classes are 0 to K-1")
    classes.add_argument("--labels", metavar="A,B,C", help="the classes, in order (default: those that occur)")
    parser.add_argument("--ignore-index", metavar="LABEL", help="skip the rows whose truth is this")
    parser.add_argument(
        "--invalid",
        choices=("raise", "wrong", "drop"),
        default="raise",
        help="for a missing or unknown label: stop, count the prediction as wrong, or leave the row out",
    )
    parser.add_argument("--keep", choices=("auto", "cells", "margins"), default="auto", help="what is counted")
    parser.add_argument("--backend", choices=("auto", *NAMES), default="auto")
    parser.add_argument("--threads", type=at_least(1), metavar="N", help="default: all cores")
    results.add_arguments(parser)


def run(arguments: argparse.Namespace) -> str:
    truth, pred = _open(arguments.truth), _open(arguments.pred)
    if truth.size == 0 and pred.size == 0:
        raise ValueError(f"{arguments.truth!r} has no rows.")
    cm = count(
        truth,
        pred,
        num_classes=arguments.num_classes,
        labels=None if arguments.labels is None else [_label(word, truth) for word in arguments.labels.split(",")],
        ignore_index=None if arguments.ignore_index is None else _label(arguments.ignore_index, truth),
        invalid=arguments.invalid,
        keep=arguments.keep,
        backend=arguments.backend,
        threads=arguments.threads,
    )
    return results.present(cm, arguments)


def _open(path: str) -> Array:
    try:
        array: Array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, SyntaxError, TokenError) as error:
        raise ValueError(f"{path!r} is not a whole .npy file of numbers or text: {error}") from None
    return array


def _label(word: str, truth: Array) -> Label:
    """A label from the command line, typed like the truth."""
    word = word.strip()
    if truth.dtype.kind in "US":
        return word
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    try:
        return int(word) if word.lstrip("+-").isdigit() else float(word)
    except ValueError:
        raise ValueError(f"The label {word!r} is text, but the truth holds numbers ({truth.dtype}).") from None
