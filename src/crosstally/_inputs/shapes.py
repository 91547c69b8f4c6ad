"""Which shapes go together, on the host and on a device."""

from typing import TypeAlias

Shape: TypeAlias = tuple[int, ...]


def is_column(shape: Shape) -> bool:
    return len(shape) == 2 and shape[1] == 1


def squeezed(shape: Shape) -> Shape:
    """The shape in which labels are counted: (N, 1) as (N,), and a scalar as one row."""
    return shape[:1] if is_column(shape) else shape or (1,)


def check_shapes(truth: Shape, pred: Shape, name: str = "y_pred") -> None:
    if truth != pred and squeezed(truth) != squeezed(pred):
        raise ValueError(
            f"y_true has shape {truth} and {name} has shape {pred}. Pass one predicted label for each true label; "
            "logits and probabilities go in scores=."
        )


def check_spread(name: str, given: Shape, labels: Shape) -> None:
    """Check the shape of a mask or of weights against that of the squeezed labels."""
    if squeezed(given) not in (labels, labels[:1]):
        raise ValueError(
            f"{name} has shape {given}, but the labels have shape {labels}. "
            "Pass one value for each label, or for each sample."
        )
