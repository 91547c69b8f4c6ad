"""Seeded simulations of every default interval and test. ``python -m tests.stats.grid`` prints their figures."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

import crosstally as ct

#: Independent rows; lognormal weights, where heavier rows are harder; the largest class sampled at 1 in 20, and
#: weighted up; 30 uneven clusters, each easy or hard; clusters of four rows; and those with such a class.
DESIGNS = ("rows", "weights", "strata", "30 clusters", "small clusters", "strata in clusters")
POPULATION = 4_000_000


class Figure(NamedTuple):
    """One line of the results. A test has no width, and an interval no power."""

    subject: str
    #: The share of the runs in which the interval or the test was given, and how many those were.
    given: float
    runs: int
    #: How often an interval missed the truth, or a test raised a false alarm.
    failures: float
    #: The median width, over the range that holds 95% of the estimates.
    width: float = np.nan
    power: float = np.nan


def design_of(random, design, rows, population=False):
    """The options of a count, and how much harder each row is, on the logit scale."""
    if design == "weights":
        heaviness = random.standard_normal(rows)
        return {"sample_weight": np.exp(0.8 * heaviness)}, 0.3 * heaviness
    if "clusters" not in design:
        return {}, np.zeros(rows)
    if design == "30 clusters" and not population:
        sizes = random.lognormal(0, 0.5, 30)
        ids = random.choice(30, rows, p=sizes / sizes.sum())
    else:
        ids = np.arange(rows) // 4
    return {} if population else {"cluster": ids}, 0.5 * random.standard_normal(ids.max() + 1)[ids]


class Labels(NamedTuple):
    """Classes whose shares fall as a power of their rank, and of which the rarer are harder."""

    classes: int
    rows: int
    tail: float
    accuracy: float
    design: str

    def draw(self, random, gains=(0,), population=False):
        """The truth, the options, and the predictions of a model for each gain in skill."""
        rows = POPULATION if population else self.rows
        shares = 1 / np.arange(1, self.classes + 1) ** self.tail
        truth = random.choice(self.classes, rows, p=shares / shares.sum())
        options, hardness = design_of(random, self.design, rows, population)
        if "strata" in self.design:
            options |= {"sample_weight": np.where(truth == 0, 20.5, 1)}
        skill = logit(self.accuracy) + 0.5 - truth / (self.classes - 1) - hardness
        models = []
        for gain in gains:
            # An error is a neighbouring class or, as often, one that is drawn by its share.
            other = random.choice(self.classes, rows, p=shares / shares.sum())
            other = np.where((other == truth) | (random.random(rows) < 0.5), (truth + 1) % self.classes, other)
            models.append(np.where(random.random(rows) < expit(skill + gain), truth, other))
        return truth, options | {"num_classes": self.classes}, *models

    @property
    def metrics(self):
        rarest = {"label": self.classes - 1}
        overall = ["accuracy", "balanced_accuracy", "macro_f1", "macro_precision", "weighted_f1", "mcc", "kappa"]
        asked = [(name, {}) for name in overall]
        if self.classes <= 10:
            own = ["recall", "precision", "f1", "youden_j", "positive_likelihood_ratio", "diagnostic_odds_ratio"]
            asked += [("quadratic_kappa", {}), ("g_mean", {}), *((name, rarest) for name in own)]
        return asked


class Scores(NamedTuple):
    """Normal scores, of which a share of the positives' look like negatives'."""

    positives: int
    negatives: int
    skill: float
    hard: float
    design: str

    def draw(self, random, gains=(0,), population=False):
        rows = 2 * POPULATION if population else self.positives + self.negatives
        truth = random.permutation(np.arange(rows) < rows * self.positives / (self.positives + self.negatives)) * 1
        options, hardness = design_of(random, self.design, rows, population)
        if "strata" in self.design:
            options |= {"sample_weight": np.where(truth, 1, 100.5)}
        shared = random.standard_normal(rows)
        models = []
        for gain in gains:
            noise = (shared + random.standard_normal(rows)) / np.sqrt(2)
            models.append((self.skill + gain - hardness / 2) * truth * (random.random(rows) >= self.hard) + noise)
        return truth, options, *models


def attempt(call, *arguments, **options):
    try:
        return call(*arguments, **options)
    except ct.InputError:
        return None


def of_intervals(subject, intervals, truth):
    given = np.array([each[:3] for each in intervals if each and not np.isnan(each[1])]).reshape(-1, 3)
    if not len(given):
        return Figure(subject, 0, 0, 0)
    estimate, low, high = given.T
    with np.errstate(invalid="ignore", divide="ignore"):
        width = np.median(high - low) / np.subtract(*np.quantile(estimate, [0.975, 0.025], method="nearest"))
    return Figure(subject, len(given) / len(intervals), len(given), np.mean((truth < low) | (high < truth)), width)


def of_tests(subject, equal, different):
    """From whether each run found a difference, or None where it had no test."""
    given = [each for each in equal if each is not None]
    power = np.mean([bool(each) for each in different])
    return Figure(subject, len(given) / len(equal), len(given), np.mean(given) if given else 0, power=power)


def differs(*arguments, **options):
    found = attempt(ct.compare, *arguments, resamples=400, **options)
    return None if found is None or np.isnan(found.p_value) else found.p_value < 0.05


def score_of(result, name, arguments):
    return next(iter(result.to_dict([name], **arguments).values()))


def labels(case, runs):
    random = np.random.default_rng(0)
    truth, options, pred = case.draw(random, population=True)
    population = ct.count(truth, pred, **options)
    tested = ["accuracy", "mcc", "macro_f1"]
    # A gain that leaves about half as many errors, or that these rows should find.
    gain = min(3, 5 / np.sqrt(case.rows * case.accuracy * (1 - case.accuracy)))
    intervals, equal, different = [], [], []
    for run in range(runs):
        truth, options, a, b, better = case.draw(random, (0, 0, gain))
        cm = ct.count(truth, a, **options)
        intervals.append([attempt(cm.interval, name, resamples=400, **own) for name, own in case.metrics])
        equal.append([differs(truth, a, b, metric=name, **options) for name in tested])
        if run % 4 == 0:
            different.append([differs(truth, a, better, metric=name, **options) for name in tested])
    for (name, own), each in zip(case.metrics, zip(*intervals, strict=True), strict=True):
        yield of_intervals(name, each, score_of(population, name, own))
    for name, *each in zip(tested, zip(*equal, strict=True), zip(*different, strict=True), strict=True):
        yield of_tests(f"compare {name}", *each)


def scores(case, runs):
    random, names = np.random.default_rng(0), ("roc_auc", "average_precision")
    truth, options, values = case.draw(random, population=True)
    population = ct.sweep(truth, values, exact=True, **options)
    # One false positive in a sample, or so.
    threshold = np.quantile(values[truth == 0], 1 - 1 / case.negatives)
    at_it = ct.count(truth, scores=values, threshold=threshold, **options)
    asked = [("precision", {"label": 1}), ("f1", {"label": 1}), ("mcc", {})]
    intervals, equal, different = [], [], []
    for _ in range(runs):
        truth, options, a, b, better = case.draw(random, (0, 0, 3.5 / np.sqrt(case.positives)))
        sweep, cm = ct.sweep(truth, a, **options), ct.count(truth, scores=a, threshold=threshold, **options)
        intervals.append([attempt(sweep.interval, name) for name in names])
        intervals[-1] += [attempt(cm.interval, name, resamples=400, **own) for name, own in asked]
        equal.append([differs(truth, a, b, metric=name, **options) for name in names])
        different.append([differs(truth, a, better, metric=name, **options) for name in names])
    truths = {name: getattr(population, name)() for name in names}
    truths |= {name: score_of(at_it, name, own) for name, own in asked}
    for (name, value), each in zip(truths.items(), zip(*intervals, strict=True), strict=True):
        yield of_intervals(name, each, value)
    for name, *each in zip(names, zip(*equal, strict=True), zip(*different, strict=True), strict=True):
        yield of_tests(f"compare {name}", *each)


class Slices(NamedTuple):
    """Slices of these sizes, which differ in their mix of two classes. The first may be worse."""

    sizes: tuple
    errors: float
    design: str

    def __str__(self):
        return f"{len(self.sizes)} slices of {min(self.sizes)} to {max(self.sizes)} rows, {self.errors}, {self.design}"

    def draw(self, random, excess):
        by = random.permutation(np.arange(len(self.sizes)).repeat(self.sizes))
        options, hardness = design_of(random, self.design, len(by))
        truth = random.random(len(by)) < np.linspace(0.5, 0.2, len(self.sizes))[by]
        if "strata" in self.design:
            options |= {"sample_weight": np.where(truth, 1, 20.5)}
        is_wrong = random.random(len(by)) < expit(logit(self.errors) + hardness + excess * (by == 0))
        return ct.count_by(truth * 1, (truth ^ is_wrong) * 1, by=by, num_classes=2, **options)


def slices(case, runs):
    random = np.random.default_rng(0)
    rows = 1 / (1 / case.sizes[0] + 1 / sum(case.sizes[1:]))
    excess = min(3, 5 / np.sqrt(rows * case.errors * (1 - case.errors)))

    def has_gap(groups, *arguments, **options):
        found = attempt(groups.gap, *arguments, **options)
        return found and found.low > 0

    def names_any(groups, *arguments, **options):
        found = attempt(groups.worst, *arguments, **options)
        return None if found is None else bool(found)

    asked = {"worst": names_any, "worst recall": lambda groups: names_any(groups, "recall", label=1)}
    asked |= {"gap": has_gap, "gap in recall": lambda groups: has_gap(groups, "recall", label=1)}
    asked["gap in balanced accuracy"] = lambda groups: (
        has_gap(groups, "balanced_accuracy") if case.design == "rows" else None
    )
    equal = [case.draw(random, 0) for _ in range(runs)]
    different = [case.draw(random, excess) for _ in range(runs // 4)]
    for name, finds in asked.items():
        yield of_tests(name, list(map(finds, equal)), list(map(finds, different)))


class Guess(NamedTuple):
    """A model that is as accurate as always saying no, since half of its alarms are right."""

    rows: int
    prevalence: float
    recall: float
    design: str

    def beats_the_guess(self, random, precision):
        options, _ = design_of(random, self.design, self.rows)
        weight = 20.5 if "strata" in self.design else 1
        truth = random.random(self.rows) < self.prevalence
        false_alarms = self.recall * self.prevalence / (1 - self.prevalence) / weight * (1 - precision) / precision
        pred = random.random(self.rows) < np.where(truth, self.recall, false_alarms)
        if "strata" in self.design:
            options |= {"sample_weight": np.where(truth, 1, weight)}
        return ct.count(truth * 1, pred * 1, num_classes=2, **options).baseline_test().p_value < 0.05


def guess(case, runs):
    random = np.random.default_rng(0)
    found = ([case.beats_the_guess(random, precision) for _ in range(runs)] for precision in (0.5, 0.9))
    yield of_tests("baseline", *found)


SHAPES = [(2, 300, 0, 0.8), (2, 3000, 6, 0.9), (2, 1000, 2, 0.997), (10, 1000, 1, 0.8), (10, 2000, 0, 0.998)]
MANY_CLASSES = [(100, 1000, 0, 0.7), (300, 15_000, 1, 0.7), (1000, 10_000, 1, 0.7), (1000, 10_000, 0, 0.7)]
RANKINGS = [(10, 1000, 0.9, 0), (50, 5000, 1, 0), (200, 2000, 3.3, 0), (100, 2000, 4, 0.02)]
SIZES = [((300, *[1, 2, 3, 5, 8] * 3, 300), 0.1), ((4000, 500, 300, 200), 0.1), ((100, 20_000, *[30] * 8), 0.005)]
CASES = [
    *((labels, Labels(*shape, design), 200) for shape in SHAPES for design in DESIGNS),
    *((labels, Labels(*shape, design), 60) for shape in MANY_CLASSES for design in DESIGNS),
    *((scores, Scores(*shape, design), 200) for shape in RANKINGS for design in DESIGNS),
    *((slices, Slices(*shape, design), 200) for shape in SIZES for design in DESIGNS),
    *((guess, Guess(2000, 0.05, recall, design), 1000) for recall in (0.1, 0.9) for design in DESIGNS),
]


def lines(times, case):
    simulate, population, runs = case
    return [
        f"{population!s:75} {each.subject:26} given {each.given:4.0%}  failures {each.failures:6.1%} of {each.runs:4}"
        f"  width {each.width:5.2f}  power {each.power:4.0%}"
        for each in simulate(population, round(times * runs))
    ]


if __name__ == "__main__":
    # The arguments are a factor on the numbers of runs, and text that a case must have in its name.
    factor, chosen = float(sys.argv[1]) if sys.argv[1:] else 1, sys.argv[2:]
    with ProcessPoolExecutor() as pool:
        cases = [case for case in CASES if all(word in f"{case[0].__name__} {case[1]}" for word in chosen)]
        for found in pool.map(partial(lines, factor), cases):
            print(*found, sep="\n", flush=True)
