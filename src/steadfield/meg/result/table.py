"""A result's sources as rows, in the units that people read."""

import numpy as np

from .result import Result

COLUMNS = (
    *("source", "x_mm", "y_mm", "z_mm", "peak_ms", "peak_nAm"),
    *("direction_x", "direction_y", "direction_z"),
    *("region_long_mm", "region_middle_mm", "region_short_mm", "region_mm3"),
    *("probability", "extent_mm"),
)


def source_table(result: Result) -> list[dict[str, float]]:
    """Return the rows of ``sources.csv``. What a method does not give is NaN."""
    rows = []
    for index, (moment, axes) in enumerate(
        zip(result.moments, 1000 * result.region_axes, strict=True)
    ):
        peak = np.linalg.norm(moment, axis=0).argmax()
        size = np.linalg.norm(moment[:, peak])
        values = np.r_[
            1000 * result.positions[index],
            1000 * result.times[peak],
            1e9 * size,
            moment[:, peak] / (size or 1),
            axes,
            4 / 3 * np.pi * axes.prod(),
            result.probabilities[index],
            1000 * result.extents[index],
        ]
        rows.append(dict(zip(COLUMNS, [index + 1, *values.tolist()], strict=True)))
    return rows
