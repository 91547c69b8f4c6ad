"""What a backend implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from crosstally_kernels.plan import Plan, Rows

from .._core.types import Array
from .._inputs.encoder import Encoder


class BackendStatus(NamedTuple):
    """Whether a backend can run here. `reason` gives its version, or what is missing."""

    usable: bool
    reason: str


class Backend(Encoder, ABC):
    """Counts codes on the host. It inherits NumPy's encoders. Each thread makes its own."""

    name: ClassVar[str]

    @classmethod
    @abstractmethod
    def status(cls) -> BackendStatus:
        """Load what this backend needs, and say whether that worked."""

    @abstractmethod
    def count(self, rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
        """Count onto a sheet as `crosstally_kernels.plan` lays down, and return how many rows came before a halt."""

    def bind(self, rows: Rows, sheet: Array, margins: bool, plan: Plan) -> Callable[[Array, Array], bool] | None:
        """A quicker way, if there is one, to count more truths and predictions of the same types as in `rows`.

        The call counts all of them or, if it would halt, none; and says which.
        """
        return None
