"""``steadfield fit``."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from .._files import output_folder
from .._progress import logger, show
from ..exceptions import InputError
from ._options import DecimalMark, Header, Sep, Sheet

_PLOTS = ("coefficients.png", "inclusion.png", "criterion.png", "sensitivity.png")
_OUTPUTS = ("coefficients.csv", "inclusion.csv", "fit.json", *_PLOTS)


def fit(
    table: Annotated[
        Path, typer.Argument(help="A text table or workbook, one row for each sample.")
    ],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to explain.")],
    error_variance: Annotated[
        list[str] | None,
        typer.Option(
            metavar="V|NAME=V",
            help="The variance of additive error in every predictor, or in one. Repeatable.",
        ),
    ] = None,
    replicates: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B",
            help="Repeated readings of one predictor, which give its error. Repeatable.",
        ),
    ] = None,
    log_variance: Annotated[
        list[str] | None,
        typer.Option(
            metavar="V|NAME=V", help="The log-variance of mean-one multiplicative error instead."
        ),
    ] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="The predictors. Default: all other columns.")
    ] = None,
    exclude: Annotated[
        str | None, typer.Option(metavar="A,B", help="Columns that are not predictors.")
    ] = None,
    keep: Annotated[
        str | None, typer.Option(metavar="A,B", help="Predictors that always stay in the model.")
    ] = None,
    family: Annotated[
        str, typer.Option(help="linear, logistic, poisson, or auto: logistic for two values.")
    ] = "auto",
    event: Annotated[
        str | None,
        typer.Option(metavar="VALUE", help="The value of a two-valued target whose odds to model."),
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The rows' sampling weights.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Labels of rows that belong together.")
    ] = None,
    exposure: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The time at risk, for --family poisson.")
    ] = None,
    drop_missing: Annotated[
        bool, typer.Option("--drop-missing", help="Drop rows that lack a value, and count them.")
    ] = False,
    keep_all: Annotated[
        bool, typer.Option("--keep-all", help="Estimate every predictor, with no selection.")
    ] = False,
    criterion: Annotated[
        str,
        typer.Option(help="average, or one support by ebic_r, ebic, efic, ric, fic, bic or aic."),
    ] = "average",
    out: Annotated[Path | None, typer.Option(help="A folder for the table and plots.")] = None,
    overwrite: Annotated[bool, typer.Option(help="Replace earlier results in --out.")] = False,
    sep: Sep = None,
    decimal: DecimalMark = None,
    header: Header = None,
    sheet: Sheet = None,
) -> None:
    """Find the columns that explain a target, allowing for error in them."""
    from .._checks import as_choice
    from ..tables import read_table
    from ._regression_table import read_regression

    family = as_choice(family, "--family", ("auto", "linear", "logistic", "poisson"))
    about_rows = {"sample_weight": weights, "clusters": cluster, "exposure": exposure}
    averages = criterion.lower() == "average"
    if keep_all and not averages:
        raise InputError("--keep-all selects nothing; leave it or --criterion out.")
    if not averages and (keep or weights or cluster):
        raise InputError("--keep, --weights and --cluster need the default; leave --criterion out.")
    if exposure and family != "poisson":
        raise InputError("--exposure is for counts; add --family poisson.")
    folder = nullcontext() if out is None else output_folder(out, _OUTPUTS, overwrite, [table])
    with folder as staging:
        source = read_table(table, sep=sep, decimal=decimal, header=header, sheet=sheet)
        target = source.column(target)
        data = read_regression(
            source,
            target,
            columns=columns,
            exclude=exclude,
            keep=keep,
            error_variance=error_variance or [],
            log_variance=log_variance or [],
            replicates=replicates or [],
            about_rows={argument: name for argument, name in about_rows.items() if name},
            family=family,
            event=event,
            drop_missing=drop_missing,
            fills_gaps=averages,
        )
        from ._regression_output import coefficient_table, report, write_results

        model = _estimator(data, criterion, keep_all).fit(data.X, data.y, **data.rows)
        coefficients = coefficient_table(model, data)
        if staging is not None:
            write_results(staging, model, data, coefficients, source.source, target, about_rows)
    show(report(model, data, coefficients, target))
    if out is not None:
        logger.info("Wrote the table and plots to %s.", out)


def _estimator(data: Any, criterion: str, keep_all: bool) -> Any:
    from .. import estimators
    from ..error_models import MultiplicativeError

    if keep_all and len(data.y) < data.X.shape[1] + 2:
        raise InputError(
            f"{len(data.y)} rows are too few to estimate all {data.X.shape[1]} predictors; "
            "leave --keep-all out, or name fewer with --columns."
        )
    if criterion.lower() != "average":
        if data.family != "linear":
            raise InputError(
                f"--criterion is for linear fits, and this one is {data.family}; leave it out, "
                "or pass --family linear."
            )
        return estimators.SparseRegression(data.error, criterion)
    plain = not (
        data.rows or isinstance(data.error, MultiplicativeError) or data.X.isna().any(axis=None)
    )
    if keep_all and data.family == "linear" and plain:
        return estimators.ConditionalScore(data.error, support=None)
    kind: Any = {
        "linear": estimators.SparseRegression,
        "logistic": estimators.SparseLogisticRegression,
        "poisson": estimators.SparsePoissonRegression,
    }[data.family]
    return kind(data.error, keep=list(data.X) if keep_all else data.keep, groups=data.terms)
