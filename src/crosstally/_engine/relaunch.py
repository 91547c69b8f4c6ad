"""Count a batch of GPU arrays with the launch of an earlier one that was laid out alike, and so spare the host."""

from typing import Any

from crosstally_kernels.cuda.arguments import GROUP_BYTES

from .._backends.device_protocol import DeviceBackend, Repeat
from .._inputs.device import DeviceArray
from .._inputs.shards import is_sharded

#: Sequences of many lengths give many layouts, of which only the latest are remembered.
_MOST_LAYOUTS = 256
_ARGUMENTS = ("y_true", "y_pred", "scores", "where", "sample_weight")


class Relauncher:
    """`columns` are the arguments that `_ARGUMENTS` names, and `options` whatever else a launch depends on."""

    def __init__(self, backend: DeviceBackend) -> None:
        self._backend, self._repeats = backend, dict[object, Repeat]()

    def try_add(self, columns: tuple[Any, ...], options: tuple[Any, ...]) -> bool:
        arrays, layout = self._layout(columns, options)
        if (repeat := self._repeats.get(layout)) is not None:
            repeat(arrays)
        return repeat is not None

    def remember(self, columns: tuple[Any, ...], options: tuple[Any, ...], repeat: Repeat) -> None:
        if len(self._repeats) >= _MOST_LAYOUTS:
            self._repeats.clear()
        if (layout := self._layout(columns, options)[1]) is not None:
            self._repeats[layout] = repeat

    def _layout(self, columns: tuple[Any, ...], options: tuple[Any, ...]) -> tuple[list[DeviceArray], object]:
        """The arrays, and all that matters of them but their addresses. That is None unless all are on a GPU."""
        arrays: list[DeviceArray] = []
        layout = [option if type(option) in (int, float, str) or option is None else repr(option) for option in options]
        for data, name in zip(columns, _ARGUMENTS, strict=True):
            if data is None:
                layout.append(None)
            elif is_sharded(data) or (array := self._backend.describe(data, name)) is None:
                return [], None
            else:
                arrays.append(array)
                layout += (array[2:7], array.pointer % GROUP_BYTES)
        return arrays, tuple(layout)
