"""The same rows and options give the same counts, or name the same bad row, by every route."""

import csv
import functools
import json
import pickle
import sys
import threading
import time
from functools import partial
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import crosstally as ct
from tests.helpers import contents, run_python, slow_except, slow_on_numba
from tests.optional import da, dd, pl, torch
from tests.routes import SCORES, by_a_plain_loop, generate, generate_scored, outcome

pytestmark = pytest.mark.usefixtures("folder")
cases = st.integers(0, 2**32).map(generate)


def arrays(case, backend):
    return ct.count(**case.arguments(), backend=backend, threads=3)


def tensors(case):
    """A missing label is NaN, so the labels are floats, which cannot hold the largest ids."""
    assume(
        all(
            isinstance(label, int | None) and abs(label or 0) < 2**53
            for label in [*case.truth, *case.options.get("labels", ())]
        )
    )
    assume(all(isinstance(label, int | float | None) and abs(label or 0) < 2**53 for label in case.pred))
    given = case.arguments(lambda values: torch.tensor(np.array(values, float if None in values else None)))
    return ct.count(**given, backend="torch")


def accumulator(case):
    acc = ct.Accumulator(**case.options, backend="numpy")
    for start, stop in pairwise([0, 1, 5, 30, 200, 2000]):
        try:
            acc.update(**case.cut(slice(start, stop))._replace(options={}).arguments() | scores_of(case, start, stop))
        except ct.InputError as error:
            raise error._moved(start) from None
    return acc.compute()


def scores_of(case, start, stop):
    return {"y_pred": None, "scores": case.pred[start:stop]} if "threshold" in case.options else {}


def slices(case, backend):
    groups = ct.count_by(**case.arguments(), by=case.slices, backend=backend, threads=3)
    return checked(groups, case)


def checked(groups, case):
    for key, cm in groups.items():
        assert contents(cm) == by_a_plain_loop(case, [found == key for found in case.slices])
    assert sum(cm.total + cm.dropped for cm in groups.values()) == groups.total().total + groups.total().dropped
    return groups.total()


def comparison(case, metric):
    assume("threshold" not in case.options and not isinstance((case.weights or [0])[0], float))
    given = case.arguments()
    truth, pred = given.pop("y_true"), given.pop("y_pred")
    result = ct.compare(truth, pred, pred, metric=metric, resamples=40, frequencies=True, backend="numpy", **given)
    assert (result.matrix_a, result.only_a, result.only_b) == (result.matrix_b, 0, 0)
    return result.matrix_a


def as_array(values):
    return np.array(values, object if None in values else None)


def dask_arrays(case):
    return ct.count(**case.arguments(lambda values: da.from_array(as_array(values), 130)), backend="numpy")


def dask_frame(case):
    columns = case._replace(options={}).arguments(lambda values: pd.array(values) if None in values else values)
    frame = dd.from_pandas(pd.DataFrame(columns), npartitions=4)
    given = {name: frame[name] for name in columns}
    if "threshold" in case.options:
        given["scores"] = given.pop("y_pred")
    return ct.count(**given, **case.options, backend="numpy")


def leaderboard(case, by=False):
    assume("threshold" not in case.options and not isinstance((case.weights or [0])[0], float))
    given = case.arguments()
    truth, pred = given.pop("y_true"), given.pop("y_pred")
    given |= {"by": case.slices} if by else {}
    result = ct.leaderboard(truth, dict.fromkeys("abc", pred), frequencies=True, backend="numpy", **given)
    for key, board in result.items() if by else ():
        assert contents(board["b"].matrix) == by_a_plain_loop(case, [found == key for found in case.slices])
    board = result.total() if by else result
    assert board["a"].matrix == board["c"].matrix
    return board["a"].matrix


def along_an_axis(case, axis, running=False):
    """The rows as a table, of which each row or each column is a slice."""
    width = next(width for width in (7, 4, 1) if len(case.truth) % width == 0)
    given = case.arguments(lambda values: as_array(values).reshape(-1, width))
    try:
        if running:
            acc = ct.Accumulator(axis=axis, backend="numpy", **case.options)
            acc.update(**{name: column for name, column in given.items() if name not in case.options})
            groups = acc.groups()
        else:
            groups = ct.count_by(**given, axis=axis, backend="numpy")
    except ct.InputError as error:
        place = error._place._replace(position=(int(np.dot(error.row, (width, 1))) if width > 1 else error.row,))
        raise ct.InputError(error.problem, place=place, value=error.value) from None
    positions = [divmod(row, width)[axis] for row in range(len(case.truth))]
    for key in {0, len(groups) - 1}:
        assert contents(groups[key]) == by_a_plain_loop(case, [found == key for found in positions])
    return groups.total()


