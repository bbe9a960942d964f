"""The choice of the model, on signals that are not levels in even Gaussian noise."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from numpy.random import default_rng

from steadfield import InputError, find_changepoints
from steadfield.studies.signal_designs import flicker_noise, rainfall, steps

N = 600
T = np.arange(N)
HALF = T >= 300


def white(seed):
    return default_rng(seed).normal(size=N)


def season(period):
    return 3 * np.sin(2 * np.pi * T / period)


UNCHANGING = {
    "exponential": lambda seed: default_rng(seed).exponential(size=N),
    "log-normal": lambda seed: default_rng(seed).lognormal(size=N),
    "rainfall": lambda seed: rainfall(seed, N),
    "rising counts": lambda seed: default_rng(seed).poisson(np.linspace(1, 20, N)),
    "trend": lambda seed: T / 100 + white(seed),
    "parabola": lambda seed: (T / 100) ** 2 + white(seed),
    "random walk": lambda seed: white(seed).cumsum(),
    "1/f": lambda seed: flicker_noise(seed, N),
    "season": lambda seed: season(12) + white(seed),
}
ONE_CHANGE = {
    "counts": (
        lambda seed: default_rng(seed).poisson(1 + 19 * HALF),
        "level",
        {"spread": "follows the level"},
    ),
    "noise": (lambda seed: (1 + 3 * HALF) * white(seed), "noise", {"spread": "changes"}),
    "skewed": (lambda seed: 2 * HALF + UNCHANGING["log-normal"](seed), "level", {"heavy_tails": 1}),
    "season": (lambda seed: 2 * HALF + season(12) + white(seed), "level", {"period": 12}),
    "odd season": (
        lambda seed: 2 * HALF + season(7.3) + white(seed),
        "level",
        {"period": pytest.approx(7.3, abs=0.01)},
    ),
    "two seasons": (
        lambda seed: 2 * HALF + season(7) + season(30) / 2 + white(seed),
        "level",
        {"periods": (7, 30)},
    ),
    "weekends": (lambda seed: 2 * HALF + 9 * (T % 7 < 2) + white(seed), "level", {"period": 7}),
    "bend": (lambda seed: abs(T - 300) / 5 + white(seed), "slope", {"shape": "trend"}),
    "step on a trend": (lambda seed: T - 5 * HALF + white(seed), "level", {"shape": "trend"}),
    "step and bend": (lambda seed: HALF * T / 20 + white(seed), "level and slope", {}),
    "jump in a walk": (lambda seed: 60 * HALF + white(seed).cumsum(), "level", {}),
}


@pytest.mark.parametrize("name", UNCHANGING)
def test_no_false_change(name):
    assert (
        sum(len(find_changepoints(UNCHANGING[name](seed)).indices) > 0 for seed in range(40)) <= 4
    )


@pytest.mark.parametrize("name", ONE_CHANGE)
def test_the_change_its_kind_its_interval_and_the_model(name):
    make, kind, traits = ONE_CHANGE[name]
    right = [
        found.kinds == [kind]
        and found.intervals[0, 0] <= 300 <= found.intervals[0, 1] < found.intervals[0, 0] + 30
        and all(getattr(found.model, trait) == value for trait, value in traits.items())
        for found in (find_changepoints(make(seed)) for seed in range(30))
    ]
    assert sum(right) >= 24


def test_intervals_cover_and_are_no_wider_than_needed():
    found = [find_changepoints(HALF + white(seed), model="level") for seed in range(200)]
    first, last = np.array([each.intervals[0] for each in found if len(each.indices) == 1]).T
    assert np.mean((first <= 300) & (last >= 300)) >= 0.93
    assert np.median(last - first) < 20


def test_regular_blocks_and_stairs_are_changes_not_a_season():
    for levels in (T // 20 % 2, T // 20):
        assert find_changepoints(9 * levels + white(1)).indices.tolist() == [*range(20, N, 20)]
    assert not len(find_changepoints(9 * (T // 20 % 2) + white(0), period=40).indices)


def test_a_currency_that_halves():
    returns = 0.02 * default_rng(0).standard_t(4, (30, 250))
    returns[:, 110:120] -= np.log(2) / 10
    found = [find_changepoints(rate).indices for rate in np.exp(returns.cumsum(axis=1))]
    assert sum(len(at) <= 2 and (abs(at - 115) <= 8).any() for at in found) >= 25


def test_lines_season_and_spread_are_returned():
    truth = np.where(HALF, 40 - T / 20, T / 10)
    found = find_changepoints(truth + season(12) + white(0) * (1 + 2 * HALF) / 4)
    np.testing.assert_allclose(found.slopes, [0.1, -0.05], atol=0.002)
    np.testing.assert_allclose(found.spreads, [0.25, 0.75], rtol=0.12)
    np.testing.assert_allclose(found.trend, truth, atol=0.2)
    np.testing.assert_allclose(found.season, season(12), atol=0.25)
    np.testing.assert_allclose(found.fitted[0], found.signal[:300].mean())


def test_a_fixed_model_is_kept():
    y = T / 100 + season(12) + (1 + 5 * HALF) * white(0) / 4
    for model in ("level", "trend", "level+noise", "trend+noise"):
        chosen = find_changepoints(y, model=model).model
        assert (chosen.shape, chosen.period) == (model[:5], None)
    assert find_changepoints(y, model="trend+noise", period=12).kinds == ["noise"]
    assert "noise" not in find_changepoints(y, model="trend", period=12).kinds
    assert find_changepoints(y, period=0).model.period is None


def test_gaps_keep_their_length():
    y = T / 5 + season(12) + white(0)
    y[100:190] = y[default_rng(1).random(N) < 0.2] = np.nan
    assert not len(find_changepoints(y).indices)
    y = 5 * HALF + white(0)
    y[290:320] = np.nan
    for gapped in (y, np.ma.masked_invalid(y), pd.Series(y, dtype="Float64")):
        found = find_changepoints(gapped)
        assert (found.indices.tolist(), found.intervals.tolist()) == ([320], [[290, 320]])


def test_a_gap_in_one_channel_is_bridged_by_another():
    y = np.column_stack([8 * HALF + white(0), 8 * HALF + white(1)])
    y[250:350, 0] = np.nan
    assert find_changepoints(y).indices.tolist() == [300]


@pytest.mark.parametrize("name", ONE_CHANGE)
def test_units_do_not_choose_the_model(name):
    y = ONE_CHANGE[name][0](0)
    plain, other = find_changepoints(y), find_changepoints(1e-11 - 1e-13 * y)
    assert plain.to_frame().equals(other.to_frame())
    assert other.noise_sd == pytest.approx(1e-13 * plain.noise_sd, rel=1e-3)


def test_plot_shows_levels_and_keeps_names_as_text():
    y = pd.DataFrame({r"$\bad$": steps([0, 1], 10)[0]})
    figure = find_changepoints(y).plot()
    figure.canvas.draw()
    np.testing.assert_array_equal(figure.axes[0].lines[1].get_ydata(), y.iloc[:, 0])
    plt.close(figure)


def test_dates_label_the_changes_and_the_plot():
    days = pd.date_range("2020-01-01", periods=N)
    found = find_changepoints(pd.Series(9 * HALF + season(12) + white(0), days))
    assert found.to_frame()["time"].tolist() == [days[300]]
    others = days.to_period(), days.tz_localize("Asia/Tokyo"), days.date, days.astype(str)
    for times in (None, days.to_numpy(), *others):
        figure = found.plot(times)
        np.testing.assert_array_equal(figure.axes[0].lines[0].get_xdata(), date2num(days))
        assert "season of 12" in figure.axes[0].get_title("left")
        plt.close(figure)
    with pytest.raises(InputError, match="numbers, dates"):
        found.plot(["soon"] * N)


@pytest.mark.parametrize(
    ("name", "marked"),
    [("nile", [28]), ("bank", []), ("construction", [192]), ("shanghai_license", [146])],
)
def test_series_on_which_the_annotators_agree(real_data, name, marked):
    series = json.loads((real_data / "changepoints" / f"{name}.json").read_text())["series"]
    assert find_changepoints(series[0]["raw"]).indices.tolist() == pytest.approx(marked, abs=2)


def test_a_short_smooth_fall_is_not_taken_for_noise():
    t = np.arange(52)
    y = np.round(7 - 5 / (1 + np.exp((33 - t) / 3)) + 0.2 * np.cos(t / 4), 3)
    assert find_changepoints(y).indices.tolist() == pytest.approx([33], abs=6)


def test_a_period_near_a_whole_number_is_not_rounded():
    assert find_changepoints(5 * season(30.2) + white(0)).model.period == pytest.approx(30.2, 1e-3)


def test_a_walk_moves_on_during_a_long_gap():
    walks = [np.where(abs(T - 300) < 120, np.nan, white(seed).cumsum()) for seed in range(30)]
    assert sum(len(find_changepoints(y).indices) > 0 for y in walks) <= 4
