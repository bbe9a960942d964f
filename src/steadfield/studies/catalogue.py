"""Every study, by name."""

from . import formulas, meg_slices, monte_carlo, selection_and_signals
from .study import Study

STUDIES = {
    study.name: study
    for module in (monte_carlo, meg_slices, selection_and_signals, formulas)
    for study in vars(module).values()
    if isinstance(study, Study)
}
