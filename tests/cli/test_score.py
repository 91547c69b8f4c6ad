import csv
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import crosstally as ct

SCORE = ["score", "--truth", "t.npy", "--pred", "p.npy"]
PUBLISHED = {
    "imagenet": {"accuracy": 36_366 / 50_000, "macro_f1": 0.720482, "kappa": 0.727047, "mcc": 0.727073},
    "cifar10": {"accuracy": 0.9294, "macro_f1": 0.929491, "mcc": 0.921577},
    "imdb": {"accuracy": 0.89576, "mcc": 0.791537},
}


@pytest.mark.wide(quick=2)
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


def test_the_310_published_mmlu_accuracies(cli, shared_data):
    with (shared_data / "mmlu/mmlu_redux_published.csv").open() as file:
        published = {
            row.pop("Subject").lower().replace(" ", "_").rstrip(":"): row
            for row in csv.DictReader(file)
            if row.pop("Condition") == "Overall"
        }
    checked = 0
    for column in published["all"]:
        model = column.removesuffix("_correct")
        flags = ["--truth", "answer", "--pred", model, "--labels", "A,B,C,D", "--invalid", "wrong", "--by", "subject"]
        result = json.loads(cli("score", shared_data / "mmlu/mmlu_redux_helm.csv", *flags, "--json"))
        found = {"all": result["accuracy"]} | {group["group"]: group["score"] for group in result["groups"]}
        assert found == pytest.approx({subject: float(row[column]) for subject, row in published.items()}, abs=1e-12)
        assert model != "openai_gpt-4-1106-preview" or sum(result["unanswered"]) == 359
        checked += len(found)
    assert checked == 310


@pytest.mark.parametrize(("invalid", "total", "dropped"), [("wrong", 12_032, 0), ("drop", 11_218, 814)])
def test_mmlu_pro_with_its_nulls(cli, shared_data, invalid, total, dropped):
    flags = ["--truth", "answer", "--pred", "pred", "--invalid", invalid, "--json"]
    result = json.loads(cli("score", shared_data / "mmlu/mmlu_pro_llama3_70b.jsonl", *flags))
    assert (result["accuracy"], result["total"], result["dropped"]) == (6258 / total, total, dropped)


TABLE = ["score", "a.csv", "--truth", "y", "--pred", "p"]


def test_messages_name_flags_and_leave_the_users_text_alone(cli, folder):
    (folder / "a.csv").write_text("y,p\nA,A\nA,labels=\x1b[2J\n")
    error = cli(*TABLE, "--labels", "A,B", fails=True)
    assert r"In 'a.csv', row 2 of the column 'p' is 'labels=\x1b[2J'" in error
    assert error.endswith("pass --invalid wrong or --invalid drop.\n")


def test_a_warning_is_one_line_on_standard_error(cli, folder):
    (folder / "a.csv").write_text("y,p\ncat,cat\nCat,Cat\n")
    assert cli(*TABLE, warns=True).startswith("crosstally: warning: The labels 'Cat' and 'cat' differ only")


def test_an_input_is_never_overwritten(cli, folder):
    (folder / "a.csv").write_text("y,p\n1,1\n")
    assert "would be overwritten" in cli(*TABLE, "--save", "./a.csv", fails=True)


def test_a_tiny_batch_that_is_all_wrong_is_scored(cli):
    np.save("t.npy", [0, 0])
    np.save("p.npy", [1, 1])
    assert " 0.00%" in cli(*SCORE)


def test_scores_and_a_diagnostic_report(cli, folder):
    (folder / "a.csv").write_text("y,s\nill,0.9\nill,0.2\nwell,0.5\nwell,0.1\nwell,0.3\n")
    flags = ["--truth", "y", "--score", "s", "--threshold", "0.5", "--positive", "ill", "--diagnostic"]
    assert "Specificity 66.67% 2/3" in " ".join(cli("score", "a.csv", *flags).split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--save", "nowhere/out.json"], "its folder does not exist"),
        (["--plot", "out.txt"], "End it in .png"),
        (["--label", "1"], "Count with --by"),
        (["--by", "y", "--metric", "recall"], "Pass --label"),
        (["--prevalence", "0.1"], "belong to --diagnostic"),
        (["--threshold", "0.5"], "--score and --threshold go together"),
    ],
)
def test_flags_are_checked_before_any_file_is_read(cli, flags, message):
    assert message in cli(*TABLE, *flags, fails=True)


@pytest.mark.parametrize("more", [[], ["--by", "y"]])
def test_a_plot_is_written(cli, folder, more):
    (folder / "a.csv").write_text("y,p\n$5$,$5$\n<b>,$5$\n")
    cli(*TABLE, *more, "--plot", "out.PNG")
    assert (folder / "out.PNG").read_bytes().startswith(b"\x89PNG")


def command(*arguments):
    return [sys.executable, "-m", "crosstally", *arguments]


def test_standard_input():
    flags = ["score", "-", *TABLE[2:], "--json"]
    done = subprocess.run(command(*flags), input=b"y;p\n0;1\n1;1\n", capture_output=True, check=True)
    assert (json.loads(done.stdout)["counts"], done.stderr) == ([[0, 1], [0, 1]], b"")


def test_a_terminal_shows_progress_and_ctrl_c_leaves_nothing(folder):
    pty, termios = pytest.importorskip("pty", exc_type=ImportError), pytest.importorskip("termios")
    (folder / "a.csv").write_bytes(b"y,p\n" + b"0,1\n1,1\n" * 5_000_000)
    for copy in range(200):
        os.link(folder / "a.csv", folder / f"{copy}.csv")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    flags = ["score", ".", *TABLE[2:], "--save", "out.json"]
    # A shell starts a job in the background with Ctrl-C ignored, and the command would inherit that.
    heeding = "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    heeding += "runpy.run_module('crosstally', run_name='__main__')"
    with subprocess.Popen([sys.executable, "-c", heeding, *flags], stdout=subprocess.PIPE, stderr=terminal) as process:
        try:
            os.close(terminal)
            shown = b""
            while shown.count(b"%") < 2:
                shown += os.read(screen, 1000)
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=60)[0], process.returncode) == (b"", 130)
        finally:
            # A command that went on would fill the terminal, and then wait for a reader forever.
            process.kill()
    os.close(screen)
    assert {path.suffix for path in folder.iterdir()} == {".csv"}
