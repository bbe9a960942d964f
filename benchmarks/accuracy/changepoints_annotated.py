"""Agreement with the annotators of the Turing Change Point Dataset. Run with ``python -m``.

The scores are those of van den Burg and Williams (2020). Give a folder to save a plot of each.
"""

import json
import sys
from pathlib import Path

import numpy as np

from steadfield import find_changepoints

from ..harness import DATA
from ..tables import table_header, table_line
from .changepoints import kernel_cpd, matched


def f1(found, annotators):
    """With a margin of 5, and the first sample counted as a change."""
    found, marks = {0, *found}, [{0, *points} for points in annotators]
    precision = matched(found, set().union(*marks), 5) / len(found)
    recall = np.mean([matched(found, points, 5) / len(points) for points in marks])
    return 2 * precision * recall / (precision + recall)


def covering(found, annotators, n):
    """The mean, over samples and annotators, of the best Jaccard index of the marked segment."""
    ours, scores = np.unique([0, *found, n]), []
    for points in annotators:
        theirs = np.unique([0, *points, n])
        shared = np.minimum.outer(theirs[1:], ours[1:]) - np.maximum.outer(theirs[:-1], ours[:-1])
        shared = shared.clip(0)
        union = np.add.outer(np.diff(theirs), np.diff(ours)) - shared
        scores.append(np.diff(theirs) @ (shared / union).max(axis=1) / n)
    return np.mean(scores)


def series():
    folder = DATA / "changepoints"
    for name, marks in json.loads((folder / "annotations.json").read_text()).items():
        channels = json.loads((folder / f"{name}.json").read_text())["series"]
        yield name, np.array([each["raw"] for each in channels], dtype=float).T, [*marks.values()]


def scores(y, marks):
    """Covering and F1 of ours, the peer by default, the peer at its best, and of no change."""

    def score(found):
        return covering(found, marks, len(y)), f1(found, marks)

    rows = np.flatnonzero(~np.isnan(y).any(axis=1))
    z = (y[rows] - y[rows].mean(axis=0)) / y[rows].std(axis=0)
    penalties = [3 * np.log(len(y)), *np.geomspace(0.3, 300, 60)]
    peer = [score(rows[kernel_cpd(z, penalty)].tolist()) for penalty in penalties]
    ours = score(find_changepoints(y).indices.tolist())
    return np.array([ours, peer[0], np.max(peer, axis=0), score([])])


def cells(pairs, digits=2):
    return [f"{cover:.{digits}f} / {f:.{digits}f}" for cover, f in pairs]


def altered(y, marks):
    """Versions of a series, with its marks carried along."""
    n, quarter = len(y), len(y) // 4
    for name, z, move in [
        ("reversed", y[::-1], lambda t: n - t),
        ("first three quarters", y[:-quarter], lambda t: t),
        ("last three quarters", y[quarter:], lambda t: t - quarter),
        ("every other sample", y[::2], lambda t: (t + 1) // 2),
        ("logarithm", np.log(y), lambda t: t),
    ]:
        yield name, z, [[move(t) for t in each if 0 < move(t) < len(z)] for each in marks]


def main(plots=None):
    columns = "ours", "ruptures", "ruptures, best", "no change"
    print(table_header("changepoints-annotated", "series", "samples", "changes", "model", *columns))
    complete, versions = [], {}
    for name, y, marks in series():
        found, table = find_changepoints(y), scores(y, marks)
        model = found.model.shape + ", season" * bool(found.model.period)
        model += ", wanders" * (found.model.judged_against == "variance")
        note = " (gaps)" * int(np.isnan(y).any()) + " (two channels)" * (y.shape[1] > 1)
        print(table_line(name + note, len(y), len(found.indices), model, *cells(table)))
        if not note:
            complete.append(table)
            for version, z, moved in altered(y, marks):
                versions.setdefault(version, []).append(scores(z, moved))
        if plots:
            found.plot().savefig(Path(plots) / f"{name}.png")
    mean = cells(np.mean(complete, axis=0), 3)
    print(table_line(f"**mean of the {len(complete)} others**", "", "", "", *mean))
    print(table_header("changepoints-altered", "version", *columns))
    for version, tables in versions.items():
        print(table_line(version, *cells(np.mean(tables, axis=0))))


if __name__ == "__main__":
    main(*sys.argv[1:])
