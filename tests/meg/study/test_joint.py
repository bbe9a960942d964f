from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from steadfield import InputError
from steadfield.meg import Auto, ForwardError, Problem, localize, localize_jointly
from steadfield.meg.head import conductors
from steadfield.meg.head.pose import moved
from steadfield.meg.methods.auto.joint_search import JointSearch, combined
from steadfield.meg.methods.auto.model import Model


@pytest.fixture(scope="module")
def other_run(lab):
    info = moved(
        lab.info, lab.info["dev_head_t"]["trans"], np.array([0.006, 0.006, 0.0124, 0, 0, 0])
    )
    return replace(lab, info=info, forward=conductors.volume_forward(info, lab.bem, spacing_mm=12))


def misses(result, sources):
    return np.array([np.linalg.norm(result.positions - s.position, axis=1).min() for s in sources])


def scaled(sources, *factors):
    return [
        replace(s, moment=factor * s.moment) for s, factor in zip(sources, factors, strict=True)
    ]


def test_two_runs_fitted_jointly_beat_each_alone(lab, other_run, sources, trials_of):
    alone, joint, forwards = [], [], [lab.forward, other_run.forward]
    for seed in range(0, 8, 2):
        runs = [
            trials_of(sources[::2], seed + n, simulator=each, error=ForwardError())
            for n, each in enumerate((lab, other_run))
        ]
        alone += [
            misses(localize(*pair, tmin=0), sources[::2])
            for pair in zip(runs, forwards, strict=True)
        ]
        joint.append(misses(localize_jointly(runs, forwards, tmin=0)[1], sources[::2]))
    assert np.mean(joint) < 0.8 * np.mean(alone)


def test_conditions_share_positions_order_and_signs_but_not_amplitudes(lab, sources, trials_of):
    conditions = [
        trials_of(scaled(sources, *each), seed) for seed, each in enumerate([(1, 1, 0), (-1, 2, 1)])
    ]
    first, second = localize_jointly(conditions, lab.forward, tmin=0)
    assert_array_equal(first.positions, second.positions)
    assert_array_equal(first.directions, second.directions)
    assert len(first.positions) == 3
    assert misses(first, sources).max() < 0.003
    order = [
        np.linalg.norm(first.positions - source.position, axis=1).argmin() for source in sources
    ]
    peaks = [result.time_courses[order, [18, 24, 28]] for result in (first, second)]
    assert_allclose(peaks[0] / peaks[1], [-1, 0.5, 0], atol=0.08)
    swapped = localize_jointly(conditions[::-1], lab.forward, tmin=0)[0]
    assert_allclose(swapped.positions, first.positions, atol=5e-4)


def test_a_source_too_weak_for_any_run_is_found_in_all_together(lab, sources, trials_of):
    runs = [trials_of(scaled(sources[:1], 0.035), seed) for seed in range(6)]
    assert sum(len(localize(run, lab.forward, tmin=0).positions) for run in runs) == 0
    assert misses(localize_jointly(runs, lab.forward, tmin=0)[0], sources[:1]) < 0.02


def test_noise_gives_no_source_unless_one_is_asked_for(lab, trials_of):
    runs = [trials_of([], seed, 10) for seed in range(3)]
    assert [r.outcome for r in localize_jointly(runs, lab.forward, tmin=0)] == ["no response"] * 3
    assert (
        len(localize_jointly(runs, lab.forward, tmin=0, method=Auto(n_sources=2))[0].positions) == 2
    )


def test_a_run_shares_its_pose_and_the_joint_gradient_is_the_costs(
    lab, other_run, sources, trials_of
):
    labs = (lab, lab, other_run)
    problems = [
        Problem.from_mne(trials_of(sources[:1], n, 10, each), each.forward, tmin=0)
        for n, each in enumerate(labs)
    ]
    (search := JointSearch([Model(problem, True) for problem in problems], 3)).run()
    fit = search.fit
    assert (fit.counts["pose"], fit.counts["positions"]) == (2, 1)
    fit = fit.at(fit.stepped(0.02 * np.random.default_rng(0).standard_normal(len(fit.descent))))
    step = 1e-6 * np.random.default_rng(1).standard_normal(len(fit.descent))
    change = fit.cost_at(fit.stepped(step)) - fit.cost_at(fit.stepped(-step))
    assert_allclose(change, -4 * step @ fit.descent, rtol=0.02)


def test_combined_surprises_follow_fishers_rule():
    from scipy.stats import combine_pvalues

    surprises = np.array([3.0, 4.0, 2.5])
    assert_allclose(combined(surprises), -np.log(combine_pvalues(np.exp(-surprises)).pvalue))


def test_inputs_that_do_not_pair_up_are_refused(lab, trials_of):
    runs = [trials_of([], 0, 4)] * 3
    with pytest.raises(InputError, match="`forwards` has 2 items for 3"):
        localize_jointly(runs, [lab.forward] * 2)
    with pytest.raises(InputError, match="must be a list"):
        localize_jointly(runs[0], lab.forward)
