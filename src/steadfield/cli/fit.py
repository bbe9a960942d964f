"""``steadfield fit``."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from .._files import output_folder
from .._progress import logger, show
from ..exceptions import InputError
from ._options import DecimalMark, Header, Sep, Sheet

_OUTPUTS = ("coefficients.csv", "fit.json", "coefficients.png", "criterion.png", "sensitivity.png")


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
    drop_missing: Annotated[
        bool, typer.Option("--drop-missing", help="Drop rows that lack a value, and count them.")
    ] = False,
    keep_all: Annotated[
        bool, typer.Option("--keep-all", help="Estimate every predictor, with no selection.")
    ] = False,
    criterion: Annotated[
        str, typer.Option(help="For selection: ebic_r, ebic, efic, ric, fic, bic or aic.")
    ] = "ebic_r",
    out: Annotated[Path | None, typer.Option(help="A folder for the table and plots.")] = None,
    overwrite: Annotated[bool, typer.Option(help="Replace earlier results in --out.")] = False,
    sep: Sep = None,
    decimal: DecimalMark = None,
    header: Header = None,
    sheet: Sheet = None,
) -> None:
    """Find the columns that explain a target, allowing for error in them."""
    from ..tables import read_table
    from ._regression_table import read_regression

    if keep_all and log_variance:
        raise InputError("--keep-all needs additive error; leave it or --log-variance out.")
    if keep_all and criterion != "ebic_r":
        raise InputError("--keep-all selects nothing; leave it or --criterion out.")
    folder = nullcontext() if out is None else output_folder(out, _OUTPUTS, overwrite, [table])
    with folder as staging:
        source = read_table(table, sep=sep, decimal=decimal, header=header, sheet=sheet)
        target = source.column(target)
        data = read_regression(
            source,
            target,
            columns=columns,
            exclude=exclude,
            error_variance=error_variance or [],
            log_variance=log_variance or [],
            replicates=replicates or [],
            drop_missing=drop_missing,
        )
        if keep_all and len(data.y) < data.X.shape[1] + 2:
            raise InputError(
                f"{len(data.y)} rows are too few to estimate all {data.X.shape[1]} predictors; "
                "leave --keep-all out, or name fewer with --columns."
            )
        if len(set(data.y)) == 2:
            logger.info("%r holds two values, so this is a linear probability model.", target)
        from .. import estimators
        from ._regression_output import coefficient_table, write_results

        if keep_all:
            model = estimators.ConditionalScore(data.error, support=None)
        else:
            model = estimators.SparseRegression(data.error, criterion)
        coefficients = coefficient_table(model.fit(data.X, data.y), data)
        if staging is not None:
            write_results(staging, model, data, coefficients, source.source, target)

    lines = [
        f"{target}: {len(coefficients) - 1} of {data.X.shape[1]} predictors, {len(data.y)} rows, "
        f"{'no error model' if data.error is None else 'corrected for error'}, 95% intervals",
        coefficients.rename_axis(None).to_string(float_format="{:.4g}".format, na_rep=""),
        *model.notes_,
    ]
    show("\n".join(lines))
    if out is not None:
        logger.info("Wrote the table and plots to %s.", out)
