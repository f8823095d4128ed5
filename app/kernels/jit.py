"""How kernels are compiled: serial and free of the GIL, so that callers can run them side by side."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from app.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk wherever a cache folder can be written.

    A kernel of a few microseconds passes `nogil=False`: handing the GIL over would cost more than it frees.
    """

    def compile_lazily(function: Function) -> Function:
        dispatcher = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
        with suppress(RuntimeError):  # a read-only file system
            dispatcher._cache = KernelCache(function)
        return cast(Function, dispatcher)

    return compile_lazily
