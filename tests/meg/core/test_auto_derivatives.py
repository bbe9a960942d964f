"""Each block's slopes against finite differences, and the EEG maps against MNE's spheres."""

from dataclasses import replace

import mne
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from steadfield.meg import ForwardError, Problem
from steadfield.meg.fields.cap import cap_maps
from steadfield.meg.head import conductors, sensors
from steadfield.meg.methods.auto.fit import Fit
from steadfield.meg.methods.auto.misfit import Misfit
from steadfield.meg.methods.auto.model import Model
from steadfield.meg.methods.auto.point import Point
from steadfield.meg.methods.auto.state import Dipole, Maps, OutsideSource, State

MEG = ["positions", "orientations", "artefacts", "pose", "head model", "extents", "gains"]
EEG = ["positions", "orientations", "artefacts", "cap", "gains"]


def fit_about_a_general_state(maker):
    rng = np.random.default_rng(0)
    case = maker.run(maker.random_sources(2, 40, depth_mm=(25, 60), seed=0), seed=0)
    model = Model(Problem.from_mne(case.evoked, case.forward, case.noise_cov), True)
    axes = np.linalg.qr(rng.standard_normal((3, 3))).Q
    dipoles = tuple(
        Dipole(place, frame, model.fields.interpolant(place), spread=1e-6)
        for place, frame in zip(case.positions, (axes[:1], axes[1:]), strict=True)
    )
    mixture = rng.standard_normal(len(model.outside["eyes"]))
    mixture /= np.linalg.norm(mixture @ model.outside["eyes"] / model.units)
    state = State.empty(model)
    state = replace(
        state,
        dipoles=dipoles,
        artefacts=(OutsideSource("eyes", mixture),),
        cap=0.3 * rng.standard_normal(len(state.cap)),
        gains=0.02 * rng.standard_normal(len(state.gains)),
    )
    return Fit(Point(Maps(model, state), Misfit.cautious(model)), fine=True)


@pytest.fixture(scope="module")
def fits(head, cap):
    return {"meg": fit_about_a_general_state(head), "eeg": fit_about_a_general_state(cap)}


def all_slopes(fit):
    return np.concatenate([block.slopes() for block in fit.blocks])


def test_the_gains_products_are_those_of_their_slopes(fits):
    fit = fits["meg"]
    slopes, point = all_slopes(fit), fit.point
    overlaps = np.einsum("cmr,ucr->cmu", point.weighted, slopes)
    expected = np.einsum("ucr,cr,vcr->uv", slopes, fit.misfit.weights, slopes, optimize=True)
    expected -= np.einsum("cmu,cmv->uv", overlaps, point.amplitude_cov @ overlaps)
    np.testing.assert_allclose(fit.curvature, expected + np.eye(len(slopes)), atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "name"), [*(("meg", name) for name in MEG), *(("eeg", name) for name in EEG)]
)
def test_slopes_are_those_of_the_fitted_maps(fits, kind, name):
    fit = fits[kind]
    step, part = np.zeros(len(fit.descent)), fit.slices[name]
    step[part] = 1e-4 * np.random.default_rng(1).standard_normal(part.stop - part.start)
    ahead, behind = (fit.point.amplitudes @ fit.stepped(s).columns for s in (step, -step))
    numeric, stated = (ahead - behind) / 2, np.tensordot(step, all_slopes(fit), 1)
    if name == "artefacts":  # its step keeps the map's norm, which the amplitude would take up
        own = fit.point.columns[-1] / np.linalg.norm(fit.point.columns[-1])
        numeric, stated = (maps - np.outer(maps @ own, own) for maps in (numeric, stated))
    assert np.linalg.norm(numeric - stated) < 0.02 * np.linalg.norm(stated)


@pytest.mark.parametrize("kind", ["meg", "eeg"])
def test_the_descent_is_the_slope_of_the_cost(fits, kind):
    fit = fits[kind]
    step = 1e-4 * np.random.default_rng(2).standard_normal(len(fit.descent))
    step[fit.slices["artefacts"]] = 0
    fall = (fit.cost_at(fit.stepped(-step)) - fit.cost_at(fit.stepped(step))) / 4
    assert fall == pytest.approx(step @ fit.descent, rel=0.02)


def potentials(places, skull=0.02):
    info = mne.create_info([f"E{number}" for number in range(len(places))], 1000.0, "eeg")
    named = dict(zip(info.ch_names, places, strict=True))
    info.set_montage(mne.channels.make_dig_montage(named, coord_frame="head"))
    layers = {"relative_radii": (0.87, 0.92, 1), "sigmas": (0.3, 0.3 * skull, 0.3)}
    sphere = mne.make_sphere_model((0, 0, 0), 0.09, **layers)
    field = conductors.point_fields(info, sphere, None, np.array([[0.03, 0.01, 0.045]]))[:, 0]
    return (field - field.mean(axis=0)) @ [0.5, -0.3, 0.8]


@pytest.mark.parametrize("error", range(4), ids=["x", "y", "z", "skull"])
def test_cap_maps_give_what_mne_does_in_another_head(error):
    places = 0.09 * sensors.spiral(128, -0.5)
    stated = ForwardError(electrode_mm=1, skull=0.1)
    before = potentials(places)
    change = cap_maps(places, np.ones(128, bool), stated)[error] @ before
    if error < 3:
        after = potentials(Rotation.from_rotvec(np.eye(3)[error] / 90).apply(places))
    else:
        after = potentials(places, 0.02 * np.exp(0.1))
    # The size of a map says nothing, as the source's is unknown.
    known = np.linalg.qr(np.c_[before, np.ones(128)]).Q
    change, true = (values - known @ known.T @ values for values in (change, after - before))
    assert np.linalg.norm(change - true) < 0.15 * np.linalg.norm(true)
