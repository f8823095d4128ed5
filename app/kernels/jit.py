"""How kernels are compiled: serial and free of the GIL, so that callers can run them side by side."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

# No kernel is called through a C pointer, and each wrapper for that would be compiled as a second copy.
_USUAL_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_APP = Path(__file__).resolve().parents[1]
# A kernel may take callees and constants from its own package and from these, but from no other.
_SHARED_PACKAGES = ("kernels", "search")


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Return `numba.njit` as a decorator that caches on disk wherever a cache folder can be written.

    A kernel of a few microseconds passes `nogil=False`: handing the GIL over would cost more than it frees.
    One that mostly calls other kernels passes `inline="always"`, or they are all compiled again for it.
    """

    def compile_lazily(function: Function) -> Function:
        dispatcher = numba.njit(**_USUAL_OPTIONS | options)(function)
        with suppress(RuntimeError):  # a read-only file system
            dispatcher._cache = _DiskCache(function)
        return cast(Function, dispatcher)

    return compile_lazily


class _DiskCache(FunctionCache):  # type: ignore[misc]
    """A cache that is keyed on every source that a kernel may draw on.

    Numba's own looks only at the kernel's file, although the machine code holds callees and constants from
    other files too. pip leaves the cache behind, so after an upgrade that would run old code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        digest = _sources_digest(function.__module__.split(".")[1])
        # With the digest in their names, a process never reads a file that other sources left there.
        self._cache_file = IndexDataCacheFile(self.cache_path, f"{self._impl.filename_base}-{digest}", digest)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A power cut can leave an empty file, and unpickling one may raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # On a full disk the kernel works all the same.
            super().save_overload(signature, compiled)


@cache
def _sources_digest(package: str) -> str:
    files = sorted(file for name in {package, *_SHARED_PACKAGES} for file in (_APP / name).rglob("*.py"))
    return hashlib.sha256(b"\0".join(map(Path.read_bytes, files))).hexdigest()[:16]
