"""The MEG commands, as whole processes."""

import compileall
import tempfile
from dataclasses import replace
from pathlib import Path

import mne

import steadfield
from steadfield.meg import localize
from steadfield.meg.evaluation.simulation import Simulator
from steadfield.meg.head import template
from steadfield.meg.io.saving import save

from ..harness import DATA, best_seconds, measure, measure_command


def rows():
    compileall.compile_dir(Path(steadfield.__file__).parent, quiet=2)  # as installing does
    yield from simulated()
    if (DATA / "sample").is_dir():
        yield from on_the_sample()


def on_the_sample():
    sample, size = DATA / "sample", "306 x 61"
    data, bem, trans = (sample / f"sample-{name}.fif" for name in ("ave", "5120-bem", "trans"))
    command = ["localize", data, "--condition", "Right Auditory", "--tmin", 0.05, "--tmax", 0.15]
    command += ["--cov", sample / "sample-cov.fif", "--out", "out"]

    def forward_model():
        solution = mne.make_bem_solution(mne.read_bem_surfaces(bem))
        grid = mne.setup_volume_source_space(pos=8.0, bem=solution)
        mne.make_forward_solution(data, trans, grid, solution, eeg=False)

    with mne.use_log_level("error"):
        peer = {
            "peer": "MNE's forward model alone",
            "peer_seconds": best_seconds(forward_model, 0.1),
        }
    arguments = [*command, "--bem", bem, "--trans", trans]
    yield replace(measure_command("localize, sample, 5120 BEM", size, arguments), **peer)
    yield measure_command("localize, sample, sphere", size, [*command, "--conductor", "sphere"])
    yield measure_command("localize, sample, template", size, [*command, "--channels", "meg"])
    yield measure_command("localize, sample, template", "366 x 61", command)
    subject = ["--subjects-dir", DATA / "anatomy", "--subject", "sample", "--trans", trans]
    yield measure_command("localize, sample, own MRI", "366 x 61", command + subject)


def simulated():
    with tempfile.TemporaryDirectory() as place, mne.use_log_level("error"):
        folder = Path(place)
        simulator = Simulator.template(true_vertices=642)
        mne.write_bem_surfaces(folder / "bem.fif", simulator.bem["surfs"])
        mne.write_trans(folder / "trans.fif", template.template_trans())
        simulator.forward.save(folder / "fwd.fif")
        for samples in (125, 1250):
            sources = simulator.random_sources(3, samples=samples, seed=11)
            simulation = simulator.run(sources, baseline_samples=100, seed=11)
            simulation.evoked.save(folder / f"{samples}-ave.fif")
            result = localize(simulation.evoked, simulation.forward, tmin=0)
            call = {"function": lambda result=result: save(result, folder / "out", overwrite=True)}
            yield from measure("save", f"274 x {samples}", call)
        (folder / "cohort.csv").write_text("data\n" + "125-ave.fif\n" * 10)

        def command(name, data, *model):
            return [name, folder / data, "--tmin", 0, *model, "--out", "out"]

        def first_run(feature, size, arguments):
            empty = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
            return measure_command(f"{feature}, first run", size, arguments, 1, empty)

        bem = ("--bem", folder / "bem.fif", "--trans", folder / "trans.fif")
        forward = ("--forward", folder / "fwd.fif")
        yield measure_command("--help", "", ["--help"])
        yield first_run("demo", "274 x 181", ["demo", "--out", "out"])
        yield first_run("localize, sphere", "274 x 125", command("localize", "125-ave.fif"))
        for feature, size, arguments in (
            ("localize, sphere", "274 x 125", command("localize", "125-ave.fif")),
            ("localize, BEM", "274 x 125", command("localize", "125-ave.fif", *bem)),
            ("localize, given forward", "274 x 125", command("localize", "125-ave.fif", *forward)),
            (
                "localize, given forward",
                "274 x 1250",
                command("localize", "1250-ave.fif", *forward),
            ),
            ("localize, cohort", "10 of 274 x 125", command("localize", "cohort.csv", *forward)),
            ("compare, six methods", "274 x 125", command("compare", "125-ave.fif", *forward)),
        ):
            yield measure_command(feature, size, arguments)
