"""Sources in two real heads, sought in a sphere, a fitted template or local spheres."""

from functools import cache, lru_cache, partial

import mne
import nibabel
import numpy as np
from mne.transforms import Transform, apply_trans, get_ras_to_neuromag_trans
from scipy.spatial import KDTree

from steadfield.meg import Anatomy, ForwardError, local_spheres_forward, localize
from steadfield.meg.head import template
from steadfield.meg.head.conductors import volume_forward
from steadfield.meg.head.forward import dipole_fields
from steadfield.meg.head.pose import moved
from steadfield.meg.head.sensors import fit_sphere
from steadfield.meg.pipeline.sphere import fitted_sphere

from ..harness import DATA
from ..localiser import real, scoring
from ..localiser.case import as_epochs, coloured, evoked_wave, pink, unit

SUBJECTS = ("sample", "individual")
TIMES = np.arange(-40, 61) / 200
_ANATOMY = DATA / "anatomy"


@cache
def subject(name):
    """The true anatomy, with the head frame on the fiducials that MNE estimates."""
    lpa, nasion, rpa = (point["r"] for point in mne.coreg.get_mni_fiducials(name, _ANATOMY))
    to_mri = np.linalg.inv(get_ras_to_neuromag_trans(nasion, lpa, rpa))
    trans = real.sample_trans() if name == "sample" else Transform("head", "mri", to_mri)
    anatomy = Anatomy.from_subject(name, _ANATOMY, trans)
    skin = mne.read_surface(_ANATOMY / name / "bem" / "outer_skin.surf")[0] / 1000
    labels = nibabel.load(anatomy.atlas_file)
    values = np.asarray(labels.dataobj)
    grey = np.argwhere(np.isin(values, (3, 42)) | ((values >= 1000) & (values < 3000)))
    to_head = np.linalg.inv(anatomy.to_mri)
    cortex = apply_trans(to_head, apply_trans(labels.header.get_vox2ras_tkr(), grey) / 1000)
    # Away from the skull, where a BEM's own fields fail, and in the sensors' view.
    depth = KDTree(apply_trans(to_head, anatomy.surfaces()[0]["rr"])).query(cortex)[0]
    usable = (depth > 0.011) & (depth < 0.03) & (cortex[:, 2] > 0.035)
    return anatomy, apply_trans(to_head, skin), cortex[usable]


@cache
def sensors(name, kind, digitised="shape"):
    """Neuromag-306 or 64 electrodes on this head, and what was digitised of it."""
    anatomy, skin, _ = subject(name)
    rng, from_mni = np.random.default_rng(0), np.linalg.inv(anatomy.to_mni)
    standard = mne.channels.make_standard_montage("fsaverage_1005").get_positions()

    def on_skin(mni):
        return skin[KDTree(skin).query(apply_trans(from_mni, mni))[1]]

    points = {key: on_skin(standard[key]) for key in ("lpa", "nasion", "rpa")}
    if digitised == "shape":
        shape = rng.choice(skin[skin[:, 2] > 0.015], 100, replace=False)
        points["hsp"] = shape + rng.normal(0, 0.0015, shape.shape)
    if kind == "meg":
        info = template.sensor_info("neuromag306", 200.0)
        info["dev_head_t"]["trans"][2, 3] += skin[:, 2].max() - 0.141
    else:
        names = mne.channels.make_standard_montage("biosemi64").ch_names
        info = mne.create_info(names, 200.0, "eeg")
        points["ch_pos"] = {name: on_skin(standard["ch_pos"][name]) for name in names}
    return info.set_montage(mne.channels.make_dig_montage(**points, coord_frame="head"))


@cache
def _background(name, kind):
    anatomy, _, cortex = subject(name)
    info, rng = sensors(name, kind), np.random.default_rng(1)
    fields = dipole_fields(info, anatomy.conductor(info), anatomy.trans, rng.choice(cortex, 150))
    return np.nan_to_num(fields).reshape(len(fields), -1)


@lru_cache(48)
def recording(name, kind, seed, clean):
    """20 trials of one cortical source of 50 to 100 nAm, in 1/f background.

    A ``clean`` one has no pose or gain error and a fifth of the noise, to show the head alone.
    """
    anatomy, _, cortex = subject(name)
    info, rng = sensors(name, kind), np.random.default_rng([seed, 7])
    place, direction = rng.choice(cortex), unit(rng.standard_normal(3))
    pose, gains = (each * (not clean) for each in ForwardError().draw(info.ch_names, rng))
    posed, kinds = info, np.array(info.get_channel_types())
    if kind == "meg":
        posed = moved(info, info["dev_head_t"]["trans"], pose)
        direction = unit(np.cross(place - [0, 0.01, 0.045], direction))
    field = (
        dipole_fields(posed, anatomy.conductor(info), anatomy.trans, place[None])[:, 0] @ direction
    )
    signal = np.outer(
        (1 + gains) * field, 1e-9 * rng.uniform(50, 100) * evoked_wave(TIMES, 0.12, rng)
    )
    mixing, sizes = _background(name, kind), {"mag": 1e-13, "grad": 5e-12, "eeg": 8e-6}
    level = np.array([sizes[each] for each in kinds])[:, None]
    brain = mixing @ coloured((20, mixing.shape[1], len(TIMES)), 200, pink, rng)
    brain *= level[kinds != "grad"][0] / brain[:, kinds != "grad"].std()
    noise = brain + 0.2 * level * rng.standard_normal(brain.shape)
    return signal + noise * (0.14 if clean else 0.7), place


