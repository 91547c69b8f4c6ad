"""Token classification with the Hugging Face `Trainer`, which hands over each batch and so keeps no logits."""

import torch
from transformers import BertConfig, BertForTokenClassification, Trainer, TrainingArguments, set_seed

import crosstally as ct

TAGS, PADDING = 3, -100
acc = ct.Accumulator(num_classes=TAGS, ignore_index=PADDING)


def compute_metrics(batch, compute_result):
    acc.update(batch.label_ids, scores=batch.predictions)
    if not compute_result:
        return None
    cm = acc.compute()
    acc.reset()
    return cm.to_dict(["accuracy", "macro_f1"]) | {"tokens": cm.total}


def sentences(count):
    """Each has 4 to 12 tokens, padded to 12. A token's tag follows from its id."""
    for number in range(count):
        is_token = torch.arange(12) < 4 + number % 9
        ids = torch.randint(1, 20, (12,)) * is_token
        yield {"input_ids": ids, "attention_mask": is_token.long(), "labels": (ids % TAGS).where(is_token, PADDING)}


if __name__ == "__main__":
    set_seed(0)
    sizes = {"vocab_size": 20, "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    model = BertForTokenClassification(BertConfig(**sizes, num_hidden_layers=1, num_labels=TAGS))
    arguments = TrainingArguments(
        "output", batch_eval_metrics=True, learning_rate=0.02, save_strategy="no", disable_tqdm=True, use_cpu=True
    )
    trainer = Trainer(model, arguments, train_dataset=list(sentences(180)), compute_metrics=compute_metrics)
    test = list(sentences(27))
    before = trainer.evaluate(test)
    trainer.train()
    after = trainer.evaluate(test)
    print(f"{after['eval_tokens']} tokens, accuracy {after['eval_accuracy']:.2f}, from {before['eval_accuracy']:.2f}")
