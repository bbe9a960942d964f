"""A simulated response to a touch on the right hand, analysed from its files like any other."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import mne
import numpy as np

from ..._files import output_folder
from ..._progress import step
from ..._types import Floats
from ..evaluation.simulation import Noise, Simulator, Source
from ..head import template
from ..head.conductors import mri_to_head
from ..io.saving import OUTPUTS
from ..problem.forward_error import ForwardError
from ..result import Result
from .analysis import Analysis
from .choice import MethodChoice
from .demo_cohort import digitised
from .job import Job
from .single import write_analysis

_TRUE_ERROR = ForwardError(translation_mm=2, rotation_deg=1.5, gain=0.03)
_FILES = {
    role: f"demo-{end}.fif"
    for role, end in [("data", "ave"), ("cov", "cov"), ("bem", "bem"), ("trans", "trans")]
}
_TRIALS = 100
_TIMES = np.arange(181) / 1000
# Name: position in mm, moment in nAm, and waves as (height, latency in ms, width in ms).
_RESPONSE: dict[str, tuple] = {
    "left S1": ((-41, 9, 97), (-7, -28, -3), [(-0.6, 21, 3.5), (1.0, 36, 7), (0.45, 62, 14)]),
    "left S2": ((-50, 12, 57), (4, 5, 21), [(1.0, 88, 15)]),
    "right S2": ((49, 14, 58), (-3, 3, 15), [(1.0, 108, 17)]),
}


@dataclass(frozen=True)
class Demo:
    result: Result
    names: list[str]
    positions: Floats  # the true ones, in metres
    peak_times: Floats
    peak_amplitudes: Floats


def run_demo(folder: Path | None = None, overwrite: bool = False, seed: int = 0) -> Demo:
    """Simulate and localise; given a folder, keep the recording's files and the results there."""
    sources = [_source(*description) for description in _RESPONSE.values()]
    positions = np.array([source.position for source in sources])
    outputs = (*OUTPUTS, *_FILES.values())
    with (
        output_folder(folder, outputs, overwrite)
        if folder
        else tempfile.TemporaryDirectory() as place
    ):
        with step("Simulating a CTF-275 recording with a misplaced head and miscalibrated sensors"):
            job = _simulate(sources, Path(place), seed)
        [analysis] = Analysis.load(job, [MethodChoice()])
        result = analysis.run(MethodChoice())
        if folder:
            write_analysis(Path(place), result, analysis, MethodChoice(), positions)
    peak_times = np.array([_TIMES[source.time_course.argmax()] for source in sources])
    sizes = np.array([np.linalg.norm(source.moment) for source in sources])
    return Demo(result, list(_RESPONSE), positions, peak_times, sizes)


def _source(position: tuple, moment: tuple, waves: list[tuple]) -> Source:
    heights, latencies, widths = np.array(waves).T
    course = np.exp(-0.5 * ((1000 * _TIMES[:, None] - latencies) / widths) ** 2) @ heights
    return Source(1e-3 * np.array(position), 1e-9 * np.array(moment), course / course.max())


def _simulate(sources: list[Source], folder: Path, seed: int) -> Job:
    # The simulator's own grid carries only the brain noise, so it can be coarse.
    simulator = Simulator.template("ctf275", 1000.0, 20.0, 642)
    noise = Noise(sensor_ft=6, brain_ft=6, lowpass_hz=150)
    simulation = simulator.run(
        sources, noise=noise, error=_TRUE_ERROR, baseline_samples=100, seed=seed
    )
    to_head = mri_to_head(template.template_trans()).astype(float)
    digitised(simulation.evoked.info, to_head, np.random.default_rng(seed))
    paths = {role: folder / name for role, name in _FILES.items()}
    simulation.evoked.comment, simulation.evoked.nave = "Right hand, simulated", _TRIALS
    simulation.noise_cov["data"] *= _TRIALS
    with mne.use_log_level("error"):
        simulation.evoked.apply_baseline().save(paths["data"])
        simulation.noise_cov.save(paths["cov"])
        mne.write_bem_solution(paths["bem"], simulator.bem)
        mne.write_trans(paths["trans"], template.template_trans())
    return Job(**paths, tmin=0.0)  # type: ignore[arg-type]
