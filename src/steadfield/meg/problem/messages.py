"""What the user is told, in two ranks."""

from collections.abc import Iterable

from ... import _checks


class Doubt(str):
    """A note that puts the result in doubt. Plain strings are routine, and come after."""


def doubts_first(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(dict.fromkeys(notes), key=lambda note: not isinstance(note, Doubt)))


def listed(names: list[str], most: int = 12) -> str:
    """Channel names are short, so more are shown than elsewhere."""
    return _checks.listed(names, most)
