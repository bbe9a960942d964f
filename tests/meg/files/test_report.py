import base64
import re
import shutil
import subprocess
from dataclasses import replace

import matplotlib as mpl
import mne
import numpy as np
import pytest
from matplotlib.patches import Ellipse
from numpy.testing import assert_allclose
from scipy.stats import chi2

from steadfield.meg import localize
from steadfield.meg.head import conductors
from steadfield.meg.report import result_page
from steadfield.meg.report.head import head_figure
from steadfield.meg.report.sensors import _Layout

ORIGIN = {"versions": {"steadfield": "0"}}
SCRIPT = "<script>document.body.remove()</script>"


@pytest.fixture(scope="module")
def page(result):
    measured = result.measured.copy()
    measured.comment = SCRIPT
    named = replace(result, problem=replace(result.problem, measured=measured), remarks=(SCRIPT,))
    # A user's own settings must neither reach the report nor be lost.
    with mpl.rc_context({"text.usetex": True}):
        text = result_page(named, ORIGIN)
        assert mpl.rcParams["text.usetex"]
    return text


def test_the_page_is_self_contained_and_user_text_stays_text(page):
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 3
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(links) == 5
    for link in links:
        drawing = base64.b64decode(link.removeprefix("data:image/svg+xml;base64,")).decode()
        assert not re.search(r'href="(?!#|\s*data:)', drawing)


def test_the_page_renders_in_chromium_without_a_network(page, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium")
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--window-size=1080,700", f"--screenshot={tmp_path / 'page.png'}"]
    address = (tmp_path / "report.html").as_uri()
    subprocess.run([chromium, *flags, address], check=True, capture_output=True, timeout=120)
    from matplotlib.image import imread

    head = imread(tmp_path / "page.png")[280:560, :, :3]
    assert np.sum(np.abs(head - mpl.colors.to_rgb("#d1491f")).max(axis=2) < 0.05) > 50


def test_an_unexplained_response_heads_the_page(result):
    measured = result.measured.copy()
    measured.data[:, 5] += 30 * np.random.default_rng(0).permutation(measured.data.std(axis=1))
    spoilt = replace(result, problem=replace(result.problem, measured=measured))
    text = result_page(spoilt, ORIGIN)
    assert spoilt.outcome == "unexplained"
    assert text.index("<b>Unexplained.</b> There is a response") < text.index("<h2>Where")


def test_an_ellipse_is_the_shadow_of_the_region(result):
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0]
    root = turn * [0.006, 0.002, 0.001]
    panels = head_figure(replace(result, position_cov=(root @ root.T)[None])).axes
    directions = np.random.default_rng(1).standard_normal((5000, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    surface = 1000 * (result.positions[0] + np.sqrt(chi2.ppf(0.95, 3)) * directions @ root.T)
    for panel, axes in zip(panels, [(0, 2), (1, 2), (0, 1)], strict=True):
        (ellipse,) = panel.findobj(Ellipse)
        on_unit_circle = ellipse.get_patch_transform().inverted().transform(surface[:, axes])
        assert_allclose(np.linalg.norm(on_unit_circle, axis=1).max(), 1, atol=1e-3)


def test_an_opm_map_shows_the_outward_field_on_the_right_side(result):
    layout = _Layout(result, np.arange(128), "mag")
    assert len(layout.places) == 64
    # A forward current in the left hemisphere sends field out on its left and in on its right.
    (image,) = layout.images(result.fitted.data[:, [10]])
    outward, inward = (np.unravel_index(f(image), image.shape)[1] for f in (np.argmax, np.argmin))
    assert outward < inward < 0.6 * image.shape[1]


def test_no_source_and_a_single_sample_have_a_page(study):
    empty = localize(study.evoked, study.forward, study.noise_cov, tmin=-0.1, tmax=-0.1)
    text = result_page(empty, ORIGIN)
    assert "No source stands out" in text
    assert "Why no source" in text


def test_every_kind_of_channel_is_mapped(real_data):
    evoked = mne.read_evokeds(real_data / "sample" / "sample-ave.fif", "Right Auditory")
    sphere = mne.make_sphere_model("auto", "auto", evoked.info)
    forward = conductors.volume_forward(evoked.info, sphere, spacing_mm=30)
    found = localize(evoked, forward, method="dspm", tmin=0.09, tmax=0.1)
    kinds = found.problem.kinds
    layouts = {k: _Layout(found, np.flatnonzero(kinds == k), k) for k in ("mag", "grad", "eeg")}
    shapes = {kind: (len(layout.places), layout.signed) for kind, layout in layouts.items()}
    assert shapes["mag"] == (102, True)
    assert shapes["grad"] == (102, False)
    assert shapes["eeg"] == (np.sum(kinds == "eeg"), True)
    assert "gives no uncertainty" in result_page(found, ORIGIN)
