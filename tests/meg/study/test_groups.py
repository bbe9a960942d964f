import csv

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from steadfield.meg.group.matching import matched
from steadfield.meg.group.participant import Participant
from steadfield.meg.group.study import Group
from steadfield.meg.report import group_page

TIMES = np.arange(40) / 200
CENTRES = np.array([[-0.04, -0.025, 0.055], [-0.052, -0.02, 0.018], [0.052, -0.02, 0.02]])


@given(st.integers(0, 1000))
def test_sources_are_matched_whatever_their_order_and_strays_are_not(seed):
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(3) for _ in range(8)]
    positions = [CENTRES[order] + rng.uniform(-0.006, 0.006, (3, 3)) for order in orders]
    positions[0] = np.vstack([positions[0], [0, 0.06, 0]])
    centres, members = matched([*positions, np.empty((0, 3))], list("abcdefghi"))
    assert len(centres) == 3
    assert np.all(members[-1] == -1)
    assert all(
        len({order[s] for order, s in zip(orders, column, strict=False)}) == 1
        for column in members.T
    )


def participant(number, rng, person=None):
    """Signs are arbitrary, and the second condition is larger at the third source."""
    waves = 2e-8 * np.exp(-0.5 * ((TIMES - np.c_[[0.05, 0.09, 0.12]]) / 0.02) ** 2)
    signs, count = rng.choice([-1, 1], (3, 1)), 2 if number == 0 else 3
    courses = {
        name: (signs * waves * np.c_[[1, 1, gain]] + 2e-9 * rng.standard_normal(waves.shape))[
            :count
        ]
        for name, gain in (("a", 1), ("<b>$\\x$", 1.5))
    }
    places = (CENTRES + rng.normal(0, 0.003, (3, 3)))[:count]
    name = f"s{number}"
    return Participant(
        name, person or name, name, places, [""] * count, np.full(count, np.nan), TIMES, courses, []
    )


def test_a_group_shows_the_planted_difference_and_who_lacks_a_source():
    rng = np.random.default_rng(0)
    group = Group.of("", [participant(number, rng) for number in range(10)])
    [row] = [row for row in group.contrast_rows() if row["p"] <= 0.05]
    assert group.sources[row["source"] - 1].centre[0] > 0
    assert row["start_ms"] < 120 < row["stop_ms"]
    assert row["difference_nAm"] > 0
    assert group.unlike_the_rest() == {"s0": ["lacks source 3"]}
    assert "<b>$" not in group_page([group], [], {"versions": {}})


def test_one_persons_runs_count_once():
    rng = np.random.default_rng(0)
    group = Group.of("", [participant(number, rng, f"p{number % 3}") for number in range(1, 13)])
    assert [len(source.people) for source in group.sources] == [3, 3, 3]
    assert not group.contrasts


def test_a_simulated_cohort_goes_from_bids_to_a_group_report(run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MNE_USE_NUMBA", "true")
    monkeypatch.setattr("steadfield.meg.io.saving.result_page", lambda *_: "")
    assert run_cli("demo", "--cohort", 2, "--out", tmp_path / "study").status == 0
    options = ("--condition", "ignored", "--condition", "attended", "--tmin", 0, "--tmax", 0.25)
    done = run_cli(
        "localize", tmp_path / "study", *options, "--spacing-mm", 14, "--out", tmp_path / "out"
    )
    assert done.status == 0, done.err

    def rows(name):
        with (tmp_path / "out" / name).open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    found = sorted(
        [float(row[f"mni_{axis}_mm"]) for axis in "xyz"] for row in rows("group_sources.csv")
    )
    assert np.linalg.norm(np.subtract(found, [[-40, -26, 54], [52, -20, 20]]), axis=1).max() < 12
    [differs] = {
        row["source"] for row in rows("sub-01_task-touch/contrasts.csv") if float(row["p"]) <= 0.05
    }
    assert float(rows("sub-01_task-touch/sources.csv")[int(differs) - 1]["mni_x_mm"]) > 0
    assert 'href="2-attended/report.html"' in (
        tmp_path / "out/sub-01_task-touch/report.html"
    ).read_text("utf-8")
