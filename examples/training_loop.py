"""Exact validation metrics for each epoch, on synthetic data in which 2 rows in 100 are positive."""

import torch

import crosstally as ct

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
labels = (torch.rand(20_000, device=device) < 0.02).long()
features = torch.randn(20_000, 8, device=device) + labels[:, None]
batches = list(zip(features.split(250), labels.split(250), strict=True))
model = torch.nn.Linear(8, 2).to(device)
optimiser = torch.optim.SGD(model.parameters(), lr=0.2)

acc = ct.Accumulator(num_classes=2)
for epoch in range(3):
    for x, y in batches[:60]:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(x), y).backward()
        optimiser.step()

    acc.reset()
    for x, y in batches[60:]:
        acc.update(y, scores=model(x))
    cm = acc.compute()
    print(f"epoch {epoch}: accuracy {cm.accuracy():.3f}, balanced accuracy {cm.balanced_accuracy():.3f}")

print(cm.report())
