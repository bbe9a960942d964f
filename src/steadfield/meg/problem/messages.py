"""What the user is told, in two ranks."""

from collections.abc import Iterable


class Doubt(str):
    """A note that puts the result in doubt. Plain strings are routine, and come after."""


def doubts_first(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(dict.fromkeys(notes), key=lambda note: not isinstance(note, Doubt)))


def listed(names: list[str], most: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
