"""Kernels that numba compiles on first use."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(kernel: Callable[..., Any]) -> Any:
    """Kept for later processes, where the install or the home folder can be written to."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(kernel, cache=True, **options)
    except RuntimeError:
        return numba.njit(kernel, **options)
