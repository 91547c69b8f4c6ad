"""Logs that lm-evaluation-harness writes for tiny models with random weights, against the accuracy that it reports."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import crosstally as ct

pytestmark = pytest.mark.slow
WORDS = ["one", "two", "three", "four", "five", "six"]
TASK = {
    "task": "sums",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": {"test": "questions.jsonl"}},
    "test_split": "test",
    "output_type": "multiple_choice",
    "doc_to_text": "question",
    "doc_to_choice": "choices",
    "doc_to_target": "answer",
    "metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}],
}
#: One process makes the models and runs the harness on each, since importing takes most of the time.
EVALUATE = """
import sys
from lm_eval.__main__ import cli_evaluate
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast, set_seed

words = ["<end>", "plus", "is", *sys.argv[1:]]
tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "<end>"))
tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
for seed, name in enumerate("abc"):
    set_seed(seed)
    config = GPT2Config(vocab_size=len(words), n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
    GPT2LMHeadModel(config).save_pretrained(name)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>").save_pretrained(name)
    flags = f"--model hf --model_args pretrained={name} --device cpu --tasks sums --include_path tasks"
    sys.argv[1:] = [*flags.split(), "--log_samples", "--output_path", "logs"]
    cli_evaluate()
"""


def questions():
    """Each has two to four choices."""
    random = np.random.default_rng(0)
    for number in range(60):
        first, second = random.integers(3, size=2)
        right = WORDS[first + second + 1]
        others = random.permutation([word for word in WORDS if word != right])[: 1 + number % 3]
        choices = random.permutation([right, *others]).tolist()
        question = f"{WORDS[first]} plus {WORDS[second]} is"
        yield {"question": question, "choices": choices, "answer": choices.index(right)}


def test_the_logs_give_the_accuracy_that_the_harness_reports(cli, folder):
    (folder / "questions.jsonl").write_text("\n".join(map(json.dumps, questions())))
    (folder / "tasks").mkdir()
    (folder / "tasks" / "sums.yaml").write_text(json.dumps(TASK))
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": str(folder / "cache")}
    done = subprocess.run(
        [sys.executable, "-c", EVALUATE, *WORDS], env=os.environ | offline, capture_output=True, timeout=600
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    reported = {
        path.parent.name: json.loads(path.read_text())["results"]["sums"]["acc,none"]
        for path in folder.glob("logs/*/results_*.json")
    }
    assert len(set(reported.values())) > 1
    for name, accuracy in reported.items():
        assert ct.count("target", scores="filtered_resps[*][0]", data=f"logs/{name}").accuracy() == pytest.approx(
            accuracy
        )
    flags = "--correct=acc", "--on=doc_id", "--cluster=doc.question", "--json"
    board = json.loads(cli("compare", "logs/a", "logs/b", "logs/c", *flags))
    assert {model["name"]: model["score"] for model in board["models"]} == pytest.approx(reported)
