"""The objects that a compiled graph can update, by number. This needs no torch."""

import sys
from itertools import count
from typing import Any, Protocol
from weakref import WeakValueDictionary


class Traceable(Protocol):
    def _traced_update(
        self, columns: list[Any], class_axis: int | None, threshold: float | None, positive: int | None
    ) -> None: ...


REGISTERED: WeakValueDictionary[int, Traceable] = WeakValueDictionary()
_keys = count(2)


def register(target: Traceable) -> int:
    REGISTERED[key := next(_keys)] = target
    return key


def is_tracing() -> bool:
    """Whether `torch.compile` is reading the caller. Another thread's compilation is not."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()
