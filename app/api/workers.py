"""Ending a worker together with the process that started it."""

import multiprocessing
import signal
import threading


def end_with_parent() -> None:
    """Shut this worker down gracefully once its parent is gone. A killed parent cannot do that itself."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def watch() -> None:
        parent.join()
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=watch, name="parent", daemon=True).start()
