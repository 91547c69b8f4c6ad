"""Next-token accuracy over a vocabulary of 50,257, where -100 marks padding. Random logits stand in for a model."""

import torch

import crosstally as ct

torch.manual_seed(0)
acc = ct.Accumulator(num_classes=50_257, ignore_index=-100, top_k=(1, 5))
for _ in range(3):
    tokens, logits = torch.randint(50_257, (2, 33)), torch.randn(2, 33, 50_257, dtype=torch.bfloat16)
    logits[:, :-1].scatter_(2, tokens[:, 1:, None], 4.2)
    tokens[:, -8:] = -100
    # Each position predicts the next token. Neither slice is copied.
    acc.update(tokens[:, 1:], scores=logits[:, :-1])

cm = acc.compute()
print(f"{cm.total} tokens, accuracy {cm.accuracy():.3f}, top-5 accuracy {cm.top_k_accuracy(5):.3f}")
