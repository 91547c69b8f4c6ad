"""A Lightning script that was written for torchmetrics. Only the import of the metrics has changed."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import MetricCollection

from crosstally.torchmetrics.classification import Accuracy, MulticlassF1Score, MulticlassRecall


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = torch.nn.Linear(3, 3)
        self.accuracy = Accuracy(task="multiclass", num_classes=3)
        self.scores = MetricCollection({"f1": MulticlassF1Score(3), "recall": MulticlassRecall(3)})

    def training_step(self, batch):
        x, y = batch
        logits = self.model(x)
        self.accuracy(logits, y)
        self.log("accuracy", self.accuracy, on_epoch=True)
        return torch.nn.functional.cross_entropy(logits, y)

    def validation_step(self, batch):
        x, y = batch
        self.scores.update(self.model(x), y)
        self.log_dict(self.scores)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1.0)


if __name__ == "__main__":
    lightning.seed_everything(0, verbose=False)
    labels = torch.arange(120) % 3
    # The model learns to repeat its input. In the second set, that is wrong for every row of class 2.
    train = DataLoader(TensorDataset(torch.eye(3)[labels], labels), batch_size=16)
    valid = DataLoader(TensorDataset(torch.eye(3)[labels.clamp(max=1)], labels), batch_size=16)
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=3, logger=False, enable_progress_bar=False)
    trainer.fit(Classifier(), train, valid)
    print(", ".join(f"{name} {trainer.callback_metrics[name]:.3f}" for name in ("accuracy_epoch", "f1", "recall")))
