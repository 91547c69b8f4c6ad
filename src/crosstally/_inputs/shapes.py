"""Which shapes go together, on the host and on a device."""

from typing import Any, TypeAlias

from .._core.errors import InputError

Shape: TypeAlias = tuple[int, ...]


def is_column(shape: Shape) -> bool:
    return len(shape) == 2 and shape[1] == 1


def squeezed(shape: Shape) -> Shape:
    """The shape in which labels are counted: (N, 1) as (N,), and a scalar as one row."""
    if is_column(shape):
        return shape[:1]
    return shape or (1,)


def check_shapes(truth: Shape, pred: Shape, name: str = "y_pred") -> None:
    if truth != pred and squeezed(truth) != squeezed(pred):
        raise InputError(
            f"y_true has shape {truth} and {name} has shape {pred}. Pass one predicted label for each true label; "
            "logits and probabilities go in scores=."
        )


def check_spread(name: str, given: Shape, labels: Shape) -> None:
    """Check the shape of a mask or of weights against that of the squeezed labels."""
    if squeezed(given) not in (labels, labels[:1]):
        raise InputError(
            f"{name} has shape {given}, but the labels have shape {labels}. "
            "Pass one value for each label, or for each sample."
        )


def class_axis_of(scores: Shape, truth: Shape, class_axis: Any) -> int:
    """Check that `scores` has the truth's axes and one for the classes, and return the index of that one."""
    shapes = f"scores has shape {scores} and y_true has shape {truth}"
    if squeezed(scores) == squeezed(truth) and len(squeezed(truth)) > 1:
        raise InputError(
            f"{shapes}: one score a row needs threshold=, and an arg max needs one true label a row.",
            f"if y_true is one-hot, pass y_true.argmax({class_axis})",
            "for multilabel input, call count_by with threshold= and axis=-1",
            "for masks, pass threshold=, such as 0.5 for probabilities or 0 for logits",
        )
    if squeezed(scores) == squeezed(truth):
        raise InputError(
            f"{shapes}: one score a row needs threshold=, such as 0.5 for probabilities or 0 for logits. "
            "Predicted labels go in y_pred."
        )
    if not hasattr(class_axis, "__index__") or not -len(scores) <= class_axis < len(scores):
        raise InputError(f"class_axis is {class_axis!r}, but {shapes}. Pass the axis along which the classes run.")

    def fits(axis: int) -> bool:
        return squeezed(scores[:axis] + scores[axis + 1 :]) == squeezed(truth)

    if not fits(axis := int(class_axis) % len(scores)):
        others = " or ".join(f"class_axis={other}" for other in range(len(scores)) if fits(other))
        fix = "The scores need the shape of y_true, and one more axis for the classes."
        if others:
            fix = f"Pass {others}."
        raise InputError(f"{shapes}, which do not match with class_axis={class_axis}. {fix}")
    if scores[axis] < 2:
        raise InputError(f"{shapes}: an arg max needs two classes or more. One score a row needs threshold=.")
    return axis


def check_one_score_a_row(scores: Shape, truth: Shape) -> None:
    if squeezed(scores) != squeezed(truth):
        raise InputError(
            f"scores has shape {scores} and y_true has shape {truth}, but threshold= takes one score a row. "
            "Pass the positive class's scores alone, or leave threshold out to take the arg max."
        )
