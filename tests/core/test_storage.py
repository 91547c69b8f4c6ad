import json
import math
import pickle
from datetime import date, datetime
from pathlib import Path

import pytest

import crosstally as ct
from tests.helpers import ROOT
from tests.optional import torch
from tests.stored import samples
from tests.stored import samples_of_slices_and_sweeps as more
from tests.stored import samples_with_intervals as newest

STORED = ROOT / "tests" / "stored"
RELEASES = ["8405f68", "b330dd2", "f5060e4"]
RESULTS = {
    "text": ct.count(
        ["b", "a", "é\n", "x"], ["b", "?", "a", "a"], labels=["b", "a", "é\n"], ignore_index="x", invalid="wrong"
    ),
    "bools": ct.count([True, False, None], [True, True, True], invalid="drop"),
    "weights": ct.count([0, 1], [1, 1], sample_weight=[0.1, 1e-300]),
    "margins": ct.count([0, 1, 2], [1, 1, 2], keep="margins", sample_weight=[1, 2**60 + 1, 3]),
    "digits": ct.count(["1", "2"], ["1", "1"]),
    "empty": ct.count([], []),
}


def assert_same(a, b):
    assert a == b
    assert repr(a.labels) == repr(b.labels)
    assert a.unanswered.dtype == b.unanswered.dtype
    assert a._counts.ordered == b._counts.ordered


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_survives_saving_and_pickling(tmp_path, name):
    RESULTS[name].save(tmp_path / "result.json")
    assert_same(ct.load(tmp_path / "result.json"), RESULTS[name])
    assert_same(pickle.loads(pickle.dumps(RESULTS[name])), RESULTS[name])


@pytest.mark.parametrize("name", ["text", "bools", "weights", "margins"])
def test_version_1_files_still_open(name):
    assert_same(ct.load(STORED / f"v1-{name}.json"), RESULTS[name])


def test_version_1_pickles_still_open():
    matrix, accumulator = pickle.loads((STORED / "v1.pickle").read_bytes())
    assert_same(matrix, RESULTS["text"])
    accumulator.update([0, 9], [5, 0])
    assert accumulator.compute() == ct.count([1, 0], [1, 5], num_classes=2, ignore_index=9, invalid="wrong")


def test_slices_survive_and_version_1_files_of_them_still_open(tmp_path):
    groups = ct.count_by(
        [0, 1, 1, 1], [0, 1, None, 0], by=["a", None, "a", "é"], invalid="wrong", sample_weight=[1, 2, 3, 4]
    )
    groups.save(tmp_path / "slices.json")
    for copy in (
        ct.load(tmp_path / "slices.json"),
        ct.load(STORED / "v1-slices.json"),
        pickle.loads(pickle.dumps(groups)),
    ):
        assert list(copy.items()) == list(groups.items())
        assert_same(copy.total(), groups.total())
        with pytest.raises(ValueError, match="weighted"):
            copy["a"].interval("accuracy")