@cache
def model(name, kind, head):
    """The header, forward model and anatomy that an analyst would have."""
    info = sensors(name, kind, "fewest" if head == "template, no shape" else "shape")
    if head == "sphere":
        sphere = fitted_sphere(info)[0]
        return info, volume_forward(info, sphere), None
    anatomy = Anatomy.from_template(info) if head.startswith("template") else subject(name)[0]
    if head == "local spheres":
        forward = local_spheres_forward(info, anatomy.trans, anatomy.grid(), anatomy.surfaces())
        return info, forward, anatomy
    return info, anatomy.forward(info), anatomy


def row(name, kind, head, seeds, clean):
    """Mean error in the head frame and in MNI space, and how often the regions hold the truth."""
    info, forward, anatomy = model(name, kind, head)
    errors, mni, covered, regions = [], [], [], []
    for seed in seeds:
        trials, place = recording(name, kind, seed, clean)
        result = localize(as_epochs(trials, info, TIMES[0]), forward, anatomy=anatomy, tmin=0)
        score = scoring.score_result(result, place[None])
        errors.append(min(score.errors[0], scoring.NOTHING_FOUND_MM))
        covered.append(any(score.covered))
        if score.count:
            nearest = score.strays.argmin()
            miss = result.mni_positions[nearest] - apply_trans(subject(name)[0].to_mni, place)
            inside = miss @ np.linalg.solve(result.places.mni_cov[nearest], miss) < scoring.CHI2_95
            mni.append((1000 * np.linalg.norm(miss), inside))
            regions.append(score.region_mm[nearest])
    return np.mean(errors), np.mean(covered), *np.mean(mni, axis=0), np.median(regions)


def heads(seeds, clean=True):
    for kind, others in (("meg", ["local spheres"]), ("eeg", [])):
        for name in SUBJECTS:
            sphere = None
            more = ("template, no shape", *others, "own BEM") if clean else ()
            for head in ("sphere", "template", *more):
                error, covered, mni, mni_covered, region = row(name, kind, head, seeds, clean)
                sphere = sphere or error
                yield {
                    "sensors": kind.upper(),
                    "subject": name,
                    "head model": head,
                    "error mm": f"{error:.1f}",
                    "over the sphere's": f"{error / sphere:.2f}",
                    "in its region": f"{covered:.0%}",
                    "region mm": f"{region:.0f}",
                    "MNI error mm": f"{mni:.1f}",
                    "in its MNI region": f"{mni_covered:.0%}",
                }


noisy_heads = partial(heads, clean=False)


def fields(_):
    """How far each conductor's fields are from the subject's BEM's, at cortical places."""
    for name in SUBJECTS:
        anatomy, _, cortex = subject(name)
        info, places = sensors(name, "meg"), np.random.default_rng(0).choice(cortex, 300)
        in_mri = apply_trans(anatomy.to_mri, places)
        src = mne.setup_volume_source_space(pos={"rr": in_mri, "nn": unit(in_mri)})
        true = dipole_fields(info, anatomy.conductor(info), anatomy.trans, places)
        skull = apply_trans(np.linalg.inv(anatomy.to_mri), anatomy.surfaces()[0]["rr"])
        local = local_spheres_forward(info, anatomy.trans, src, anatomy.surfaces())["sol"]["data"]
        spheres = {"head shape": fitted_sphere(info)[0]["r0"], "skull": fit_sphere(skull)[0]}
        others = {
            f"one sphere, from the {part}": dipole_fields(
                info, mne.make_sphere_model(centre, None), None, places
            )
            for part, centre in spheres.items()
        } | {"local spheres": local.reshape(true.shape)}
        units = np.where(np.array(info.get_channel_types()) == "grad", 20, 1)[:, None, None]
        size = np.linalg.norm(true / units, axis=(0, 2))
        yield {"subject": name} | {
            key: f"{np.median(np.linalg.norm((other - true) / units, axis=(0, 2)) / size):.1%}"
            for key, other in others.items()
        }
