"""A result's sources as rows, in the units that people read."""

from typing import Any

import numpy as np

from .result import Result

COLUMNS = (
    *("source", "x_mm", "y_mm", "z_mm", "peak_ms", "peak_nAm"),
    *("direction_x", "direction_y", "direction_z"),
    *("region_long_mm", "region_middle_mm", "region_short_mm", "region_mm3"),
    *("probability", "extent_mm", "mni_x_mm", "mni_y_mm", "mni_z_mm", "mni_region_mm"),
    *(
        "label",
        "label_shares",
        "mri_x_mm",
        "mri_y_mm",
        "mri_z_mm",
        "peak_value",
        "unit",
        "power_change",
    ),
)


def source_table(result: Result) -> list[dict[str, Any]]:
    """Return the rows of ``sources.csv``. What a method does not give is NaN."""
    rows, places = [], result.places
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
            1000 * places.mni[index],
            1000 * places.reaches[index],
        ]
        shares = "; ".join(
            f"{name} {share:.0%}" for name, share in places.shares[index].items() if share >= 0.005
        )
        course = result.map_courses[index]
        row = [index + 1, *values.tolist(), places.labels[index], shares]
        row += [
            *(1000 * places.mri[index]).tolist(),
            float(course[np.abs(course).argmax()]),
            result.unit,
        ]
        row.append(np.nan if result.power_changes is None else float(result.power_changes[index]))
        rows.append(dict(zip(COLUMNS, row, strict=True)))
    return rows