def named(case, source):
    """The rows as the columns of a table."""
    columns = {"y": case.truth, "p": case.pred, "w": case.weights, "keep": case.where}
    columns = {name: values for name, values in columns.items() if values is not None}
    names = {"sample_weight": case.weights and "w", "where": case.where and "keep"}
    names["scores" if "threshold" in case.options else "y_pred"] = "p"
    return ct.count("y", **names, **case.options, data=source(columns), backend="numpy")


def joined(columns, on):
    """The predictions in one table, and the rest in another. With ids, the predictions come in another order."""
    ids = list(range(len(columns["y"])))
    ours = pa.table({"p": columns.pop("p"), "id": ids})
    assume(not pa.types.is_null(ours["p"].type))
    pq.write_table(ours.take(ids[::-1]) if on else ours, "run.parquet", row_group_size=90)
    return ct.scan("run.parquet", truth_from=pa.table(columns | {"id": ids}), on=on, by_position=not on)


def joined_by_id(case):
    """The rows of a join have no order, so an error may name any of the bad ones."""
    expected = by_a_plain_loop(case)
    if isinstance(expected[0], list):
        return named(case, partial(joined, on="id"))
    with pytest.raises(ct.InputError, match="at the id"):
        named(case, partial(joined, on="id"))
    return arrays(case, "numpy")


