"""How kernels are compiled: serial and free of the GIL, so that callers can run them side by side."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk wherever a cache folder can be written.

    A kernel of a few microseconds passes `nogil=False`: handing the GIL over would cost more than it frees.
    """

    def compile_lazily(function: Function) -> Function:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, numba.njit(cache=True, **settings)(function))
        except RuntimeError:  # a read-only file system
            return cast(Function, numba.njit(**settings)(function))

    return compile_lazily
