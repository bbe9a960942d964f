"""Progress of long steps: a log line always, and a bar where someone is watching."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import track as rich_track

T = TypeVar("T")

logger = logging.getLogger("steadfield")
console = Console(stderr=True, highlight=False, markup=False, emoji=False)


def _watched() -> bool:
    on_screen = console.is_terminal or console.is_jupyter
    return on_screen and threading.current_thread() is threading.main_thread()


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yield ``items`` under a progress bar."""
    logger.info(description)
    if not _watched():
        return items
    return rich_track(items, description, total, console=console, transient=True)


@contextmanager
def step(description: str) -> Iterator[None]:
    """Show a spinner during a step of unknown length."""
    logger.info(description)
    if not _watched():
        yield
        return
    with console.status(""):
        yield
