"""What a group needs of one recording, from its results or from their files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._types import Floats
from ..result import Result
from ..result.privacy import condition_name
from ..result.table import source_table
from .conditions import resampled


@dataclass(frozen=True, eq=False)
class Part:
    """One condition of one run."""

    run: int
    findings: dict[str, Any]  # as record.json has them
    times: Floats
    waveforms: Floats  # (k, times), Am, not smoothed

    @classmethod
    def of(cls, result: Result) -> Self:
        findings = {
            "condition": condition_name(result.measured),
            "trials": result.measured.nave,
            "doubts": result.doubts,
            "sources": source_table(result),
        }
        return cls(1, findings, result.times, result.unsmoothed_courses)

    @property
    def sources(self) -> list[dict[str, Any]]:
        return self.findings["sources"]


@dataclass(frozen=True, eq=False)
class Participant:
    """One recording's sources, and their waveforms (k, times) in each condition."""

    id: str
    person: str
    folder: str
    positions: Floats  # MNI, metres; NaN without an anatomy
    labels: list[str]
    changes: Floats  # of power; NaN for a response
    times: Floats
    waveforms: dict[str, Floats]
    doubts: list[str]

    @classmethod
    def of(cls, name: str, person: str, folder: str, parts: Sequence[Part]) -> Self:
        """From a recording's parts; the runs of a condition are averaged."""
        rows, times, runs = parts[0].sources, parts[0].times, {}  # type: ignore[var-annotated]
        for part in parts:
            own = resampled(part.waveforms, part.times, times), part.findings["trials"]
            runs.setdefault(part.findings["condition"], []).append(own)
        waveforms = {
            condition: np.average([w for w, _ in each], axis=0, weights=[n for _, n in each])
            for condition, each in runs.items()
        }
        mni = np.array([[row[f"mni_{axis}_mm"] for axis in "xyz"] for row in rows], float)
        changes = np.array([row["power_change"] for row in rows], float)
        doubts = [*dict.fromkeys(doubt for part in parts for doubt in part.findings["doubts"])]
        labels = [row["label"] for row in rows]
        return cls(
            name,
            person,
            folder,
            mni.reshape(-1, 3) / 1000,
            labels,
            changes,
            times,
            waveforms,
            doubts,
        )
