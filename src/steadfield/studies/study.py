"""What a study is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

Row = tuple[str, float, dict[str, float]]  # a method, a level, and what was measured


class Published(NamedTuple):
    """A figure from a paper. ``repetitions`` is None for a formula, which has no scatter."""

    mean: float
    sd: float | None = None
    repetitions: int | None = None
    tables: str = ""


@dataclass(frozen=True)
class Study:
    """A repeated experiment.

    Attributes
    ----------
    source : str
        The part of a paper that it follows.
    about : str
        The method, with every choice that the paper leaves open.
    trial : callable
        ``trial(case, seed)`` yields the rows of one repetition. It depends on nothing else.
    cases : tuple of str
        The parts that can be run alone. In one repetition they all get the same seed.
    level : str
        What the level of a row stands for.
    published : mapping
        By method, level and measure.
    reasons : mapping
        Why a method may differ from the paper, by a pattern for its name; the first match holds.
    comparable : bool
        Whether the setting is close enough to the paper's to test for agreement.
    """

    name: str
    source: str
    about: str
    trial: Callable[[str, int], Iterable[Row]]
    cases: tuple[str, ...]
    repetitions: int
    level: str
    published: Mapping[tuple[str, float, str], Published] = field(default_factory=dict)
    reasons: Mapping[str, str] = field(default_factory=dict)
    comparable: bool = True
