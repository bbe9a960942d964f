"""Every study, by name."""

from . import formulas, meg_slices, monte_carlo, slides
from .study import Study

STUDIES = {
    study.name: study
    for module in (monte_carlo, meg_slices, slides, formulas)
    for study in vars(module).values()
    if isinstance(study, Study)
}
