"""How kernels are compiled: serial and free of the GIL, so that callers can run them side by side."""

import gc
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.event import install_recorder

from app.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# No kernel is called through a C pointer, and each wrapper for that would be compiled as a second copy.
_USUAL_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Return `numba.njit` as a decorator that caches on disk wherever a cache folder can be written.

    A kernel of a few microseconds passes `nogil=False`: handing the GIL over would cost more than it frees.
    One that mostly calls other kernels passes `inline="always"`, or they are all compiled again for it.
    """

    def compile_lazily(function: Function) -> Function:
        dispatcher = numba.njit(**_USUAL_OPTIONS | options)(function)
        with suppress(RuntimeError):  # a read-only file system
            dispatcher._cache = KernelCache(function)
        return cast(Function, dispatcher)

    return compile_lazily


@contextmanager
def compiling() -> Iterator[Sized]:
    """Wrap a block that may compile many kernels. What it yields is empty while all came from the cache.

    The compiler makes millions of objects, so the garbage collector runs seldom meanwhile.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        with install_recorder("numba:compile") as recorder:
            yield recorder.buffer
    finally:
        gc.set_threshold(*thresholds)
