"""Updates inside `torch.compile`: one operator of the graph hands its tensors back to the object that counts."""

import torch

from .registry import REGISTERED

#: Each update changes this, which keeps it in the graph and in order. It is on the host, as the counting objects are.
with torch.inference_mode(False):
    _UPDATES = torch.zeros(1, dtype=torch.int64, device="cpu")


@torch.library.custom_op("crosstally::update", mutates_args=("updates",))  # type: ignore[untyped-decorator]
def update(
    updates: torch.Tensor,
    key: int,
    columns: list[torch.Tensor | None],
    class_axis: int | None,
    threshold: float | None,
    positive: int | None,
) -> None:
    REGISTERED[key]._traced_update(columns, class_axis, threshold, positive)
    updates.add_(1)


def queue(
    key: int,
    columns: list[torch.Tensor | None],
    class_axis: int | None = None,
    threshold: float | None = None,
    positive: int | None = None,
) -> None:
    tensors = [None if column is None else torch.as_tensor(column).detach() for column in columns]
    update(_UPDATES, key, tensors, class_axis, threshold, positive)