def write_csv(columns):
    with Path("a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return "a.csv"


def write_json(columns):
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "a.jsonl"


def write_parquet(columns):
    pq.write_table(pa.table(columns), "a.parquet", row_group_size=90)
    return "a.parquet"


def write_lines(columns):
    for name, values in columns.items():
        Path(f"{name}.txt").write_text("".join(f"{'' if v is None else v}\n" for v in values), encoding="utf-8")


def write_npy(columns):
    for name, values in columns.items():
        assume(None not in values)
        np.save(f"{name}.npy", values)


def files(case, write, sliced=False, backend="numpy"):
    """The id keeps a row without labels from being a blank line."""
    columns = {"y": case.truth, "p": case.pred, "w": case.weights, "g": case.slices if sliced else None}
    columns = {name: values for name, values in columns.items() if values is not None}
    assume(write is not write_lines or all(set(row) != {None} for row in zip(*columns.values(), strict=True)))
    path = write(columns | {"id": list(range(len(case.truth)))})
    suffix = {write_lines: ".txt", write_npy: ".npy"}.get(write, "")
    roles = {"y": "truth", "p": "score" if "threshold" in case.options else "pred", "w": "weight", "g": "by"}
    names = {roles[name]: name + suffix for name in columns}
    result = ct.count_files(path, **names, **case.options, header=False if suffix else None, backend=backend)
    return checked(result, case) if sliced else result


SOURCES = {
    "dict": dict,
    "pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "stream": lambda columns: pa.table(columns).to_reader(90),
    "lazy polars": pl.LazyFrame,
}
ROUTES = {
    "numpy": partial(arrays, backend="numpy"),
    "numba": partial(arrays, backend="numba"),
    "torch": partial(arrays, backend="torch"),
    "torch tensors": tensors,
    "slices on torch": partial(slices, backend="torch"),
    "accumulator": accumulator,
    "slices": partial(slices, backend="numpy"),
    "slices on numba": partial(slices, backend="numba"),
    "comparison": partial(comparison, metric="accuracy"),
    "comparison by bootstrap": partial(comparison, metric="mcc"),
    "leaderboard": leaderboard,
    "leaderboard by slices": partial(leaderboard, by=True),
    "along axis 0": partial(along_an_axis, axis=0),
    "along axis -1": partial(along_an_axis, axis=-1),
    "accumulator along axis 0": partial(along_an_axis, axis=0, running=True),
    "accumulator along axis -1": partial(along_an_axis, axis=-1, running=True),
    **{name: partial(named, source=source) for name, source in SOURCES.items()},
    "join by position": partial(named, source=partial(joined, on=None)),
    "join by id": joined_by_id,
    "dask arrays": dask_arrays,
    "dask frame": dask_frame,
    **{
        f"{name}{', sliced' * sliced}": partial(files, write=write, sliced=sliced)
        for name, write in {
            "csv": write_csv,
            "json": write_json,
            "parquet": write_parquet,
            "lines": write_lines,
        }.items()
        for sliced in (False, True)
    },
    "npy": partial(files, write=write_npy),
    "csv on numba": partial(files, write=write_csv, backend="numba"),
    "parquet on numba": partial(files, write=write_parquet, backend="numba"),
}


@pytest.mark.parametrize(
    "route", slow_except(ROUTES, "numpy", "numba", "accumulator", "slices", "arrow", "csv", "parquet")
)
@settings(max_examples=80)
@given(case=cases)
def test_every_route_agrees_with_a_plain_loop(small_blocks, monkeypatch, route, case):
    """tests/gpu/test_counts.py takes the same rows to the CUDA kernels."""
    monkeypatch.setattr("crosstally._files.text.records.CHUNK_BYTES", 2000)
    monkeypatch.setattr("crosstally._files.formats.parquet.PART_ROWS", 200)
    monkeypatch.setattr("crosstally._files.formats.pairs._LINES", 250)
    monkeypatch.setattr("crosstally._files.formats.json_lines.GROUPED_BYTES", 500)
    if getattr(ROUTES[route], "func", None) is files:
        case = case._replace(where=None)
    assert outcome(ROUTES[route], case) == by_a_plain_loop(case)


def swept_from_arrays(case, wrap=lambda values: values, sliced=False, **options):
    given = {"y_true": case.truth, "scores": case.pred, "sample_weight": case.weights, "where": case.where}
    given["by"] = case.slices if sliced else None
    given = {name: wrap(values) for name, values in given.items() if values is not None}
    return ct.sweep(**given, **case.options, **options)


def swept_in_batches(case, **options):
    acc = ct.SweepAccumulator(**case.options, **options)
    for start, stop in pairwise([0, 1, 5, 30, 200, 2000]):
        part = case.cut(slice(start, stop))
        try:
            acc.update(part.truth, part.pred, sample_weight=part.weights, where=part.where)
        except ct.InputError as error:
            raise error._moved(start) from None
        acc = pickle.loads(pickle.dumps(acc))
    return acc.compute()


def swept_from_table(case, source, sliced=False, **options):
    columns = {"y": case.truth, "p": case.pred, "w": case.weights, "keep": case.where, "row": range(len(case.truth))}
    columns["slice"] = case.slices if sliced else None
    options["by"] = "slice" if sliced else None
    data = source({name: list(values) for name, values in columns.items() if values is not None})
    names = {"sample_weight": case.weights and "w", "where": case.where and "keep"}
    return ct.sweep("y", "p", **names, **case.options, **options, data=data)


def swept_on_torch(case, **options):
    assume(all(isinstance(label, int) and abs(label) < 2**53 for label in case.options["labels"]))
    assume(all(abs(label or 0) < 2**53 for label in case.truth) and not options["exact"])
    return swept_from_arrays(
        case,
        lambda values: torch.tensor(np.array(values, float if None in values else None)),
        backend="torch",
        **options,
    )


SWEEP_ROUTES = {
    "numpy": partial(swept_from_arrays, backend="numpy", threads=3),
    "numba": partial(swept_from_arrays, backend="numba", threads=3),
    "torch": swept_on_torch,
    "dask": partial(swept_from_arrays, wrap=lambda values: da.from_array(as_array(values), 130)),
    "accumulator": swept_in_batches,
    **{name: partial(swept_from_table, source=source) for name, source in SOURCES.items()},
    **{write.__name__: partial(swept_from_table, source=write) for write in (write_csv, write_json, write_parquet)},
    "csv on numba": partial(swept_from_table, source=write_csv, backend="numba"),
    "join": partial(swept_from_table, source=partial(joined, on=None)),
}


@pytest.mark.parametrize("route", slow_except(SWEEP_ROUTES, "numpy", "accumulator"))
@settings(max_examples=50)
@given(case=st.integers(0, 2**32).map(generate_scored), exact=st.booleans())
def test_every_sweep_agrees_with_a_plain_loop_at_each_threshold(small_blocks, monkeypatch, route, case, exact):
    """These scores are the edges of the grid's bins, so it loses nothing."""
    monkeypatch.setattr("crosstally._files.text.records.CHUNK_BYTES", 2000)
    monkeypatch.setattr("crosstally._files.formats.parquet.PART_ROWS", 200)
    made = functools.cache(lambda: SWEEP_ROUTES[route](case, exact=exact))
    for threshold in (*SCORES, 8):
        at_threshold = case._replace(options=case.options | {"threshold": threshold})
        assert outcome(lambda _, at=threshold: made().at(at).matrix, case) == by_a_plain_loop(at_threshold)


def sliced_in_batches(case, **options):
    acc = ct.SweepAccumulator(**case.options, **options)
    for start, stop in pairwise([0, 1, 5, 30, 200, 2000]):
        part = case.cut(slice(start, stop))
        try:
            acc.update(part.truth, part.pred, sample_weight=part.weights, where=part.where, by=part.slices)
        except ct.InputError as error:
            raise error._moved(start) from None
        acc = pickle.loads(pickle.dumps(acc))
    return acc.groups()


@pytest.mark.parametrize("route", slow_except(SWEEP_ROUTES, "numpy"))
@settings(max_examples=20)
@given(case=st.integers(0, 2**32).map(generate_scored), exact=st.booleans())
def test_every_sweep_by_slices_agrees_with_a_plain_loop(small_blocks, monkeypatch, route, case, exact):
    monkeypatch.setattr("crosstally._files.text.records.CHUNK_BYTES", 2000)
    monkeypatch.setattr("crosstally._files.formats.parquet.PART_ROWS", 200)
    sliced = sliced_in_batches if route == "accumulator" else partial(SWEEP_ROUTES[route], sliced=True)
    made = functools.cache(lambda: sliced(case, exact=exact))
    for threshold in SCORES:
        at_threshold = case._replace(options=case.options | {"threshold": threshold})
        pooled = outcome(lambda _, at=threshold: made().total().at(at).matrix, case)
        assert pooled == by_a_plain_loop(at_threshold)
        for key, sweep in made().items() if isinstance(pooled[0], list) else ():
            among = [found == key for found in case.slices]
            assert contents(sweep.at(threshold).matrix) == by_a_plain_loop(at_threshold, among)


def in_batches(function, columns, **options):
    acc = ct.SweepAccumulator(**options) if function is ct.sweep else ct.Accumulator(**options)
    for start, stop in pairwise([0, 5, 700, 710, 3000]):
        acc.update(**{name: column[start:stop] for name, column in columns.items()})
    return acc.groups()


def from_a_file(write, function, columns, **options):
    data = write({name: column.tolist() for name, column in columns.items()})
    return function(**{name: name for name in columns}, data=data, **options)


INTERVAL_ROUTES = {
    "numba": lambda function, columns, **options: function(**columns, **options, backend="numba", threads=3),
    "accumulator": in_batches,
    "csv": partial(from_a_file, write_csv),
    "parquet": partial(from_a_file, write_parquet),
}


@pytest.mark.parametrize("route", INTERVAL_ROUTES)
@pytest.mark.parametrize("question", ["labels", "exact", "grid"])
@pytest.mark.parametrize(("is_weighted", "clusters"), [(True, 0), (False, 30), (True, 2000)])
def test_every_route_gives_the_same_intervals(request, route, question, is_weighted, clusters):
    """Thirty clusters keep their own counts, and the many are folded into buckets."""
    random = np.random.default_rng(clusters)
    truth = random.integers(2, size=3000)
    scores = random.integers(64, size=3000) / 128 + truth / 4
    columns = {"y_true": truth, "by": random.integers(3, size=3000)}
    if is_weighted:
        columns["sample_weight"] = random.integers(1, 9, 3000) / 4
    if clusters:
        columns["cluster"] = random.integers(clusters, size=3000) * 10**7
    if question == "labels":
        columns["y_pred"] = (scores > 0.4).astype(int)
        function, metric, options = ct.count_by, "accuracy", {}
    else:
        columns["scores"] = scores
        function, metric, options = ct.sweep, "roc_auc", {"exact": question == "exact"}

    def intervals(groups):
        return np.array([each.interval(metric)[:3] for each in (groups.total(), *groups.values())])

    expected = intervals(function(**columns, **options, backend="numpy"))
    request.getfixturevalue("small_blocks")
    assert intervals(INTERVAL_ROUTES[route](function, columns, **options)) == pytest.approx(expected, rel=1e-9)


def test_a_dropped_row_of_a_file_brings_no_class():
    Path("a.csv").write_text("y,p\n0.5,0.5\n1,1\n7,\n")
    cm = ct.count_files("a.csv", truth="y", pred="p", invalid="drop")
    assert (cm.labels, cm.dropped) == ((0.5, 1), 1)


def test_an_ignored_row_of_a_file_may_hold_anything():
    Path("a.csv").write_text("y,s,w\n1,0.9,2\n7,high,heavy\n0,0.1,3\n")
    cm = ct.count_files("a.csv", truth="y", score="s", threshold=0.5, weight="w", ignore_index=7)
    assert (cm.counts.tolist(), cm.counts.dtype) == ([[3, 0], [0, 2]], np.int64)


@pytest.mark.parametrize("truth", ["t.npy", "t.txt"])
def test_scores_keep_their_format_beside_any_truth(truth):
    np.save("t.npy", [0, 1])
    Path("t.txt").write_text("0\n1\n")
    np.save("s.npy", np.float16([0.1, 0.3]))
    assert ct.count_files(truth=truth, score="s.npy", threshold=0.3001).accuracy() == 1


@pytest.mark.parametrize("write", [None, write_csv, write_parquet])
def test_the_two_classes_of_a_threshold_may_come_late(small_blocks, monkeypatch, write):
    monkeypatch.setattr("crosstally._files.formats.arrow_tables.BATCH_ROWS", 50)

    def counted(truth):
        options = {"threshold": 0.5, "positive": 1, "invalid": "drop"}
        if write is None:
            return ct.count(truth, scores=[0.0] * len(truth), **options)
        return ct.count_files(write({"y": truth, "s": [0.0] * len(truth)}), truth="y", score="s", **options)

    assert contents(counted([1] * 400 + [-1]))[:2] == ([-1, 1], [[1, 0], [400, 0]])
    with pytest.raises(ct.InputError, match="needs two classes"):
        counted([0, 1] * 400 + [2])


def test_a_backend_that_cannot_run_is_refused_for_a_text_file():
    Path("a.csv").write_text("y,p\n1,1\n")
    code = """
        import sys; sys.modules["cupy"] = None
        import crosstally as ct
        try:
            ct.count_files("a.csv", truth="y", pred="p", backend="cupy")
        except RuntimeError as error:
            print(error)
    """
    assert 'backend="cupy" cannot run' in run_python(code)


def test_a_deferred_error_survives_a_pickle():
    acc = ct.Accumulator(num_classes=2, defer_errors=True)
    acc.update([0, 0], [0, 5])
    restored = pickle.loads(pickle.dumps(acc))
    with pytest.raises(ct.InputError, match=r"y_pred\[1\] is 5, but num_classes=2") as caught:
        restored.compute()
    assert (caught.value.argument, caught.value.row, caught.value.value) == ("y_pred", 1, 5)
    restored.reset()
    assert restored.compute().total == 0


@pytest.mark.wide(quick=1)
@slow_on_numba
@pytest.mark.parametrize(
    ("rows", "k", "scored"), [(70_000, 3, False), (70_000, 300, False), (50, 70, True), (9, 0, False)]
)
def test_ctrl_c_at_any_line_leaves_all_of_a_batch_or_none(backend, rows, k, scored):
    random = np.random.default_rng(0)
    truth, pred = random.integers(k or 5, size=(2, rows))
    batch = {"scores": random.random((rows, k))} if scored else {"y_pred": pred}
    options = {"num_classes": k or None, "top_k": 3 if scored else None, "backend": backend}
    whole = ct.count(truth, **batch, **options)
    ct.Accumulator(**options).update(truth, **batch)
    for interrupted_at in count():
        acc, lines = ct.Accumulator(**options), count()

        def trace(frame, event, _, lines=lines, at=interrupted_at):
            if "crosstally" in frame.f_code.co_filename and event == "line" and next(lines) == at:
                raise KeyboardInterrupt
            return trace

        sys.settrace(trace)
        try:
            acc.update(truth, **batch)
            break
        except KeyboardInterrupt:
            assert acc.compute() == whole or acc.compute().total == 0
        finally:
            sys.settrace(None)
    assert (interrupted_at > 20, acc.compute()) == (True, whole)


def test_threads_may_share_an_accumulator(backend):
    acc, labels = ct.Accumulator(num_classes=300, backend=backend), np.arange(30_000) % 7

    def work():
        for _ in range(100):
            acc.update(labels, labels)
            time.sleep(0)

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert acc.compute().total == 12_000_000


def test_comparing_by_accuracy_has_no_limit_on_combinations(monkeypatch):
    monkeypatch.setattr("crosstally._engine.driver.groups.MAX_COMBINATIONS", 1000)
    truth, a, b = np.random.default_rng(0).integers(1000, size=(3, 50_000))
    a[::2] = truth[::2]
    result = ct.compare(truth, a, b, backend="numpy")
    assert (result.only_a, result.only_b) == (((a == truth) & (b != truth)).sum(), ((b == truth) & (a != truth)).sum())
