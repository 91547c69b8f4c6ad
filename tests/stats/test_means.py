"""Seeded simulations: the intervals of means, of losses and of a user's own metric hold their level."""

import json
import pickle
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from scipy.special import expit

import crosstally as ct
from tests.stats.samples import clustered, coverage, weighted

slow = pytest.mark.slow
SAMPLES = 300
#: Of 300 samples, an interval that holds 95% of the time holds in fewer than this share once in 500 simulations.
FLOOR = 0.915


def check(intervals, truth, widest):
    held, width = coverage(intervals, truth)
    assert held >= FLOOR
    assert width <= widest


def simulated(draw, samples=SAMPLES):
    return [draw(np.random.default_rng(seed)) for seed in range(samples)]


def intervals_of(samples, metric, **arguments):
    """In a few samples the errors of neighbouring rows go together by chance, and those get no interval."""
    found = []
    for groups in samples:
        with suppress(ct.InputError):
            found.append(groups.interval(metric, **arguments))
    assert len(found) > 0.97 * len(samples)
    return found


def rare(random, rows, prevalence, models=1):
    """Calibrated and equally good models."""
    truth = (random.random(rows) < prevalence) * 1
    evidence = 2.5 * (2.5 * (truth - 0.5) + random.standard_normal((models, rows)))
    return {}, truth, *expit(evidence + np.log(prevalence / (1 - prevalence)))


def in_clusters(random, clusters, models=1):
    ids, truth, *scores = clustered(random, clusters, models=models)
    return {"cluster": ids}, truth, *expit(2 * np.array(scores))


def with_weights(random, rows, models=1):
    weights, truth, *scores = weighted(random, rows, 1.0, models=models)
    return {"sample_weight": weights}, truth, *expit(2 * np.array(scores))


#: Each draws options, a truth and scores. It has the size of a sample, and of one so large that it tells the truth.
POPULATIONS = {
    "few rows": (lambda random, rows, models=1: rare(random, rows, 0.3, models), 50, 10**6),
    "many rows": (lambda random, rows, models=1: rare(random, rows, 0.3, models), 2000, 4 * 10**6),
    "5 positives": (lambda random, rows, models=1: rare(random, rows, 0.002, models), 2500, 4 * 10**6),
    "40 positives": (lambda random, rows, models=1: rare(random, rows, 0.002, models), 20_000, 10**7),
    "10 clusters": (in_clusters, 10, 20_000),
    "60 clusters": (in_clusters, 60, 40_000),
    "few weights": (with_weights, 150, 10**6),
    "many weights": (with_weights, 3000, 4 * 10**6),
}


@cache
def population(name):
    draw, _, size = POPULATIONS[name]
    options, truth, scores = draw(np.random.default_rng(10**6), size)
    return ct.sweep(truth, scores, sample_weight=options.get("sample_weight"), exact=False)


def samples_of(name, models=1, samples=SAMPLES):
    draw, size, _ = POPULATIONS[name]
    return (draw(np.random.default_rng(seed), size, models) for seed in range(samples))


@slow
@pytest.mark.parametrize("name", POPULATIONS)
def test_a_loss(name):
    sweeps = [ct.sweep(truth, scores, labels=[0, 1], **options) for options, truth, scores in samples_of(name)]
    for metric in ("brier", "log_loss"):
        check([sweep.interval(metric) for sweep in sweeps], getattr(population(name), metric)(), 1.9)


@slow
@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("metric", ["brier", "log_loss"])
@pytest.mark.parametrize("name", ["few rows", "5 positives", "10 clusters", "few weights"])
def test_equally_good_models_do_not_differ_in_their_loss(name, metric, exact):
    options = {"metric": metric, "exact": exact, "labels": [0, 1]}
    tests = [ct.compare(*columns, **own, **options) for own, *columns in samples_of(name, 2)]
    check(tests, 0, 1.6)
    assert np.mean([test.p_value < 0.05 for test in tests]) <= 1 - FLOOR


@slow
def test_a_model_that_never_expects_a_rare_class_does_not_win_where_a_sample_lacks_it():
    def draw(random):
        truth = (random.random(1000) < 0.002) * 1
        return ct.compare(truth, np.full(1000, 0.002), np.full(1000, 1e-5), metric="log_loss", labels=[0, 1])

    truth = 0.002 * np.log(0.002 / 1e-5) + 0.998 * np.log(0.998 / (1 - 1e-5))
    check(simulated(draw), truth, 2.1)


