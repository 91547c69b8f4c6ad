"""The compiled kernels. Numba is imported only when this backend is first asked for."""

from typing import Any

from crosstally_kernels.plan import Plan, Rows, Scores

from .._core.types import Array
from .protocol import Backend, BackendStatus


class NumbaBackend(Backend):
    name = "numba"
    _kernels: Any

    @classmethod
    def status(cls) -> BackendStatus:
        try:
            import numba

            from crosstally_kernels import cpu
        except ImportError as error:
            return BackendStatus(False, f"Numba cannot be imported ({error}). Install it with: pip install numba")
        if numba.config.DISABLE_JIT:
            return BackendStatus(False, "NUMBA_DISABLE_JIT is set. Unset it.")
        cls._kernels = cpu
        return BackendStatus(True, f"Numba {numba.__version__}")

    def count(self, rows: Rows, weights: Array | None, sheet: Array, margins: bool, plan: Plan) -> int:
        return self._kernels.count_labels(rows, weights, sheet, margins, plan)  # type: ignore[no-any-return]

    def arg_max(self, scores: Scores, truth: Array | None, ranked: bool) -> tuple[Array, Array | None]:
        return self._kernels.arg_max(scores, truth, ranked)  # type: ignore[no-any-return]
