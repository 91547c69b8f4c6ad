"""Scores in place of predicted labels, against sorting each row in Python."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crosstally as ct
from crosstally_kernels.loops.scores import TILE
from tests.helpers import contents, reference, slow_on_numba
from tests.optional import torch

SPECIAL = [0.0, -0.0, np.inf, -np.inf, 1.0, 1.0, -2.0, 6e-8, 1e-40, -1e-40, 5e-324]
FORMATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


def rankings(scores):
    """Each row's classes from best to worst, or None for NaN."""
    rows = torch.as_tensor(scores).double().reshape(-1, scores.shape[-1]).tolist()
    return [None if np.isnan(row).any() else sorted(range(len(row)), key=lambda j: -row[j]) for row in rows]


def check(cm, truth, scores, top_k=(), **options):
    ranked, k = rankings(scores), scores.shape[-1]
    truth = np.ravel(truth).tolist()
    rules = {"labels": range(k), "invalid": "wrong"} | options
    assert contents(cm) == reference(truth, [row and row[0] for row in ranked], **rules)
    for top in top_k:
        lenient = [row and (t if t in row[:top] else row[0]) for t, row in zip(truth, ranked, strict=True)]
        right = np.trace(reference(truth, lenient, **rules)[1])
        assert cm.top_k_accuracy(top) == pytest.approx(right / cm.total if cm.total else np.nan, nan_ok=True)


def draw(random, shape, dtype):
    scores = np.where(random.random(shape) < random.random(), random.choice(SPECIAL, shape), random.normal(size=shape))
    scores[random.random(shape) < 0.05 / shape[-1]] = random.choice([np.nan, -np.nan])
    return random.integers(shape[-1], size=shape[:-1]), torch.tensor(scores).to(dtype)


@slow_on_numba
@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("planes", [False, True])
@settings(max_examples=25)
@given(
    shape=st.one_of(
        st.tuples(st.just(2), st.sampled_from([1, 63, 64, 65, TILE - 1, TILE, TILE + 1]), st.integers(2, 5)),
        st.tuples(st.just(3), st.integers(2, 9), st.sampled_from([31, 64, 255, 256, 257, 515])),
    ),
    seed=st.integers(0, 2**32),
)
def test_ties_nan_and_infinities_in_every_format_and_layout(count, dtype, planes, shape, seed):
    truth, scores = draw(np.random.default_rng(seed), shape, dtype)
    given = {"scores": scores.mT.contiguous(), "class_axis": 1} if planes else {"scores": scores}
    check(count(truth, **given, invalid="wrong", top_k=(2, 4)), truth, scores, (1, 2, 4))


@slow_on_numba
@pytest.mark.parametrize("weights", [None, 1, 0.25])
@pytest.mark.parametrize("invalid", ["wrong", "drop"])
def test_options_across_blocks_and_threads(small_blocks, count, weights, invalid):
    random = np.random.default_rng(0)
    truth, scores = draw(random, (900, 4), torch.float32)
    truth[::9] = -100
    options = {"ignore_index": -100, "invalid": invalid, "where": random.random(900) < 0.9}
    options["sample_weight"] = weights and random.integers(3, size=900) * weights
    check(count(truth, scores=scores, top_k=2, threads=3, **options), truth, scores, [2], **options)


VIEWS = {
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "cropped": lambda x: torch.nn.functional.pad(x, (1, 1, 1, 1))[..., 1:-1, 1:-1],
    "strided": lambda x: x.repeat_interleave(2, -1)[..., ::2],
    "transposed": lambda x: x.mT.contiguous().mT,
    "requires grad": lambda x: x.clone().requires_grad_() * 1,
    "reversed": lambda x: x.flip(1).numpy()[:, ::-1],
    "byte-swapped": lambda x: x.numpy().astype(">f4"),
    "list": lambda x: x.tolist(),
}


@slow_on_numba
@pytest.mark.parametrize("view", VIEWS)
def test_images(small_blocks, count, view):
    truth, scores = draw(np.random.default_rng(1), (3, 9, 70, 5), torch.float32)
    images = VIEWS[view](scores.permute(0, 3, 1, 2).contiguous())
    check(count(truth, scores=images, class_axis=1, invalid="wrong", top_k=2, threads=2), truth, scores, [2])