@slow
@pytest.mark.parametrize("classes", [2, 10])
def test_the_losses_of_many_classes(classes):
    def draw(random, rows=400):
        truth = random.integers(classes, size=rows)
        return ct.sweep(truth, random.normal(size=(rows, classes)) + 3 * np.eye(classes)[truth], softmax=True)

    everything = draw(np.random.default_rng(10**6), 400_000)
    sweeps = simulated(draw)
    for metric in ("brier", "log_loss"):
        check([sweep.interval(metric) for sweep in sweeps], getattr(everything, metric)(), 2.2)


def cost(cm):
    return cm.cost([[0, 1], [20, 0]])


@slow
@pytest.mark.parametrize("name", ["5 positives", "10 clusters", "60 clusters", "few weights"])
def test_a_cost(name):
    def interval(options, truth, scores):
        return ct.count(truth, scores=scores, threshold=0.5, **options).interval(cost, resamples=200)

    check([interval(*sample) for sample in samples_of(name)], cost(population(name).at(0.5).matrix), 1.9)


@slow
@pytest.mark.parametrize("name", ["few rows", "10 clusters"])
def test_equally_good_models_do_not_differ_in_their_cost(name):
    options = {"metric": cost, "threshold": 0.5, "resamples": 200}
    check([ct.compare(*columns, **own, **options) for own, *columns in samples_of(name, 2)], 0, 1.6)


def images(random, count, failures, per_patient=1):
    """A share of the patients' images are missed altogether."""
    patients = np.arange(count) // per_patient
    quality = np.where(random.random(count) < failures, 0, random.beta(20, 3, count))[patients]
    truth = random.random((count, 200)) < 0.3
    pred = truth & (random.random(truth.shape) < quality[:, None])
    return ct.count_by(truth, pred, axis=0, cluster=patients if per_patient > 1 else None)


@slow
@pytest.mark.parametrize(("count", "per_patient"), [(20, 1), (200, 1), (100, 5)])
@pytest.mark.parametrize("failures", [0.03, 0.1, 0.3])
def test_a_mean_over_images(count, per_patient, failures):
    truth = images(np.random.default_rng(10**6), 50_000, failures).mean("dice", label=True)
    samples = simulated(lambda random: images(random, count, failures, per_patient))
    check(intervals_of(samples, "dice", label=True), truth, 1.7)


def tags(random, rows, labels, together, rarest=0.05):
    """Each row has a difficulty, which its labels share to some degree."""
    truth = random.random((rows, labels)) < np.geomspace(0.4, rarest, labels)
    noise = np.sqrt(together) * random.normal(size=(rows, 1)) + np.sqrt(1 - together) * random.normal(size=truth.shape)
    return truth * 1, (truth ^ (noise > 1.4)) * 1, expit((truth - 0.5) * (3 - 2 * noise))


@slow
@pytest.mark.parametrize(
    ("rows", "labels", "together", "widest"),
    [(100, 8, 0, 1.7), (100, 30, 0, 2.5), (300, 8, 0.8, 1.4), (2000, 8, 0, 1.3), (100, 40, 0.8, 2)],
)
def test_a_mean_over_labels(rows, labels, together, widest):
    def draw(random, rows=rows):
        return ct.count_by(*tags(random, rows, labels, together)[:2], axis=-1)

    truth = draw(np.random.default_rng(10**6), 400_000).mean("f1", label=1)
    check(intervals_of(simulated(draw), "f1", label=1), truth, widest)


@slow
@pytest.mark.parametrize("kind", ["rows", "weights", "clusters"])
@pytest.mark.parametrize(("metric", "arguments"), [("accuracy", {}), ("f1", {"label": 1})])
@pytest.mark.parametrize(("slices", "rows"), [(5, 60), (40, 20)])
def test_a_mean_over_given_slices(kind, metric, arguments, slices, rows):
    def draw(random, rows=rows):
        keys = np.tile(np.arange(slices), rows)
        ids = np.arange(rows).repeat(slices)
        truth = random.random(len(keys)) < 0.4
        ease = random.normal(size=rows)[ids] * (kind == "clusters")
        pred = truth ^ (random.random(len(keys)) < expit(-1.5 - keys / slices * 2 + ease))
        options = {"weights": {"sample_weight": random.lognormal(0, 0.7, len(keys))}, "clusters": {"cluster": ids}}
        return ct.count_by(truth * 1, pred * 1, by=keys, **options.get(kind, {}))

    truth = draw(np.random.default_rng(10**6), 50_000).mean(metric, **arguments)
    check([groups.interval(metric, **arguments) for groups in simulated(draw)], truth, 3)


