import os
import signal
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import crosstally as ct
from tests.helpers import bincount, contents, reference

RANDOM = np.random.default_rng(0)
TRUTH, PRED = np.sort(RANDOM.integers(6, size=600)), RANDOM.integers(6, size=600)


def test_arrays_pair_by_position_whatever_their_chunks():
    weights, kept = np.arange(600), np.arange(600) % 3 > 0
    cm = ct.count(
        da.from_array(TRUTH, 25), da.from_array(PRED[:, None], 77), sample_weight=weights, where=da.from_array(kept)
    )
    assert contents(cm) == reference(TRUTH, PRED, sample_weight=weights, where=kept)


def test_arrays_of_unknown_length():
    truth, pred = da.from_array(TRUTH, 100), da.from_array(PRED, 100)
    assert ct.count(truth[pred > 1], pred[pred > 1]) == ct.count(TRUTH[PRED > 1], PRED[PRED > 1])


@pytest.mark.parametrize("shape", [(600,), (60, 10), (600, 1)])
def test_one_selected_row_is_counted_once(shape):
    labels = da.from_array(TRUTH.reshape(shape), 7)[da.arange(shape[0], chunks=7) == 9]
    assert ct.count(labels, labels).total == 600 // shape[0]


def test_a_shuffled_series_pairs_only_within_its_frame():
    frame = dd.from_pandas(pd.DataFrame({"y": TRUTH, "p": TRUTH, "key": PRED}), npartitions=4)
    for mixed in (frame.shuffle("key"), frame.merge(frame[["key"]].drop_duplicates(), on="key", broadcast=False)):
        assert ct.count(mixed.y, mixed.p).accuracy() == 1
        with pytest.raises(ValueError, match="no fixed order"):
            ct.count(mixed.y, mixed.p, sample_weight=np.ones(600))


def test_scores_whose_classes_are_chunked():
    truth, scores = TRUTH.reshape(20, 30), np.random.default_rng(1).random((20, 6, 30))
    cm = ct.count(
        da.from_array(truth, (7, 11)), scores=da.from_array(scores, 4), class_axis=1, sample_weight=np.ones(20, int)
    )
    assert np.array_equal(cm.counts, bincount(truth, scores.argmax(1), 6))


def test_series_whose_partitions_see_different_classes():
    rows = pd.DataFrame({"y": np.where(TRUTH < 3, "fine", "fraud"), "s": PRED / 5, "g": TRUTH % 2})
    frame = dd.from_pandas(rows, npartitions=12).shuffle("s")
    options = {"threshold": 0.5, "positive": "fraud"}
    assert ct.count(frame.y, scores=frame.s, **options) == ct.count(rows.y, scores=rows.s, **options)
    assert ct.count_by(frame.y, scores=frame.s, by=frame.g, **options) == ct.count_by(
        rows.y, scores=rows.s, by=rows.g, **options
    )


def test_series_with_other_partitions_or_beside_an_array():
    truth, pred = (dd.from_pandas(pd.Series(values), npartitions=n) for values, n in ((TRUTH, 5), (PRED, 7)))
    assert ct.count(truth, pred) == ct.count(truth, PRED) == ct.count(TRUTH, PRED)


def test_compare_and_the_accumulator():
    lazy = [da.from_array(values, 130) for values in (TRUTH, PRED, PRED[::-1])]
    assert ct.compare(*lazy) == ct.compare(TRUTH, PRED, PRED[::-1])
    acc = ct.Accumulator(num_classes=6)
    acc.update(*lazy[:2])
    assert np.array_equal(acc.compute().counts, bincount(TRUTH, PRED, 6))


def test_errors_name_the_row_of_the_whole_array():
    with pytest.raises(ValueError, match=r"^y_pred\[2\] is 7"):
        ct.count(da.zeros(4, chunks=2), da.from_array([0, 0, 7, 0]), num_classes=2)
    with pytest.raises(ValueError, match=r"shape \(4,\) and y_pred has shape \(5,\)"):
        ct.count(da.zeros(4), da.zeros(5))


class KillOne(WorkerPlugin):
    """The first worker to finish three parts dies, and takes their counts with it."""

    def __init__(self, folder):
        self.folder, self.done = folder, 0

    def transition(self, key, start, finish, **_):
        self.done += start == "executing" and "count_part" in str(key)
        if self.done == 3 and not (self.folder / "killed").exists():
            (self.folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_stays_exact_when_a_worker_is_killed(folder, monkeypatch, cli, capsys):
    monkeypatch.setattr("crosstally._files.formats.parquet.PART_ROWS", 20)
    rows = pd.DataFrame({"y": TRUTH, "p": PRED, "g": PRED % 2})
    rows[:500].to_parquet("1.parquet", row_group_size=10)
    rows[500:].to_csv("2.csv")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster) as client:
        client.register_plugin(KillOne(folder))
        cm = ct.count_files("1.parquet", truth="y", pred="p", scheduler=client, progress=True)
        assert Path("killed").exists()
        assert np.array_equal(cm.counts, bincount(TRUTH[:500], PRED[:500], 6))
        assert "% |" in capsys.readouterr().err

        flags = ["score", "1.parquet", "2.csv", "--truth", "y", "--pred", "p", "--by", "g", "--json"]
        assert cli(*flags, "--scheduler", cluster.scheduler_address) == cli(*flags)
        with pytest.raises(ValueError, match=r"In '1\.parquet', row \d+ of the column"):
            ct.count_files("1.parquet", truth="y", pred="p", num_classes=2, scheduler=client)
        assert ct.count(da.from_array(TRUTH, 50), PRED) == ct.count(TRUTH, PRED)
