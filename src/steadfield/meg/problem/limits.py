"""The largest inputs that are accepted. At these sizes a run fits in 8 GB."""

from typing import Any

from ...exceptions import InputError

MAX_LEAD_FIELD = 10**8  # values: 109,000 free locations under 306 channels
MAX_MAP = 10**8  # values of a current at every location and time
MAX_TRIAL = 2 * 10**7  # values in one trial or average: 65 s of 306 channels at 1 kHz
MAX_TRIALS = 4 * 10**8  # values in all trials: 1,860 of 0.7 s, likewise
MAX_JOINT = 48  # conditions times runs
MAX_DRAWS = 10_000


def check_lead_field_size(channels: int, columns: int) -> None:
    if channels * columns > MAX_LEAD_FIELD:
        raise InputError(
            f"A lead field of {channels} channels and {columns:,} columns is past the limit of "
            f"{MAX_LEAD_FIELD:.0e} values; use fewer locations, as with a larger `spacing_mm`."
        )


def check_joint_size(recordings: int, lead_field_values: int) -> None:
    if recordings > MAX_JOINT or lead_field_values > 2 * MAX_LEAD_FIELD:
        raise InputError(
            f"A joint fit takes at most {MAX_JOINT} recordings, whose lead fields hold at most "
            f"{2 * MAX_LEAD_FIELD:.0e} values; pool some conditions, or use fewer locations."
        )


def check_map_size(columns: int, samples: int) -> None:
    if columns * samples > MAX_MAP:
        raise InputError(
            f"A map of {columns:,} currents at {samples:,} times is past the limit of "
            f"{MAX_MAP:.0e} values; narrow the window with `tmin` and `tmax`, or use fewer "
            "locations."
        )


def check_recording_size(trials: int, channels: int, samples: int) -> None:
    if channels * samples > MAX_TRIAL:
        raise InputError(
            f"{channels} channels of {samples:,} samples are past the limit of {MAX_TRIAL:.0e} "
            "values; crop or decimate the data."
        )
    if trials * channels * samples > MAX_TRIALS:
        raise InputError(
            f"The {trials} trials hold over {MAX_TRIALS:.0e} values; check the events, shorten or "
            "decimate the trials, or give their average."
        )


def check_trials_together(recordings: list[Any]) -> None:
    sizes = [
        len(getattr(each, "events", "1")) * len(each.ch_names) * len(each.times)
        for each in recordings
    ]
    if sum(sizes) > MAX_TRIALS:
        raise InputError(
            f"The conditions and runs together hold over {MAX_TRIALS:.0e} values; give fewer, or "
            "their averages."
        )


def check_draws(count: int, name: str) -> int:
    if count > MAX_DRAWS:
        raise InputError(f"`{name}` may be at most {MAX_DRAWS:,}, not {count:,}.")
    return count
