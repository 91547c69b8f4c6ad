import json

import numpy as np
import pytest

import crosstally as ct

SCORE = ["score", "--truth", "t.npy", "--pred", "p.npy"]
PUBLISHED = {
    "imagenet": {"accuracy": 36_366 / 50_000, "macro_f1": 0.720482, "kappa": 0.727047, "mcc": 0.727073},
    "cifar10": {"accuracy": 0.9294, "macro_f1": 0.929491, "mcc": 0.921577},
    "imdb": {"accuracy": 0.89576, "mcc": 0.791537},
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_real_predictions(cli, shared_data, backend, name):
    truth, pred = (shared_data / f"label-errors/{name}_{side}.npy" for side in ("true", "pred"))
    result = json.loads(cli("score", "--truth", truth, "--pred", pred, "--backend", backend, "--json"))
    assert {key: result[key] for key in PUBLISHED[name]} == pytest.approx(PUBLISHED[name], abs=5e-7)


def test_options_json_and_saving(cli, tmp_path):
    np.save("t.npy", [2, 1, 1, -100])
    np.save("p.npy", [2, 7, 2, 1])
    flags = ["--labels", "2, 1,0", "--ignore-index", "-100", "--invalid", "wrong", "--save", "out.json"]
    result = json.loads(cli(*SCORE, *flags, "--json"))
    assert result["counts"] == [[1, 0, 0], [1, 0, 0], [0, 0, 0]]
    assert (result["labels"], result["unanswered"], result["recall"]) == ([2, 1, 0], [0, 1, 0], [1, 0, None])
    assert cli(*SCORE, *flags) == ct.load(tmp_path / "out.json").report() + "\n"


def test_labels_are_text_when_the_truth_is(cli):
    np.save("t.npy", ["1", "2"])
    np.save("p.npy", ["1", "1"])
    assert json.loads(cli(*SCORE, "--labels", "2,1", "--json"))["labels"] == ["2", "1"]


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_text("0\n1\n" * 9), "'p.npy' is not a whole .npy file"),
        (lambda path: path.write_bytes(path.with_name("t.npy").read_bytes()[:-3]), "'p.npy' is not a whole"),
        (lambda path: np.save(path, np.array([0, None])), "'p.npy' is not a whole"),
        (lambda path: path.write_bytes(path.with_name("t.npy").read_bytes().replace(b"), }", b"    ")), "not a whole"),
        (lambda path: np.save(path, [0, 1, 1]), "shape (3,)"),
        (lambda path: np.save(path, [0.2, 0.9]), "is 0.2"),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, write, message):
    np.save("t.npy", [0, 1])
    write(tmp_path / "p.npy")
    error = cli(*SCORE, fails=True)
    assert message in error
    assert error.count("\n") == 1
