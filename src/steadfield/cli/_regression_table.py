"""From a table and the options of ``steadfield fit`` to predictors, a target and an error model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from .._checks import listed
from .._progress import logger
from .._types import Floats
from ..error_models import AdditiveError, MeasurementError, MultiplicativeError
from ..exceptions import InputError
from ..tables import Table
from ._regression_outcome import folded, read_outcome

MAX_CATEGORIES = 20


@dataclass(frozen=True)
class RegressionData:
    """``terms`` names the column or the replicates that each predictor comes from."""

    X: pd.DataFrame
    y: Floats
    error: MeasurementError | None
    dropped_lines: list[int]
    terms: list[str]
    keep: list[str]
    rows: dict[str, np.ndarray]
    family: str
    event: str | None


def read_regression(
    table: Table,
    target: str,
    *,
    columns: str | None,
    exclude: str | None,
    keep: str | None,
    error_variance: Sequence[str],
    log_variance: Sequence[str],
    replicates: Sequence[str],
    about_rows: Mapping[str, str],
    family: str,
    event: str | None,
    drop_missing: bool,
    fills_gaps: bool,
) -> RegressionData:
    """Everything that is left out, recoded or dropped is logged.

    ``about_rows`` maps arguments of ``fit``, such as ``clusters``, to their columns. With
    ``fills_gaps``, a predictor whose additive error is given by name may lack readings.
    """
    if log_variance and (error_variance or replicates):
        raise InputError("--log-variance cannot be combined with --error-variance or --replicates.")
    groups = _replicate_groups(table, replicates)
    readings = [name for group in groups.values() for name in group]
    asked = _columns_in(table, columns, groups) if columns else []
    kept = _columns_in(table, keep, groups) if keep else []
    if target in (*readings, *asked, *kept):
        raise InputError(f"{target!r} is the target, so it cannot be a predictor too.")
    about_rows = {argument: table.column(name) for argument, name in about_rows.items()}
    left_out = {target, *readings, *(_columns_in(table, exclude) if exclude else [])}
    left_out |= set(about_rows.values()) - {*asked, *kept}
    names = [
        name for name in dict.fromkeys([*(asked or table.names), *kept]) if name not in left_out
    ]
    if labels := [name for name in names if name in table.unnamed and name not in (*asked, *kept)]:
        logger.info("Left out, as they have no name: %s.", _quoted(labels))
        names = [name for name in names if name not in labels]

    outcome = read_outcome(table, target, family, event)
    X, terms = _predictors(table, names)
    repeated = {name: table.numbers(group, allow_missing=True) for name, group in groups.items()}
    if clash := [name for name in repeated if name in X]:
        raise InputError(f"{clash[0]!r} is already a column; give the replicates another name.")
    rows = {argument: _row_values(table, argument, name) for argument, name in about_rows.items()}
    needed = [pd.Series(outcome.y, name=target)]
    needed += [pd.Series(rows[argument], name=name) for argument, name in about_rows.items()]
    if fills_gaps and not log_variance:
        named = _variances(table, X, [option for option in error_variance if "=" in option], False)
        needed.append(X.drop(columns=[name for name, variance in named.items() if variance]))
    else:
        needed += [X, *(pd.Series(np.fmax.reduce(v, axis=1), name=n) for n, v in repeated.items())]
    complete = _complete_rows(table, pd.concat(needed, axis=1).isna(), drop_missing)
    X = X[complete].reset_index(drop=True)

    variances = _variances(table, X, log_variance or error_variance, bool(log_variance))
    errors = [AdditiveError(variances)] if variances and not log_variance else []
    for name, values in repeated.items():
        frames = [pd.DataFrame({name: reading}) for reading in values[complete].T]
        mean, of_mean = AdditiveError.average_replicates(frames)
        logger.info(
            "%r is the mean of %s. Error variance: %.3g for one reading, %.3g for the mean.",
            *(name, _quoted(groups[name])),
            *(AdditiveError.from_replicates(frames).variance[0], of_mean.variance[0]),
        )
        X, terms, errors = pd.concat([X, mean], axis=1), [*terms, name], [*errors, of_mean]
    if not X.shape[1]:
        raise InputError(f"{table.source} has no predictor left; name some with --columns.")
    error: MeasurementError | None = sum(errors[1:], errors[0]) if errors else None
    if variances and log_variance:
        error = MultiplicativeError(variances)
    term_of = {reading: name for name, group in groups.items() for reading in group}
    kept = [term_of.get(name, name) for name in kept]
    if unusable := [name for name in kept if name not in terms]:
        raise InputError(f"--keep names {unusable[0]!r}, which is not among the predictors.")
    return RegressionData(
        X,
        outcome.y[complete],
        error,
        table.lines[~complete].tolist(),
        terms,
        [name for name, term in zip(X.columns, terms, strict=True) if term in kept],
        {argument: values[complete] for argument, values in rows.items()},
        outcome.family,
        outcome.event,
    )


def _row_values(table: Table, argument: str, name: str) -> np.ndarray:
    """Weights or exposures, or labels of clusters; NaN or None where there is none."""
    if argument == "clusters":
        return np.array([cell or None for cell in folded(table.text(name))], object)
    values = table.numbers([name], allow_missing=True)[:, 0]
    if (wrong := values <= 0 if argument == "exposure" else values < 0).any():
        raise InputError(
            f"{table.source}, line {table.lines[wrong.argmax()]}, column {name!r}: "
            "a weight must be 0 or more, and an exposure above 0."
        )
    return values


def _columns_in(
    table: Table, names: str, groups: Mapping[str, list[str]] | None = None
) -> list[str]:
    """The columns in a list; the name of one of ``groups`` stands for its readings."""
    asked = [names] if table.find(names) else names.split(",")
    found = [(groups or {}).get(name.strip()) or [table.column(name)] for name in asked]
    return list(dict.fromkeys(chain(*found)))


def _quoted(names: Sequence[str]) -> str:
    return listed([repr(name) for name in names], 10)


def _replicate_groups(table: Table, options: Sequence[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for option in options:
        name, _, columns = option.rpartition("=")
        group = _columns_in(table, columns)
        name = name.strip() or f"mean({','.join(group)})"
        if len(group) < 2:
            raise InputError(f"--replicates {option!r} needs two or more columns, like bp=bp1,bp2.")
        if name in groups or any(set(group) & set(other) for other in groups.values()):
            raise InputError(f"--replicates {option!r} repeats a name or a column; use each once.")
        groups[name] = group
    return groups


def _predictors(table: Table, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Numbers, then indicators against each text column's commonest category; and their sources."""
    with_numbers = set(table.numeric_names())
    numeric = [name for name in names if name in with_numbers]
    parts = [pd.DataFrame(table.numbers(numeric, allow_missing=True), columns=numeric)]
    unusable, terms = [], list(numeric)
    for name in (name for name in names if name not in with_numbers):
        cells = folded(table.text(name))
        counts = Counter(cells[cells != ""])
        first, *others = sorted(counts, key=lambda level: (-counts[level], level)) or [""]
        if not 0 < len(others) < min(MAX_CATEGORIES, len(table) / 2):
            unusable.append(name)
            continue
        logger.info("%r is a category; its effects are relative to %r.", name, first)
        indicators = pd.DataFrame({f"{name}={level}": cells == level for level in others})
        parts.append(indicators.astype(float).mask(cells == ""))
        terms += [name] * len(others)
    if unusable:
        logger.warning(
            "Left out, as they hold neither plain numbers nor 2 to %d categories: %s.",
            *(MAX_CATEGORIES, _quoted(unusable)),
        )
    return pd.concat(parts, axis=1), terms


