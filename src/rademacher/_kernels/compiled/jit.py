"""Compiling kernels, with a disk cache that can only save time."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache raises if one of its files is damaged, or if the disk is full."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        # Unpickling damaged bytes can raise anything.
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function that releases the GIL, with a disk cache where one is writable."""
    compiled = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):
        compiled._cache = _ForgivingCache(function)
    return compiled
