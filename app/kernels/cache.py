"""The disk cache of compiled kernels.

Numba's own looks only at a kernel's file, although the machine code holds callees and constants from other
files too. pip leaves the cache behind, so after an upgrade that would run old code.
"""

import ast
import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_ROOT = Path(__file__).resolve().parents[2]


class KernelCache(FunctionCache):  # type: ignore[misc]
    """A cache keyed on the kernel's file and on every project file that it imports, directly or not."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        digest = _sources_digest(Path(function.__code__.co_filename).resolve())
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
def _sources_digest(source: Path) -> str:
    reached, waiting = {source}, [source]
    while waiting:
        found = _imported_files(waiting.pop()) - reached
        reached |= found
        waiting += found
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sorted(reached))).hexdigest()[:16]


@cache
def _imported_files(source: Path) -> frozenset[Path]:
    places = [_ROOT.joinpath(*name.split(".")) for name in _imported_names(source) if name.startswith("app.")]
    files = [file for place in places for file in (place.with_suffix(".py"), place / "__init__.py")]
    return frozenset(filter(Path.is_file, files))


def _imported_names(source: Path) -> Iterator[str]:
    """Yield each dotted name that may be a module. Only the top level counts, since kernels read globals."""
    for statement in ast.parse(source.read_bytes()).body:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield str(statement.module)
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names)
