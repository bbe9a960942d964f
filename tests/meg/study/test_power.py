import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from steadfield import InputError
from steadfield.meg import Noise, localize
from steadfield.meg.head.conductors import point_fields
from steadfield.meg.methods import Beamformer

TIMES = np.arange(-120, 141) / 200
BETA = Beamformer(control=(-0.55, -0.05), band=(15, 30))


@pytest.fixture(scope="module")
def rhythms(lab, sources):
    """Trials in which each source's rhythm changes by a factor after 0.1 s."""

    def make(factors, hertz=(21, 21, 21), seed=0):
        rng = np.random.default_rng(seed)
        noise = lab.run(
            [], noise=Noise(4, 6), samples=len(TIMES), trials=40, seed=seed
        ).epochs.get_data()
        fields = point_fields(lab.info, lab.bem, None, np.array([s.position for s in sources]))
        maps = np.einsum("csa,sa->cs", fields, [source.moment for source in sources])
        phases = rng.uniform(0, 7, (40, 3, 1)) + 0.02 * rng.standard_normal(
            (40, 3, len(TIMES))
        ).cumsum(2)
        waves = np.sin(2 * np.pi * np.c_[list(hertz)] * TIMES + phases) * np.where(
            TIMES > 0.1, np.c_[factors], 1
        )
        return mne.EpochsArray(noise + maps @ waves, lab.info, tmin=TIMES[0])

    return make


def test_a_fall_and_a_rise_are_found_with_their_sizes_and_nothing_else(lab, sources, rhythms):
    result = localize(rhythms([0.5, 1, 1.5]), lab.forward, None, BETA, tmin=0.2, tmax=0.65)
    order = np.argsort(result.power_changes)
    assert_allclose(result.positions[order], [sources[0].position, sources[2].position], atol=0.012)
    assert_allclose(result.power_changes[order], [-0.75, 1.25], rtol=0.25)
    assert (result.unit, result.outcome) == ("pseudo-T", "sources")
    assert result.power_courses[order[0], TIMES > 0.25].mean() < -0.5


def test_a_change_in_another_band_is_not_found(lab, rhythms):
    epochs = rhythms([0.3, 1, 1], hertz=(8, 21, 21))
    assert localize(epochs, lab.forward, None, BETA, tmin=0.2, tmax=0.65).outcome == "no response"
    alpha = Beamformer(control=(-0.55, -0.05), band=(5, 12))
    assert localize(epochs, lab.forward, None, alpha, tmin=0.2, tmax=0.65).power_changes[0] < -0.6


@pytest.mark.parametrize(
    ("settings", "window", "message"),
    [
        ({"band": (15, 30)}, (0.2, 0.6), "needs a control window"),
        ({"band": (30, 15), "control": (-0.5, 0)}, (0.2, 0.6), "a low and a high"),
        ({"band": (60, 120), "control": (-0.5, 0)}, (0.2, 0.6), "below 100 Hz"),
        ({"band": (8, 10), "control": (-0.5, 0)}, (0.2, 0.25), "cannot tell 8-10 Hz"),
        ({"band": (15, 30), "control": (-0.5, 0.3)}, (0.2, 0.6), "overlap"),
    ],
)
def test_impossible_settings_name_their_cause(lab, rhythms, settings, window, message):
    with pytest.raises(InputError, match=message):
        localize(
            rhythms([1, 1, 1])[:10],
            lab.forward,
            None,
            Beamformer(**settings),
            tmin=window[0],
            tmax=window[1],
        )


def test_the_command_reports_the_change(lab, rhythms, run_cli, tmp_path):
    rhythms([0.5, 1, 1]).save(tmp_path / "x-epo.fif")
    options = (
        "--band",
        15,
        30,
        "--control",
        "-0.55,-0.05",
        "--tmin",
        0.2,
        "--tmax",
        0.65,
        "--spacing-mm",
        14,
    )
    done = run_cli("localize", tmp_path / "x-epo.fif", *options, "--out", tmp_path / "out")
    assert done.status == 0, done.err
    [row] = np.genfromtxt(tmp_path / "out" / "sources.csv", delimiter=",", names=True, ndmin=1)
    assert row["peak_value"] < 0
    assert -0.85 < row["power_change"] < -0.55
    assert "pseudo-T" in (tmp_path / "out" / "report.html").read_text("utf-8")
