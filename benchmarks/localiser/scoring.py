"""How an answer is scored, and how the scores of many cases are summed up."""

from dataclasses import dataclass

import numpy as np

from steadfield.meg.result.result import CHI2_95

FOUND_MM = 15.0
NOTHING_FOUND_MM = 100.0


@dataclass(frozen=True)
class Score:
    count: int
    errors: np.ndarray  # mm from each true source to the nearest found
    strays: np.ndarray  # mm from each found source to the nearest true
    covered: tuple = ()  # for each true source that was found: is it inside the 95% region?
    region_mm: tuple = ()
    probabilities: tuple = ()
    explained: float = np.nan
    nam: float = np.nan  # the largest moment
    outcome: str = ""


def score_positions(positions, truth, **details):
    gaps = 1000 * np.linalg.norm(truth[:, None] - positions, axis=2)
    errors, strays = (gaps.min(axis=axis, initial=np.inf) for axis in (1, 0))
    return Score(len(positions), errors, strays, **details)


def score_result(result, truth):
    """A source counts towards coverage if it and a true one are each other's nearest."""
    covered = []
    gaps = np.linalg.norm(truth[:, None] - result.positions, axis=2)
    for row, found in enumerate(gaps.argmin(axis=1) if gaps.size else ()):
        if gaps[:, found].argmin() == row and np.isfinite(result.position_cov).all():
            miss = result.positions[found] - truth[row]
            covered.append(miss @ np.linalg.solve(result.position_cov[found], miss) < CHI2_95)
    return score_positions(
        result.positions,
        truth,
        covered=tuple(covered),
        region_mm=tuple(1000 * result.region_axes[:, 0]),
        probabilities=tuple(result.probabilities),
        explained=result.peak_goodness_of_fit,
        nam=1e9 * result.peak_amplitudes.max(initial=0),
        outcome=result.outcome,
    )


def pooled(scores, name):
    return np.concatenate([getattr(score, name) for score in scores])


def known(scores):
    """Share found / false sources a case / median error, a miss counting as infinite."""
    errors, strays = pooled(scores, "errors"), pooled(scores, "strays")
    median = np.median(errors)
    return (
        f"{np.mean(errors < FOUND_MM):.2f} / {np.sum(strays >= FOUND_MM) / len(scores):.2f} / "
        + (f"{median:.1f}" if np.isfinite(median) else "missed")
    )


def strongest(scores):
    """Mean (worst) distance of the strongest source from the truth or the reference."""
    errors = [score.strays[0] if score.count else NOTHING_FOUND_MM for score in scores]
    return f"{np.mean(errors):.1f} ({np.max(errors):.1f})"


def both_sides(scores):
    """Cases with a source within 25 mm of each reference, and sources elsewhere a case."""
    found = sum(score.errors.max() < 25 for score in scores)
    return f"{found} of {len(scores)} / {np.sum(pooled(scores, 'strays') >= 25) / len(scores):.1f}"


def response(scores):
    """Cases with a source, and the median (least) share of the peak that is explained."""
    found = f"{sum(score.count > 0 for score in scores)} of {len(scores)}"
    explained = [score.explained for score in scores]
    if np.isnan(explained).any():
        return found
    return f"{found} / {np.median(explained):.0%} ({np.min(explained):.0%})"


def nothing(scores):
    return f"{np.mean([score.count == 0 for score in scores]):.0%}"


def coverage(scores):
    covered = pooled(scores, "covered")
    if not len(covered):
        return ""
    return f"{covered.mean():.0%} of {len(covered)} / {np.median(pooled(scores, 'region_mm')):.0f}"


def region_size(scores):
    return f"{np.mean(pooled(scores, 'region_mm')):.1f} mm"


def largest_moment(scores):
    return f"{max(score.nam for score in scores):.0f} nAm"


def count(scores):
    return f"{np.mean([score.count for score in scores]):.2f} sources"