def test_no_change_to_one_byte_gives_other_counts(tmp_path):
    stored, path = (STORED / "v1-text.json").read_bytes().strip(), tmp_path / "damaged.json"
    for at in range(len(stored)):
        for damaged in (stored[:at], stored[:at] + bytes([stored[at] ^ 1]) + stored[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged\.json' is (damaged|not a saved)"):
                ct.load(path)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    (tmp_path / "new.json").write_text(json.dumps({"format": "crosstally.confusion-matrix", "version": 99}))
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        ct.load(tmp_path / "new.json")


def test_an_interrupted_save_keeps_the_old_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    RESULTS["text"].save(tmp_path / "result.json")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        RESULTS["bools"].save(tmp_path / "result.json")
    assert [ct.load(path) for path in tmp_path.iterdir()] == [RESULTS["text"]]


@pytest.mark.parametrize("commit", RELEASES)
def test_a_releases_pickles_still_open(commit):
    stored = pickle.loads((STORED / f"{commit}.pickle").read_bytes())
    accumulator, metric = stored.pop("accumulator"), stored.pop("metric")
    expected = samples.values()
    assert stored.pop("drop-in").items() <= expected.pop("drop-in").items()
    assert stored == expected
    assert all(type(stored[name]) is type(expected[name]) for name in stored)
    accumulator.update(["fraud"], scores=[0.1])
    assert (accumulator.compute().recall(label="fraud"), accumulator.compute().dropped) == (0.5, 1)
    assert metric(torch.tensor([2]), torch.tensor([2]))["accuracy"] == 1
    assert metric.compute()["accuracy"] == 0.75


def state_dicts(stem):
    """Those of the first releases hold no tensors, and are kept as JSON."""
    path = STORED / f"{stem}-state-dicts.pt"
    return torch.load(path, weights_only=True) if path.exists() else json.loads(path.with_suffix(".json").read_text())


def unpacked(state):
    """A metric's `state_dict` holds its JSON in a tensor of bytes."""
    return {key: json.loads(bytes(value.numpy())) if torch.is_tensor(value) else value for key, value in state.items()}


@pytest.mark.parametrize("commit", RELEASES)
def test_a_releases_files_and_state_dicts_still_open(commit, tmp_path):
    for name in ("matrix", "groups"):
        path = STORED / f"{commit}-{name}.json"
        assert ct.load(path) == getattr(samples, name)()
        ct.load(path).save(tmp_path / "again.json")
        assert (tmp_path / "again.json").read_text() == path.read_text()
    states = state_dicts(commit)
    for name, state in states.items():
        restored = getattr(samples, name)()
        restored.reset()
        restored.load_state_dict(dict(state))
        state = unpacked(state)
        assert unpacked(restored.state_dict()) == state
        fresh = unpacked(getattr(samples, name)().state_dict())
        assert {key: fresh[key] for key in state} == state


ROWS = {"y_true": [0, 1, 1, 0, 1, 0], "sample_weight": [0.5, 1, 2, 1, 1, 3]}
LABELLED, SCORED = ROWS | {"y_pred": [0, 1, 0, 1, 1, 0]}, ROWS | {"scores": [0.1, 0.9, 0.4, 0.6, 0.8, 0.2]}
CLUSTERED, SLICED = {"cluster": list("aabcde")}, {"by": list("xxxyyy")}
NEWER_FORMATS = {
    "v2-squares": ct.count(**LABELLED),
    "v2-clusters": ct.count(**LABELLED, **CLUSTERED),
    "v3-slices": ct.count_by(**LABELLED, **CLUSTERED, **SLICED),
    "v3-sweep-squares": ct.sweep(**SCORED),
    "v3-sweep-clusters": ct.sweep(**SCORED, **CLUSTERED),
    "v2-sweeps": ct.sweep(**SCORED, **CLUSTERED, **SLICED),
    "v1-sweep": ct.sweep(["a", "b", "b", None], [-math.inf, 0.25, 0.1, 1], positive="b", invalid="drop"),
    "v1-sweep-grid": ct.sweep([0, 2], [[0.6, 0.3, 0.1], [0.3, 0.3, 0.4]], exact=False, sample_weight=[0.5, 2]),
    "v2-sweep": ct.sweep([0, 2], [[0.6, 0.3, 0.1], [0.3, 0.3, 0.4]]),
    "v1-sweeps": ct.sweep([0, 1, 1], [0.5, 0.25, 3.0], by=["x", "x", None]),
    "v2-slices": ct.count_by(
        [0, 1], [0, 0], by={"day": [date(2026, 1, 31), None], "at": [datetime(2026, 1, 31, 9)] * 2}
    ),
}


@pytest.mark.parametrize("name", NEWER_FORMATS)
def test_each_version_of_each_format_still_opens(name):
    assert ct.load(STORED / f"{name}.json") == NEWER_FORMATS[name]


@pytest.mark.parametrize("name", ["v2-squares", "v2-clusters", "v3-sweep-squares", "v3-sweep-clusters"])
def test_stored_squares_and_clusters_give_their_intervals(name):
    metric = "roc_auc" if "sweep" in name else "accuracy"
    assert ct.load(STORED / f"{name}.json").interval(metric) == NEWER_FORMATS[name].interval(metric)


@pytest.fixture(params=RELEASES[1:])
def release(request):
    return request.param


@pytest.fixture
def more_pickles(release):
    return pickle.loads((STORED / f"{release}-more.pickle").read_bytes())


def test_a_releases_slices_and_sweeps_still_open(release, more_pickles, tmp_path):
    for name, expected in more.saved().items():
        path = STORED / f"{release}-{name}.json"
        assert ct.load(path) == more_pickles[name] == expected
        ct.load(path).save(tmp_path / "again.json")
        assert (tmp_path / "again.json").read_text() == path.read_text()


def test_a_releases_pickled_rankings_and_points_still_open(release, more_pickles):
    for name, expected in more.results().items():
        stored, scores = more_pickles[name], ["name", "score", "difference", "a", "b"]
        assert stored.to_pandas().filter(scores).equals(expected.to_pandas().filter(scores))
        assert stored.report().splitlines()[0] == expected.report().splitlines()[0]
        assert stored.to_dict()["total"] == expected.to_dict()["total"]
        assert "after Holm" in stored.to_html() or "#1" in stored.to_html()
    # Intervals stay as they were stored, whatever today's method gives.
    lows = [each.to_pandas().low.round(4).tolist() for each in map(more_pickles.get, more.results())]
    assert release != "b330dd2" or [0.7107, 0.5999, -0.3977] in lows
    assert more_pickles["point"] == more.others()["point"]
    assert more_pickles["calibration"].rows.tolist() == [3, 1]


def test_a_releases_pickled_scan_still_reads(more_pickles, folder):
    Path("run.csv").write_text("id;p;split\n1;a;test\n2;b;test\n3;b;train\n")
    Path("gold.csv").write_text("id;y\n2;a\n1;a\n3;b\n")
    assert ct.count("y", "p", data=more_pickles["scan"]).counts.tolist() == [[1, 1], [0, 0]]


@pytest.mark.filterwarnings("ignore:The ``compute`` method")
@pytest.mark.parametrize("make", more.RUNNING)
def test_a_releases_running_counts_still_open(release, more_pickles, make):
    def held(running):
        return running.groups() if isinstance(running, ct.Accumulator) else running.compute()

    restored = make()
    restored.reset()
    restored.load_state_dict(state_dicts(f"{release}-more")[make.__name__])
    assert held(restored) == held(more_pickles[make.__name__]) == held(make())


def test_a_pickled_sweep_of_logits_goes_on_as_it_began(more_pickles):
    acc = more_pickles["sweeping_logits"]
    acc.update([1], [[0.0, 9.0, 0.0]])
    assert acc.compute()[1].thresholds.tolist() == [-1, 1, 9]


def intervals_of(result):
    """Of all rows and of each slice."""
    each = [result.total(), *result.values()] if isinstance(result, ct.Groups) else [result]
    if isinstance(each[0], ct.ConfusionMatrix):
        return [cm.interval("accuracy") for cm in each]
    return [(sweep if sweep.positive is not None else sweep[1]).interval("roc_auc") for sweep in each]


@pytest.mark.parametrize("name", newest.running())
def test_the_squares_and_clusters_of_f5060e4_open_whole_and_add_to_new_ones(name):
    folder = STORED / "f5060e4"
    pickled = pickle.loads((folder / "all.pickle").read_bytes())
    restored = newest.running()[name]
    expected = newest.result_of(name, restored)
    restored.load_state_dict(json.loads((folder / "state-dicts.json").read_text())[name])
    held = [newest.result_of(name, acc) for acc in (restored, pickled["running"][name])]
    for stored in (ct.load(folder / f"{name}.json"), pickled["results"][name], *held):
        assert stored == expected
        assert intervals_of(stored) == intervals_of(expected)
        assert intervals_of(stored + expected) == intervals_of(expected + expected)


def test_the_pickled_comparisons_and_scan_of_f5060e4_still_open(folder):
    stored = pickle.loads((STORED / "f5060e4" / "all.pickle").read_bytes())["others"]
    expected = newest.others()
    assert stored["comparison"].difference == expected["comparison"].difference
    assert stored["leaderboard"].to_pandas().score.equals(expected["leaderboard"].to_pandas().score)
    Path("run.csv").write_text("id,p,split\n1,a,test\n2,b,test\n3,b,train\n")
    Path("gold.csv").write_text("id,y\n2,a\n1,a\n3,b\n")
    assert ct.count("y", "p", data=stored["scan"]).counts.tolist() == [[1, 1], [0, 0]]
