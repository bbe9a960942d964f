"""``steadfield study``."""

from pathlib import Path
from typing import Annotated

import typer

from .._progress import logger, show
from ..exceptions import InputError
from ._options import Jobs, Scheduler


def study(
    name: Annotated[
        str | None, typer.Argument(help="A study, or 'all'. Without one, list them.")
    ] = None,
    out: Annotated[
        Path, typer.Option(help="The folder for results. A run resumes from what it holds.")
    ] = Path("steadfield-studies"),
    repetitions: Annotated[
        int | None, typer.Option(help="Default: the study's own. 0 reports on what is stored.")
    ] = None,
    only: Annotated[str | None, typer.Option(metavar="A,B", help="Run just these cases.")] = None,
    skip: Annotated[str | None, typer.Option(metavar="A,B", help="Leave out these cases.")] = None,
    seed: Annotated[
        int | None,
        typer.Option(help="The results depend on this alone. Default: the stored seed, or 0."),
    ] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    overwrite: Annotated[
        bool, typer.Option(help="Discard stored results and start again.")
    ] = False,
) -> None:
    """Reproduce a table or an experiment of the papers."""
    from .._checks import as_choice
    from .._files import locked
    from .._parallel import on_cluster
    from ..studies.catalogue import STUDIES
    from ..studies.report import as_markdown
    from ..studies.runner import run_study

    if name is None:
        for entry in STUDIES.values():
            print(f"{entry.name:22}{entry.source}")
            if len(entry.cases) > 1:
                print(f"{'':22}cases: {', '.join(entry.cases)}")
        return
    name = as_choice(name.replace("_", "-"), "The study", [*STUDIES, "all"])
    studies = list(STUDIES.values()) if name == "all" else [STUDIES[name]]
    if name == "all" and repetitions == 0:
        studies = [entry for entry in studies if (out / f"{entry.name}.jsonl").exists()] or studies
    known = list(dict.fromkeys(case for entry in studies for case in entry.cases))

    def named(text: str | None) -> set[str]:
        words = text.replace("-", "_").split(",") if text else []
        return {as_choice(word.strip(), "A case", known) for word in words}

    wanted = (named(only) or set(known)) - named(skip)
    if not wanted:
        raise InputError("--only and --skip leave no case to run; drop one of them.")
    with locked(out), on_cluster(scheduler):
        for entry in studies:
            if cases := [case for case in entry.cases if case in wanted]:
                table = run_study(
                    entry,
                    out,
                    repetitions=repetitions,
                    cases=cases,
                    seed=seed,
                    n_jobs=jobs,
                    overwrite=overwrite,
                )
                show(as_markdown(entry, table))
                logger.info("Wrote %s.md, .csv, .png and .jsonl.", out / entry.name)
