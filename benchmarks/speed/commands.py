"""The MEG commands, as whole processes.

Each row is one run of `steadfield`, from starting Python to the last file written. The recordings
are simulated, with three sources, on CTF-275 and the template head. A first run has an empty numba
cache, so it includes compiling our kernels and, except in the demo, MNE's. `save` is the writing
alone, report included, in a process that has loaded everything.
"""

import tempfile
from pathlib import Path

import mne

from steadfield.meg import localize
from steadfield.meg.evaluation.simulation import Simulator
from steadfield.meg.head import conductors, template
from steadfield.meg.io.saving import save

from ..harness import measure, measure_command


def rows():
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
        # Fills the usual cache with the sphere's kernels; the simulator has filled in the BEM's.
        conductors.volume_forward(simulator.info, mne.make_sphere_model(head_radius=None), None, 50)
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
            yield measure_command(feature, size, arguments, runs=1)
