"""Mean IoU from (N, C, H, W) logits, where 255 marks unlabelled pixels. Noisy truth stands in for a model."""

import torch

import crosstally as ct

torch.manual_seed(0)
acc = ct.Accumulator(num_classes=19, ignore_index=255)
for _ in range(4):
    masks = torch.randint(19, (2, 64, 64), dtype=torch.uint8)
    logits = 3 * torch.nn.functional.one_hot(masks.long(), 19).permute(0, 3, 1, 2) + torch.randn(2, 19, 64, 64)
    masks[:, :4] = 255
    acc.update(masks, scores=logits, class_axis=1)

cm = acc.compute()
print(f"{cm.total} pixels, mIoU {cm.iou(average='macro'):.3f}")
