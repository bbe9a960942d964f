"""Patches of a real cortex under Neuromag-306, in 1/f and alpha background, with artefacts."""

from functools import cache

import mne
import numpy as np
from nilearn.datasets import load_fsaverage
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from steadfield.meg import ForwardError
from steadfield.meg.head import template
from steadfield.meg.head.conductors import mri_to_head, volume_forward
from steadfield.meg.head.forward import dipole_fields
from steadfield.meg.head.pose import moved

from .case import Case, as_epochs, coloured, evoked_wave, pink, unit

SFREQ, TRIALS = 200.0, 100
TIMES = np.arange(-40, 71) / SFREQ
_BACKGROUND, _ALPHA_SOURCES = 1500, 6
_EYES = np.array([[-0.031, 0.073, -0.012], [0.031, 0.073, -0.012]])


@cache
def _cortex():
    """Vertices, normals and the distances along edges of fsaverage5's white surface."""
    halves = load_fsaverage("fsaverage5")["white_matter"].parts.values()
    to_head = mri_to_head(template.template_trans())
    points = np.vstack([half.coordinates for half in halves]) / 1000
    points = mne.transforms.apply_trans(to_head, points)
    faces = np.vstack([half.faces + side * 10242 for side, half in enumerate(halves)])
    corners, normals = points[faces], np.zeros_like(points)
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    np.add.at(normals, faces, areas[:, None])
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    lengths = np.linalg.norm(points[starts] - points[ends], axis=1)
    return points, unit(normals), sparse.csr_matrix((lengths, (starts, ends)))


@cache
def _analyst(surface=False):
    info, bem = template.sensor_info("neuromag306", SFREQ), template.template_bem()
    if not surface:
        return info, volume_forward(info, bem, template.template_trans()), bem
    spaces = []
    for side, half in enumerate(load_fsaverage("fsaverage5")["white_matter"].parts.values()):
        mesh = {"rr": half.coordinates / 1000.0, "tris": half.faces.astype(int)}
        mesh = mne.surface.complete_surface_info(mesh)
        [space] = mne.setup_volume_source_space(pos={"rr": mesh["rr"], "nn": mesh["nn"]})
        # The first 2,562 vertices are the next coarser icosahedron.
        space.update(type="surf", id=101 + side, tris=mesh["tris"], ntri=len(mesh["tris"]))
        space.update(vertno=np.arange(2562), nuse=2562, inuse=1 * (np.arange(10242) < 2562))
        spaces.append(space)
    source_space = mne.SourceSpaces(spaces)
    return info, mne.make_forward_solution(info, template.template_trans(), source_space, bem), bem


@cache
def _visible():
    """The 35% of vertices that MEG sees best: the others are deep or radial."""
    points, normals, _ = _cortex()
    info = mne.pick_info(_analyst()[0], mne.pick_types(_analyst()[0], meg="mag"))
    fields = dipole_fields(info, mne.make_sphere_model((0, 0.01, 0.045), None), None, points)
    strength = np.linalg.norm(np.einsum("cso,so->cs", fields, normals), axis=0)
    return strength >= np.percentile(strength, 65)


def _patches(count, rng):
    points, _, edges = _cortex()
    allowed, patches = _visible().copy(), []
    for _ in range(count):
        centre, radius = rng.choice(np.flatnonzero(allowed)), rng.uniform(0.002, 0.008)
        patches.append(np.flatnonzero(dijkstra(edges, False, centre, limit=radius) <= radius))
        allowed &= np.linalg.norm(points - points[centre], axis=1) >= 0.03
    return patches


def _artefact(kind, info, magnetometers, rng):
    """Trials of an artefact, from dipoles in a sphere (the heart's lies far off, in a big one)."""
    places, moment, centre = {
        "blinks": (_EYES + rng.normal(0, 0.003, 3), [0, 0.3, 1], (0, 0.01, 0.02)),
        "jaw": ([[0.045 * rng.choice([-1, 1]), 0.035, -0.05]], rng.normal(size=3), (0, 0.01, 0)),
        "heart": ([[-0.03, 0.04, -0.28]], [-1, 0.4, -0.3], (0, 0, -0.55)),
    }[kind]
    fields = dipole_fields(info, mne.make_sphere_model(centre, None), None, np.array(places))
    pattern = fields.sum(axis=1) @ moment
    pattern /= np.abs(pattern[magnetometers]).max()
    size, share, width, latencies = {
        "blinks": (3e-12, 1 / 3, 0.05, (0.1, 0.3)),
        "jaw": (3e-13, 1, 0.03, (0.14, 0.16)),
        "heart": (2e-12, 0.6, 0.012, (-0.2, 0.35)),
    }[kind]
    waves = np.exp(-0.5 * ((TIMES - rng.uniform(*latencies, (TRIALS, 1, 1))) / width) ** 2)
    return size * pattern[:, None] * waves * (rng.random((TRIALS, 1, 1)) < share)


def cortex(seed, strength=1.0, artefact=None, surface=False):
    rng = np.random.default_rng([seed, 4])
    points, normals, _ = _cortex()
    info, *head = _analyst(surface)
    patches = _patches([2, 4, 6][seed % 3], rng)
    occipital = np.flatnonzero(points[:, 1] < -0.04)
    noisy = np.r_[rng.choice(len(points), _BACKGROUND), rng.choice(occipital, _ALPHA_SOURCES)]
    vertices = np.concatenate([noisy, *patches])

    pose, gains = ForwardError().draw(info.ch_names, rng)
    posed = moved(info, info["dev_head_t"]["trans"], pose)
    true_head = template.template_bem(2562), template.template_trans()
    fields = np.nan_to_num(dipole_fields(posed, *true_head, points[vertices]))
    fields = np.einsum("cso,so->cs", fields, normals[vertices])
    ends = np.cumsum([_BACKGROUND, _ALPHA_SOURCES, *map(len, patches)])
    diffuse, alpha, *maps = np.split(fields, ends[:-1], axis=1)

    latencies = rng.uniform(0.08, 0.22, len(patches))
    waves = np.array([evoked_wave(TIMES, latency, rng) for latency in latencies])
    if seed % 2:
        waves[1] = np.roll(waves[0], 1)
    sizes = 1e-9 * strength * rng.uniform(10, 40, len(patches))
    signal = np.column_stack([field.mean(axis=1) for field in maps]) * sizes @ waves

    magnetometers = np.array(info.get_channel_types()) == "mag"

    def activity(mixing, tesla, spectrum):
        mixing = mixing * tesla / np.sqrt(np.mean(np.sum(mixing[magnetometers] ** 2, axis=1)))
        return mixing @ coloured((TRIALS, mixing.shape[1], len(TIMES)), SFREQ, spectrum, rng)

    diffuse = np.linalg.qr((diffuse * rng.lognormal(0, 0.7, _BACKGROUND)).T).R.T
    trials = signal + activity(diffuse, 170e-15, pink)
    trials += activity(alpha, 80e-15, lambda f: np.exp(-0.5 * (f - 10) ** 2))
    trials += activity(np.diag(np.where(magnetometers, 1.0, 100.0)), 20e-15, np.ones_like)
    if artefact:
        trials += _artefact(artefact, posed, magnetometers, rng)
    truth = np.array([points[patch].mean(axis=0) for patch in patches])
    truth = truth[: None if strength else 0]
    return Case(as_epochs((1 + gains[:, None]) * trials, info, TIMES[0]), *head, truth=truth)
