"""What reaches the terminal: results, log lines, and a bar where someone is watching."""

import logging
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import track as rich_track

T = TypeVar("T")

logger = logging.getLogger("steadfield")
console = Console(stderr=True, highlight=False, markup=False, emoji=False)
_quiet = ContextVar("quiet", default=False)


def show(text: str) -> None:
    """Print users' text without control codes, escaping letters that the console lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)
    print(text.encode(encoding, "backslashreplace").decode(encoding))


@contextmanager
def quiet() -> Iterator[None]:
    """Report no progress inside the block, for work that is one step of something larger."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def _announce(description: str) -> bool:
    """Log the step, and say whether to draw it."""
    if _quiet.get():
        return False
    logger.info(description)
    return _watched()


def _watched() -> bool:
    on_screen = console.is_terminal or console.is_jupyter
    return on_screen and threading.current_thread() is threading.main_thread()


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yield ``items`` under a progress bar."""
    if not _announce(description):
        return items
    return rich_track(items, description, total, console=console, transient=True)


@contextmanager
def step(description: str) -> Iterator[None]:
    """Show a spinner during a step of unknown length."""
    if not _announce(description):
        yield
        return
    with console.status(""):
        yield
