"""Where and when a study's subjects agree, how conditions differ, and who is unlike the rest."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._types import Floats
from ...exceptions import InputError
from ..result import Result
from ..result.contrast import Contrast, contrast_rows, corrected, within_subjects
from .conditions import MeanWaveforms, resampled
from .matching import matched
from .participant import Part, Participant

FEWEST_TO_TEST = 6  # subjects; five cannot reach the 5% level
_COMMON = 2 / 3  # of the subjects; a source that so many have is missed by the others
_FAR = 3.0, 0.012  # times the median distance from the centre, and metres at least
_UNLIKE = 0.5  # correlation with the others' waveform


@dataclass(frozen=True, eq=False)
class GroupSource:
    """A source that several subjects have. Each array has a row for each of ``people``."""

    centre: Floats
    label: str
    people: list[str]
    positions: Floats
    changes: Floats
    courses: dict[str, Floats]  # by condition, (people, times); NaN for one who lacks it
    overall: Floats  # the mean over each person's conditions

    @property
    def distances(self) -> Floats:
        return np.linalg.norm(self.positions - self.centre, axis=1)

    def waveforms(self) -> list[MeanWaveforms]:
        complete = {name: rows[~np.isnan(rows[:, 0])] for name, rows in self.courses.items()}
        return [
            MeanWaveforms.of(name, rows[:, None]) for name, rows in complete.items() if len(rows)
        ]


@dataclass(frozen=True, eq=False)
class Group:
    """The sources that subjects share. Its tables are `source_rows` and `contrast_rows`."""

    task: str
    participants: list[Participant]
    people: list[str]  # those with MNI positions, or with no source
    times: Floats
    sources: list[GroupSource]
    numbers: dict[tuple[str, int], int]  # from a recording's id and source index, counted from 1
    contrasts: dict[tuple[int, str], tuple[Contrast, int]]  # by source and name; with its subjects

    @classmethod
    def of(cls, task: str, participants: list[Participant]) -> Self:
        placed = [each for each in participants if not np.isnan(each.positions).any()]
        people = [*dict.fromkeys(each.person for each in placed)]
        start = max(each.times[0] for each in participants)
        stop = min(each.times[-1] for each in participants)
        times = participants[0].times
        times = times[(times > start - 1e-6) & (times < stop + 1e-6)]
        if len(people) < 2 or not len(times):
            return cls(task, participants, people, times, [], {}, {})
        centres, members = matched([p.positions for p in placed], [p.person for p in placed])
        names = [*dict.fromkeys(name for each in placed for name in each.waveforms)]
        sources = []
        numbers: dict[tuple[str, int], int] = {}
        for number, (centre, column) in enumerate(zip(centres, members.T, strict=True), 1):
            pairs = [(each, int(s)) for each, s in zip(placed, column, strict=True) if s >= 0]
            numbers |= {(each.id, source): number for each, source in pairs}
            sources.append(_gathered(centre, pairs, names, times))
        return cls(task, participants, people, times, sources, numbers, _contrasts(sources, times))

    def source_rows(self) -> list[dict[str, Any]]:
        rows = []
        for number, source in enumerate(self.sources, 1):
            # Near the group's peak, or noise would place a weak subject's anywhere.
            guide = np.abs(source.overall.mean(axis=0))
            near = np.where(guide > 0.3 * guide.max(), source.overall, -np.inf)
            latencies = 1000 * self.times[near.argmax(axis=1)]
            is_power = not np.isnan(source.changes).all()
            values = {
                **{f"mni_{a}_mm": 1000 * v for a, v in zip("xyz", source.centre, strict=True)},
                "spread_mm": 1000 * np.median(source.distances),
                "peak_ms": np.nan if is_power else np.median(latencies),
                "peak_sd_ms": np.nan if is_power else latencies.std(ddof=1),
                "peak_nAm": np.nan if is_power else 1e9 * guide.max(),
                "power_change": np.median(source.changes),
            }
            counts = {"subjects": len(source.people), "of_subjects": len(self.people)}
            names = {"task": self.task, "source": number, "label": source.label}
            rows.append(names | counts | {key: float(value) for key, value in values.items()})
        return rows

    def contrast_rows(self) -> list[dict[str, Any]]:
        return [
            row | {"task": self.task, "source": index + 1, "subjects": count}
            for (index, name), (contrast, count) in self.contrasts.items()
            for row in contrast_rows(name, contrast)
        ]

    def unlike_the_rest(self) -> dict[str, list[str]]:
        """What sets each such person apart."""
        found: dict[str, list[str]] = {}
        for number, source in enumerate(self.sources, 1):
            if len(source.people) < max(_COMMON * len(self.people), 3):
                continue
            for person in (person for person in self.people if person not in source.people):
                found.setdefault(person, []).append(f"lacks source {number}")
            limit = max(_FAR[0] * np.median(source.distances), _FAR[1])
            for row, person in enumerate(source.people):
                if source.distances[row] > limit:
                    gap = (
                        f"has source {number} {1000 * source.distances[row]:.0f} mm from the centre"
                    )
                    found.setdefault(person, []).append(gap)
                own, others = source.overall[row], np.delete(source.overall, row, 0).mean(axis=0)
                alike = own @ others > _UNLIKE * np.linalg.norm(own) * np.linalg.norm(others)
                if not alike and np.isnan(source.changes[row]):
                    found.setdefault(person, []).append(f"has another waveform at source {number}")
        for each in self.participants:
            if each.person not in self.people:
                found.setdefault(each.person, []).append("has no MNI positions, and is left out")
            elif own := sum((each.id, s) not in self.numbers for s in range(len(each.positions))):
                unmatched = f"has {own} source{'s' * (own > 1)} that no one else has"
                found.setdefault(each.person, []).append(unmatched)
        return dict(sorted(found.items()))


def match_sources(results: Mapping[str, Result | Sequence[Result]]) -> Group:
    """Match subjects' sources in MNI space, and test their conditions against each other.

    Parameters
    ----------
    results : mapping from a subject's id to their results
        One ``Result``, or the list that `localize_jointly` returns. Conditions are known by the
        recordings' comments or event names.

    Returns
    -------
    Group
        `save` writes its tables and its report.

    Examples
    --------
    >>> group = meg.match_sources({"01": first, "02": second, "03": third})  # doctest: +SKIP
    >>> meg.save(group, "group")  # doctest: +SKIP
    """
    participants = []
    for name, own in results.items():
        parts = [own] if isinstance(own, Result) else list(own)
        if not all(np.array_equal(each.positions, parts[0].positions) for each in parts):
            raise InputError(f"The results of {name} have different sources; use localize_jointly.")
        participants.append(Participant.of(str(name), str(name), "", [*map(Part.of, parts)]))
    if len(participants) < 2 or len((group := Group.of("", participants)).people) < 2:
        raise InputError(
            "A group needs two subjects with MNI positions, from an anatomy or a head shape."
        )
    return group


def _gathered(
    centre: Floats, pairs: list[tuple[Participant, int]], names: list[str], times: Floats
) -> GroupSource:
    lacking = np.full(len(times), np.nan)
    courses = np.array(
        [
            [
                resampled(each.waveforms[name][source], each.times, times)
                if name in each.waveforms
                else lacking
                for name in names
            ]
            for each, source in pairs
        ]
    )
    # A dipole's sign is arbitrary. It is set by the conditions' mean, which is blind to a contrast.
    overall = np.nanmean(courses, axis=1)
    unit = overall / np.linalg.norm(overall, axis=1, keepdims=True).clip(1e-300)
    shape = np.linalg.svd(unit, full_matrices=False)[2][0]
    signs = np.where(overall @ shape * shape[np.abs(shape).argmax()] < 0, -1, 1)
    owners = np.array([each.person for each, _ in pairs])
    people = [*dict.fromkeys(owners.tolist())]

    def by_person(values: Any) -> Floats:
        masked = np.ma.masked_invalid(values)
        return np.array([np.ma.filled(masked[owners == p].mean(axis=0), np.nan) for p in people])

    labels = Counter(each.labels[source] for each, source in pairs if each.labels[source])
    courses = by_person(courses * signs[:, None, None])
    return GroupSource(
        centre,
        next(iter(labels.most_common(1)), ("",))[0],
        people,
        by_person([each.positions[source] for each, source in pairs]),
        by_person([each.changes[source] for each, source in pairs]),
        {name: courses[:, index] for index, name in enumerate(names)},
        np.nanmean(courses, axis=1),
    )


def _contrasts(
    sources: list[GroupSource], times: Floats
) -> dict[tuple[int, str], tuple[Contrast, int]]:
    """Each later condition less the first, at each source that enough subjects have."""
    differences = {}
    for index, source in enumerate(sources):
        (first, reference), *others = source.courses.items()
        for name, courses in others:
            rows = courses - reference
            if len(rows := rows[~np.isnan(rows[:, 0])]) >= FEWEST_TO_TEST:
                differences[index, f"{name} \N{MINUS SIGN} {first}"] = rows[:, None]
    return {
        key: (corrected(within_subjects(rows, times), len(differences)), len(rows))
        for key, rows in differences.items()
    }
