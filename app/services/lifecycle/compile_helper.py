"""A second process for the first start, since Numba compiles on one thread."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

Helper = subprocess.Popen[bytes]


@contextmanager
def compile_helper(model_dir: Path) -> Iterator[Helper]:
    """Put the profiles' kernels into the cache, until that is done or the block ends.

    This module imports no library, so that the helper can be at work while its parent loads them.
    """
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "app.services.lifecycle.warm_profiles", model_dir],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stderr=subprocess.DEVNULL,  # any error will happen again in the parent
    ) as helper:
        try:
            yield helper
        finally:
            helper.kill()
