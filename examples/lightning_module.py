"""Lightning, on two processes. Every third prediction is wrong."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

from crosstally.torchmetrics import ConfusionMetric


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = torch.nn.Identity()
        self.scores = ConfusionMetric(3, ["balanced_accuracy", "macro_f1", "support"])
        self.accuracy = ConfusionMetric(3, "accuracy")

    def validation_step(self, batch):
        x, y = batch
        logits = self.model(x)
        self.scores.update(logits, y)
        # Lightning computes and resets a single metric by itself.
        self.accuracy.update(logits, y)
        self.log("accuracy", self.accuracy)

    def on_validation_epoch_end(self):
        self.log_dict(self.scores.compute(), sync_dist=True)
        self.scores.reset()


if __name__ == "__main__":
    labels = torch.arange(120) % 3
    loader = DataLoader(TensorDataset(torch.eye(3)[labels.clamp(max=1)], labels), batch_size=16)
    trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", logger=False, enable_progress_bar=False)
    (logged,) = trainer.validate(Classifier(), loader, verbose=False)
    if trainer.is_global_zero:
        print(", ".join(f"{name} {value:.3f}" for name, value in logged.items()))
    torch.distributed.destroy_process_group()
