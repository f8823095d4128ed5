"""Showing that a long command is at work: a bar on a terminal, and a line now and then in a log."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def progress_shown(description: str | None = None) -> Iterator["Progress"]:
    """Give a display for tasks. A `description` starts it with one whose size is unknown."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console, done = Console(stderr=True, soft_wrap=True), threading.Event()
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    # A report that is sent to a file must go there, and not to the display.
    progress = Progress(*columns, console=console, transient=True, redirect_stdout=Console().is_terminal)
    if description:
        progress.add_task(description, total=None)

    def write_lines() -> None:
        while not console.is_terminal and not done.wait(_SECONDS_BETWEEN_LINES):
            for task in progress.tasks:
                share = f"{task.percentage:.0f}%, " if task.total else ""
                print(f"{task.description}: {share}{task.elapsed:.0f} s", file=sys.stderr, flush=True)

    # Leaving the pool joins its thread, which matters because the server forks afterwards.
    with ThreadPoolExecutor(1) as pool, progress if console.is_terminal else nullcontext():
        pool.submit(write_lines)
        try:
            yield progress
        finally:
            done.set()


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that moves the bar, given how much is done and how much there is."""
    with progress_shown(title) as progress:
        yield lambda done, total: progress.update(progress.task_ids[0], completed=done, total=total)