def test_a_function_gets_the_interval_and_the_test_of_the_metric_that_it_computes():
    options, truth, a, b = in_clusters(np.random.default_rng(0), 30, 2)
    for own in ({}, {"sample_weight": a + 0.1}):
        cm = ct.count(truth, scores=a, threshold=0.5, **own)
        assert cm.interval(lambda cm: cm.kappa(), resamples=200) == pytest.approx(cm.interval("kappa", resamples=200))
    for own in ({}, options):
        tests = [
            ct.compare(truth, a, b, threshold=0.5, metric=each, resamples=200, **own)
            for each in ("mcc", ct.ConfusionMatrix.mcc)
        ]
        assert tests[0][:6] == pytest.approx(tests[1][:6])


@pytest.mark.slow
def test_a_function_serves_tables_rankings_and_the_choice_of_a_threshold():
    options, truth, a, b = in_clusters(np.random.default_rng(0), 30, 2)
    groups = ct.count_by(truth, scores=a, threshold=0.5, by=options["cluster"] % 2)
    frame = groups.to_pandas([cost, "recall", lambda cm: cm.total], label=1)
    assert frame["cost"].tolist() == [cost(cm) for cm in groups.values()]
    assert frame["metric"].tolist() == frame["total"].tolist()
    assert frame["cost_high"][0] == groups[0].interval(cost).high
    assert "euros" in groups.table({"euros": cost})
    sweep = ct.sweep(truth, a.round(2))
    assert sweep.best(cost, greater_is_better=False) == sweep.cheapest(1, 20)
    models = {"good": a, "blind": 0 * b}
    assert ct.leaderboard(truth, models, threshold=0.5, metric=cost, greater_is_better=False).best.name == "good"
    with pytest.raises(ct.InputError, match="greater_is_better"):
        ct.leaderboard(truth, models, threshold=0.5, metric=cost)
    with pytest.raises(ct.InputError, match="must give one number"):
        groups.total().interval(lambda cm: cm.recall())


@pytest.mark.parametrize("metric", ["brier", "log_loss"])
def test_with_many_rows_a_loss_has_the_usual_standard_error(metric):
    _, truth, a, b = rare(np.random.default_rng(0), 100_000, 0.3, 2)
    losses = [(truth - s) ** 2 if metric == "brier" else -np.log(np.where(truth, s, 1 - s)) for s in (a, b)]
    found = ct.sweep(truth, a).interval(metric)
    assert found.high - found.low == pytest.approx(2 * 1.96 * losses[0].std() / 100_000**0.5, rel=0.05)
    test = ct.compare(truth, a, b, metric=metric)
    assert test.difference == pytest.approx(np.mean(losses[1] - losses[0]))
    assert test.standard_error == pytest.approx(np.std(losses[1] - losses[0], ddof=1) / 100_000**0.5)
    assert ct.compare(truth, a, (b + 0.5) / 2, metric=metric).p_value < 1e-4


def test_a_mean_over_labels_has_one_interval_after_saving_and_adding(tmp_path):
    truth, pred, scores = tags(np.random.default_rng(0), 400, 6, 0.8)
    whole = ct.count_by(truth, pred, axis=-1)
    expected = whole.interval("f1", label=1)
    ct.count_by(truth[:150], pred[:150], axis=-1).save(tmp_path / "a.json")
    accumulator = ct.Accumulator(axis=-1).merge(ct.load(tmp_path / "a.json"))
    accumulator.update(truth[150:], pred[150:])
    added = ct.load(tmp_path / "a.json") + ct.count_by(truth[150:], pred[150:], axis=-1)
    for groups in (added, pickle.loads(pickle.dumps(accumulator)).groups()):
        assert groups.interval("f1", label=1) == pytest.approx(expected)
    assert expected.method == "jackknife"
    assert json.dumps(whole.to_dict("f1", label=1)["mean_interval"]) == json.dumps(expected[1:3])
    for options, method in (({}, "mean of bounds"), ({"cluster": np.arange(400)}, "jackknife")):
        found = ct.sweep(truth, scores, axis=-1, **options).interval()
        assert (found.low < found.estimate < found.high, found.method) == (True, method)
