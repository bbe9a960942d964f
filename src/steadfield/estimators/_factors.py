"""A DataFrame's categories as indicator columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_size
from .._types import Floats, Ints
from ..exceptions import InputError

# Text with more values than this is more likely a label than a factor.
MOST_TEXT_LEVELS = 20


@dataclass(frozen=True)
class Factors:
    """The levels of each factor by its place in the table. The first, the commonest, is the base.

    Attributes
    ----------
    names : list of str
        Of the encoded columns: ``"site=north"`` for an indicator.
    sources : int array
        The table's column that each of those comes from.
    """

    levels: dict[int, list[Any]]
    names: list[str]
    sources: Ints

    @classmethod
    def of(cls, X: Any) -> "Factors | None":
        """None unless ``X`` is a DataFrame with categories or text."""
        if not hasattr(X, "select_dtypes") or not X.select_dtypes(exclude=["number", "bool"]).size:
            return None
        levels, names, sources = {}, [], []
        for place, (name, dtype) in enumerate(X.dtypes.items()):
            made = [str(name)]
            if dtype.kind not in "biuf" and (found := _levels(X.iloc[:, place])) is not None:
                levels[place] = found
                made = [f"{name}={level}" for level in found[1:] or found]
            names += made
            sources += [place] * len(made)
        return cls(levels, names, np.array(sources)) if levels else None

    @property
    def numeric_sources(self) -> Ints:
        """``sources``, with -1 for an indicator."""
        return np.where(np.isin(self.sources, list(self.levels)), -1, self.sources)

    def encode(self, X: Any) -> Floats:
        """Numbers and indicators; NaN where a factor has no value."""
        import pandas as pd

        X = pd.DataFrame(X)
        check_size(len(X), len(self.names))
        matrix, numeric = np.empty((len(X), len(self.names))), self.numeric_sources >= 0
        matrix[:, numeric] = X.iloc[:, self.sources[numeric]].to_numpy(float, na_value=np.nan)
        for place, levels in self.levels.items():
            column = X.iloc[:, place]
            codes, absent = (
                pd.Index(levels, dtype=object).get_indexer(column),
                column.isna().to_numpy(),
            )
            if (new := (codes < 0) & ~absent).any():
                raise InputError(
                    f"Column {column.name!r} of X holds {column.iloc[new.argmax()]!r}, which was "
                    "not among its categories in the fit; give such rows a known category."
                )
            indicators = codes[:, None] == np.arange(1, max(len(levels), 2))
            matrix[:, self.sources == place] = np.where(absent[:, None], np.nan, indicators)
        return matrix


def _levels(column: Any) -> list[Any] | None:
    """A factor's values, commonest first, with any unused categories; None if it holds numbers."""
    declared = column.dtype == "category"
    if not declared:
        try:
            column.astype(float)
        except (TypeError, ValueError):
            pass
        else:
            return None
    counts = column.value_counts()
    if not (
        len(counts)
        if declared
        else 2 <= len(counts) <= MOST_TEXT_LEVELS and column.dtype.kind == "O"
    ):
        raise InputError(
            f"Column {column.name!r} of X holds neither numbers nor 2 to {MOST_TEXT_LEVELS} "
            "categories; leave it out, or declare it a factor with astype('category')."
        )
    return sorted(counts.index, key=lambda level: (-counts[level], str(level)))
