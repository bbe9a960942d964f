"""Choosing a condition by the name that a user types."""

from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

from ..problem.messages import listed
from ..result.privacy import RevealingError


def numbered(names: Sequence[str]) -> list[str]:
    """Tell equal names apart as ``name #1``, ``name #2``."""
    counts = Counter(names)
    return [
        name if counts[name] == 1 else f"{name} #{names[: index + 1].count(name)}"
        for index, name in enumerate(names)
    ]


def choose(wanted: str | None, names: Sequence[str], *, pool: bool = False) -> list[str]:
    """Return the name that ``wanted`` spells, in any letter case.

    With ``pool``, a tag selects every name that has it, as ``left`` does ``auditory/left``.
    """
    if wanted in names or (wanted is None and len(names) == 1):
        return [wanted or names[0]]
    if wanted is None:
        fault = "There are several conditions and none was named"
    else:
        alike = [name for name in names if _tags(name) == _tags(wanted)]
        tagged = [name for name in names if pool and set(_tags(wanted)) <= set(_tags(name))]
        if len(alike) <= 1 and (alike or tagged):
            return alike or tagged
        fault = "That condition could be several" if alike else "There is no such condition"
    available = listed([repr(name) for name in names], most=40)
    raise RevealingError(f"{fault}; give `condition` as one of {available}.", f"{fault}.")


def lookalikes(chosen: Sequence[str], names: Sequence[str]) -> list[str]:
    """The other names that may be slips for a chosen one, or may be meant, as ``a`` and ``A``."""
    spellings = [_tags(name.rstrip(".")) for name in chosen]
    return [name for name in names if name not in chosen and _tags(name.rstrip(".")) in spellings]


def _tags(name: str) -> list[str]:
    return [" ".join(tag.casefold().split()) for tag in normalize("NFKC", name).split("/")]
