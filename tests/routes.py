"""Rule of one answer: generated rows, a plain loop that scores them, and a way to read any route's outcome."""

import math
from typing import NamedTuple

import numpy as np

import crosstally as ct
from tests.helpers import contents, reference

POOLS = [[0, 1], [0, 1, 2, 3, 4], [-3, -1, 0, 40, 90], [5, 10**6, 2**40, -(2**62)], ["a", "b b", "c,d", "é"]]
SCORES = [0.5, 0.25, -3.0, 7.5]
#: What the routes call each column.
ROLES = {
    **dict.fromkeys(["y_true", "y", "y.txt", "y.npy"], "truth"),
    **dict.fromkeys(["y_pred", "scores", "pred_a", "pred_b", "predictions['a']", "p", "p.txt", "p.npy"], "pred"),
    **dict.fromkeys(["sample_weight", "w", "w.txt", "w.npy"], "weight"),
}


class Case(NamedTuple):
    """Lists with None for a missing value. With a threshold, `pred` holds scores."""

    truth: list
    pred: list
    weights: list | None
    where: list | None
    slices: list
    options: dict

    def arguments(self, wrap=lambda values: values):
        """For `count`, with each column wrapped."""
        given = {"y_true": self.truth, "scores" if "threshold" in self.options else "y_pred": self.pred}
        given |= {"sample_weight": self.weights, "where": self.where}
        return {name: wrap(values) for name, values in given.items() if values is not None} | self.options

    def cut(self, rows):
        return Case(*(column and column[rows] for column in self[:5]), self.options)


def generate(seed, pools=POOLS):
    """The first row is always right, since sides that share no label are refused."""
    random = np.random.default_rng(seed)

    def pick(choices):
        return choices[random.integers(len(choices))]

    def column(values):
        odds = random.dirichlet(np.full(len(values), 0.4))
        return [values[0], *(values[i] for i in random.choice(len(values), size - 1, p=odds))]

    pool, size = pick(pools), pick([1, 7, 40, 301, 1100])
    options = {"invalid": pick(["raise", "wrong", "drop", "drop"])}
    truth, pred = column(pool + [None] * pick([0, 0, 1])), column(pool + [None] * pick([0, 1]))
    # Under "wrong", words that no truth has are refused unless the classes are declared.
    if pick([0, 1]) or (options["invalid"] == "wrong" and isinstance(pool[0], str)):
        options["labels"] = [pool[i] for i in random.permutation(len(pool) - pick([0, 0, 1]))]
    if pick([0, 1]):
        options["ignore_index"] = pick(pool[1:])
    if pick([0, 0, 0, 1]):
        options |= {"threshold": 0.5, "positive": pool[0], "labels": pool[:2]}
        pred = column(SCORES + [None] * pick([0, 1]))
    weights = pick(
        [None, None, column([2, 0, 1] + [-1] * pick([0, 0, 1])), column([0.25, 0.0, 3.0, pick([1.5, math.nan])])]
    )
    return Case(truth, pred, weights, pick([None, None, column([True, False])]), column([3, 1, 500, None]), options)


def generate_scored(seed):
    """Rows with one score each, and the options of a sweep."""
    random = np.random.default_rng(seed)
    while "threshold" not in (case := generate(random.integers(2**32))).options or case.options["invalid"] == "wrong":
        pass
    del case.options["threshold"]
    return case


def by_a_plain_loop(case, among=None):
    """What `contents` gives; or for the first bad row, its column, its position and its value."""
    options, pred = dict(case.options), case.pred
    if (threshold := options.pop("threshold", None)) is not None:
        positive, negative = options.pop("positive"), options["labels"][1]
        pred = [None if score is None else positive if score >= threshold else negative for score in pred]
    live = [True] * len(pred) if case.where is None else case.where
    for row, (t, p) in enumerate(zip(case.truth, pred, strict=True)):
        if live[row] and (t is None or t != options.get("ignore_index")):
            if reference([t], [p], **options) is None:
                truth_is_bad = reference([t], [t], **options) is None
                return ("truth", row, t) if truth_is_bad else ("pred", row, p)
            if case.weights is not None and not case.weights[row] >= 0:
                return "weight", row, case.weights[row] if case.weights[row] < 0 else None
    if among is not None:
        options["labels"] = reference(case.truth, pred, sample_weight=case.weights, where=live, **options)[0]
        live = [kept and inside for kept, inside in zip(live, among, strict=True)]
    return reference(case.truth, pred, sample_weight=case.weights, where=live, **options)


def outcome(route, case):
    """A route's result, in the form of `by_a_plain_loop`."""
    try:
        return contents(route(case))
    except ct.InputError as error:
        return ROLES[error.argument], error.row, None if error.value != error.value else error.value