@slow_on_numba
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_shifted_tokens_of_a_large_vocabulary_need_no_copy(count, dtype):
    torch.manual_seed(0)
    logits, tokens = torch.randn(4, 17, 250_000).to(dtype), torch.randint(250_000, (4, 17))
    tokens[:2, 1:], tokens[:, -4:] = logits[:2, :-1].argmax(-1), -100
    logits = logits.view(torch.int16).numpy().view("f4") if dtype == torch.float32 else logits
    count(tokens[:1, :1], scores=logits[:1, :1], ignore_index=-100, top_k=5)
    tracemalloc.start()
    cm = count(tokens[:, 1:], scores=logits[:, :-1], ignore_index=-100, top_k=5, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (cm.total, cm.accuracy(), cm.top_k_accuracy(5), cm.has_cells) == (48, 0.5, 0.5, False)
    assert peak < 30e6


def test_tied_scores(count):
    cm = count([0, 0, 0, 3], scores=np.zeros((4, 4)), top_k=(2, 4, 9))
    assert [cm.top_k_accuracy(k) for k in (1, 2, 4, 9)] == [0.75, 0.75, 1, 1]


def test_columns_follow_the_declared_labels(count):
    cm = count(["dog", "cat"], scores=[[3, 1], [2, 1]], labels=["dog", "cat"], top_k=2)
    assert (cm.counts.tolist(), cm.top_k_accuracy(2)) == ([[1, 0], [1, 0]], 1)


def test_a_threshold_means_the_same_in_every_batch(backend):
    acc = ct.Accumulator(threshold=0, backend=backend)
    acc.update([1, 1], scores=[0.2, 0.3])
    acc.update([0, 1], scores=[[-2], [3]])
    assert acc.compute() == ct.count([1, 1, 0, 1], scores=[0.2, 0.3, -2, 3], threshold=0)
    assert acc.compute().accuracy() == 1


@pytest.mark.parametrize("dtype", FORMATS)
@given(st.floats(allow_nan=False, width=32))
def test_a_threshold_is_rounded_to_the_scores_format(dtype, threshold):
    at = torch.tensor([threshold], dtype=torch.float32).to(dtype)
    scores = torch.cat([at.nextafter(torch.full_like(at, -np.inf)), at])
    assert ct.count((scores >= at).long(), scores=scores, threshold=threshold).accuracy() == 1


@pytest.mark.parametrize(
    ("truth", "positive", "labels"),
    [
        (["ok", "fraud"], "fraud", ("fraud", "ok")),
        ([-1, 1], 1, (-1, 1)),
        ([1, 0], 0, (0, 1)),
        ([False, True], None, (False, True)),
    ],
)
def test_the_negative_class_is_the_other_one(truth, positive, labels):
    cm = ct.count(pd.Series(truth), scores=pd.Series([0.1, 0.5]), threshold=0.5, positive=positive)
    assert (repr(cm.labels), cm.accuracy()) == (repr(labels), 1)


def test_an_accumulator_does_not_guess_a_negative_class_that_it_could_drop():
    acc = ct.Accumulator(threshold=0.5, positive=1, invalid="drop")
    with pytest.raises(ValueError, match="Name both in labels="):
        acc.update([1, 1], scores=[0.9, 0.1])


def test_a_thresholded_accumulator_takes_no_rows_and_resumes_from_a_checkpoint():
    first, resumed = (ct.Accumulator(threshold=0.5, positive="fraud") for _ in range(2))
    first.update([], scores=[])
    first.update(["ok", "fraud"], scores=[0.1, 0.9])
    resumed.load_state_dict(first.state_dict())
    resumed.update(["fraud"], scores=[0.1])
    assert resumed.compute().counts.tolist() == [[1, 1], [0, 1]]


def test_a_missing_score_is_unanswered():
    for scores in (pd.array([0.9, None]), np.ma.array([0.9, 0.9], mask=[0, 1]), [0.9, np.nan], [0.9, None]):
        assert ct.count([1, 1], scores=scores, threshold=0.5, invalid="wrong").unanswered.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": np.eye(2, 4)}, r"shape \(2, 4\), with 4 classes along class_axis=-1, but .* gave 3"),
        ({"scores": np.eye(3, 2)}, r"\(3, 2\) and y_true has shape \(2,\).*Pass class_axis=0"),
        ({"scores": np.eye(3)}, "one more axis for the classes"),
        ({"scores": np.eye(2, 3), "class_axis": 2}, "class_axis is 2"),
        ({"scores": [0.2, 0.9]}, "one score a row needs threshold="),
        ({"scores": [[0.2], [0.9]]}, "one score a row needs threshold="),
        ({"scores": [["a"] * 3] * 2}, "must hold numbers"),
        ({"scores": [[0, 1, 2], [0, np.nan, 2]]}, r"scores\[1\] has a NaN score"),
        ({"scores": [0.2, 0.9], "threshold": 0.5}, "needs two classes"),
        ({"scores": np.eye(2, 3), "positive": 1}, "Pass threshold= too"),
        ({"y_pred": np.eye(2, 3)}, r"\(2,\) and y_pred has shape \(2, 3\).*scores="),
        ({"y_pred": [0.2, 0.9]}, "is 0.2.*scores="),
        ({"y_pred": [0, 1], "scores": np.eye(2, 3)}, r"y_pred, of shape \(2,\), and scores, of shape \(2, 3\)"),
        ({"y_pred": np.array([0, 1]), "threshold": 0.5}, "threshold= applies to scores="),
        ({}, "no predictions"),
    ],
)
def test_bad_input_names_the_fix_and_changes_nothing(backend, arguments, message):
    acc = ct.Accumulator(num_classes=3, backend=backend)
    acc.update([2], [2])
    with pytest.raises(ValueError, match=message):
        acc.update(np.array([0, 1]), **arguments)
    assert acc.compute() == ct.count([2], [2], num_classes=3)


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        (["a", "b"], {}, "needs positive="),
        ([1, 2], {"invalid": "drop"}, "needs positive="),
        (["a", "b"], {"positive": "B"}, "with positive=.B., are 'B', 'a', 'b'"),
        (["a", "a"], {"positive": "a"}, "Name both in labels="),
        ([0, 1], {"positive": 2, "num_classes": 2}, "positive is 2"),
        ([0, 1], {"top_k": 2}, "top_k needs"),
        ([0, 1], {"threshold": np.nan}, "threshold is nan"),
        ([0, 1], {"scores": np.eye(2)}, "takes one score a row"),
    ],
)
def test_nothing_about_a_threshold_is_guessed(truth, options, message):
    with pytest.raises(ValueError, match=message):
        ct.count(truth, **{"scores": [0.1, 0.9], "threshold": 0.5} | options)