def _complete_rows(table: Table, missing: pd.DataFrame, drop: bool) -> np.ndarray:
    incomplete = missing.to_numpy().any(axis=1)
    if incomplete.any():
        row = incomplete.argmax()
        count = f"{incomplete.sum()} of {len(table)} rows"
        where = _quoted(missing.columns[missing.any()].tolist())
        if not drop:
            raise InputError(
                f"{table.source}, line {table.lines[row]}, column {missing.iloc[row].idxmax()!r}: "
                f"the value is missing. {count} lack a value, in {where}. Fill them in, leave "
                "columns out with --exclude, or drop those rows with --drop-missing."
            )
        logger.warning("Dropped %s, for missing values in %s.", count, where)
    if (~incomplete).sum() < 3:
        raise InputError(f"{table.source} has fewer than 3 complete rows; a fit needs more.")
    return ~incomplete


def _variances(
    table: Table, X: pd.DataFrame, options: Sequence[str], multiplicative: bool
) -> dict[str, float]:
    """``V`` is for every predictor that takes more than two values, and ``NAME=V`` for one."""
    flag = "--log-variance" if multiplicative else "--error-variance"
    given: dict[str, float] = {}
    for option in options:
        name, _, text = option.rpartition("=")
        if "=" in name and not table.find(name):
            raise InputError(f"{flag} {option!r} names several columns; repeat it for each.")
        name = name and table.column(name)
        try:
            variance = float(text)
        except ValueError:
            variance = np.nan
        if not 0 <= variance < np.inf:
            raise InputError(f"{flag} {option!r} is not a variance; write it like 0.2 or bp=0.2.")
        if name in given:
            raise InputError(f"{flag} is given twice for {repr(name) if name else 'all columns'}.")
        if name and name not in X:
            raise InputError(f"{flag} names {name!r}, which is not a predictor of its own.")
        given[name] = variance
    if (common := given.pop("", None)) is None:
        return given
    values = X.to_numpy()
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    binary = ((values == lowest) | (values == highest) | np.isnan(values)).all(axis=0)
    if exact := [name for name in X.columns[binary] if name not in given]:
        logger.info("Taken as free of error, as they hold two values at most: %s.", _quoted(exact))
    return dict.fromkeys(X.columns[~binary], common) | given