def test_a_failed_update_takes_back_its_top_k(backend):
    acc = ct.Accumulator(top_k=2, backend=backend)
    acc.update([2], scores=[[0.5, 0.4, 0.1]])
    with pytest.raises(ValueError, match=r"y_true\[1\] is 3, but the first scores gave the classes 0, 1, 2"):
        acc.update([1, 3], scores=[[0.5, 0.4, 0.1]] * 2)
    with pytest.raises(ValueError, match="the first scores gave 3"):
        acc.update([1], scores=[[0.5, 0.4]])
    assert acc.compute().top_k_accuracy(2) == 0


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("invalid", ["raise", "wrong", "drop"])
def test_small_batches_of_logits_follow_the_same_rules(backend, dtype, invalid):
    options = {"num_classes": 5, "top_k": 2, "invalid": invalid, "ignore_index": 4}
    acc, parts = ct.Accumulator(backend=backend, **options), []
    for seed in range(12):
        truth, scores = draw(np.random.default_rng(seed), (20, 5), dtype)
        if invalid == "raise" and scores[truth != 4].isnan().any():
            with pytest.raises(ValueError, match="NaN score"):
                acc.update(truth, scores=scores)
        else:
            acc.update(truth, scores=scores.requires_grad_())
            parts.append(ct.count(truth, scores=scores, **options))
    assert acc.compute() == sum(parts)
    with pytest.raises(ValueError, match="top_k needs"):
        acc.update(truth, truth)


def test_top_k_is_added_saved_and_never_guessed(tmp_path):
    cm = ct.count([1, 2], scores=[[0.5, 0.4, 0.1]] * 2, top_k=2)
    (cm + cm).save(tmp_path / "result.json")
    assert ct.load(tmp_path / "result.json").top_k_accuracy(2) == 0.5
    assert "Top-2 accuracy" in cm.report()
    with pytest.raises(ValueError, match="top_k=3"):
        cm.top_k_accuracy(3)
    with pytest.raises(ValueError, match="Cannot add counts made with top_k"):
        cm + ct.count([1], [1])
