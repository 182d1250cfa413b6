"""Repair timestamps that were written wrongly, where the order of the rows proves the fault.

Both functions take and return wall-clock seconds in file order, with `NO_TIME` for rows without a time.
"""

import numpy as np
import pandas as pd

from svr_online.errors import UserError
from svr_online.logs.log import NO_TIME, Diagnostics, Integers
from svr_online.times import DAY, HOUR

_HALF_DAY = DAY // 2
_MIN_ORDERED_FRACTION = 0.4  # forward minus backward steps; ordered 6-hourly rows give 0.5
_MAX_CONTINUOUS_INTERVALS = 3  # rows that are at most this many intervals apart have no gap between them


def repair_swapped_dates(wall_times: Integers, lines: Integers, diagnostics: Diagnostics) -> Integers:
    """Swap the day and the month on days 1 to 12, if that removes most of the jumps between dates.

    A spreadsheet in another locale converts the dates that it can parse, and leaves days 13 to 31 as text.
    """
    rows = np.flatnonzero(wall_times != NO_TIME)
    codes, days = pd.factorize(wall_times[rows] // DAY, size_hint=1024)
    dates = pd.DatetimeIndex(days.astype("M8[D]"))
    swappable_mask = np.asarray(dates.day <= 12)
    if swappable_mask.all() or not swappable_mask.any():
        return wall_times
    months = np.asarray((dates.year - 1970) * 12 + dates.day - 1).astype("M8[M]")
    first_days = months.astype("M8[D]").astype(np.int64)
    swapped_days = np.where(swappable_mask, first_days + dates.month - 1, days).astype(np.int64)

    sequence = codes[np.diff(codes, prepend=-1) != 0]
    fixes_file_order = 2 * _count_jumps(swapped_days[sequence]) < _count_jumps(days[sequence])
    # The file may have been sorted by the wrong dates. A real log has a few gaps, hence the margin.
    fixes_calendar = 2 * _count_jumps(np.sort(swapped_days)) + 2 < _count_jumps(np.sort(days))
    if not (fixes_file_order or fixes_calendar):
        return wall_times
    shifts = (swapped_days - days)[codes] * DAY
    diagnostics.add_note(
        f"day and month are swapped on days 1 to 12, first on line {lines[rows[shifts != 0][0]]}. "
        "They were swapped back, because only then does one day follow another"
    )
    repaired = wall_times.copy()
    repaired[rows] += shifts
    return repaired


def _count_jumps(days: Integers) -> int:
    """Count the consecutive elements of `days` that differ by more than one day."""
    return int(np.count_nonzero(np.abs(np.diff(days)) > 1))


def repair_twelve_hour_clock(wall_times: Integers, lines: Integers, diagnostics: Diagnostics) -> Integers:
    """Move afternoon rows by 12 hours if the times are on a 12-hour clock without AM or PM.

    Noon is where the time wraps around within a date. Rows whose half of the day cannot be determined become
    `NO_TIME`; if they are the majority, `UserError` is raised.
    """
    rows = np.flatnonzero(wall_times != NO_TIME)
    steps = np.diff(wall_times[rows])
    if not steps.any() or (wall_times[rows] % DAY).max() >= _HALF_DAY + HOUR:
        return wall_times
    dial_steps = np.diff(wall_times[rows] // DAY * DAY + wall_times[rows] % _HALF_DAY)
    direction = np.sign(dial_steps).sum() / max(int(np.count_nonzero(dial_steps)), 1)
    rows = rows[::-1] if direction < 0 else rows
    max_step = _MAX_CONTINUOUS_INTERVALS * float(np.median(np.abs(steps[steps != 0])))
    hours = set(wall_times[rows] % DAY // HOUR)
    is_ordered = abs(direction) >= _MIN_ORDERED_FRACTION
    covers_dial = len(hours) == 12 and np.ptp(wall_times[rows] // DAY) > 0
    # Rows that were sorted by their 12-hour times look ordered too, but 1 never follows 12.
    is_resolvable = is_ordered and (
        covers_dial and 12 not in hours if 0 in hours else _has_one_after_twelve(wall_times[rows], max_step)
    )
    if not (is_resolvable or (covers_dial and not {0, 12} <= hours)):
        return wall_times

    resolved = (
        _resolve_half_days(wall_times[rows], max_step) if is_resolvable else np.full(len(rows), NO_TIME)
    )
    unresolved_rows = rows[resolved == NO_TIME]
    if 2 * len(unresolved_rows) > len(rows):
        raise UserError(
            "its times are on a 12-hour clock without AM or PM, and the order of its rows does not tell "
            "mornings from afternoons. Export it with a 24-hour clock."
        )
    diagnostics.add_note(
        "its times are on a 12-hour clock without AM or PM, so noon was found from the row order"
    )
    diagnostics.record_skipped_lines(lines[unresolved_rows], "whose time could be AM or PM")
    repaired = wall_times.copy()
    repaired[rows] = resolved
    return repaired


def _has_one_after_twelve(wall_times: Integers, max_step: float) -> bool:
    """Return whether the time wraps from hour 12 to an early hour of the same date, without a gap."""
    steps = np.diff(wall_times)
    wrap_mask = (wall_times[:-1] % DAY >= _HALF_DAY) & (np.diff(wall_times // DAY) == 0) & (steps < -3 * HOUR)
    return bool((wrap_mask & (steps + _HALF_DAY <= max_step)).any())


def _resolve_half_days(wall_times: Integers, max_step: float) -> Integers:
    """Return 24-hour times for chronological 12-hour times, with `NO_TIME` where AM or PM is unknown."""
    days, dial_seconds = wall_times // DAY, wall_times % _HALF_DAY
    starts_date = np.diff(days, prepend=days[0] - 1) != 0
    run_codes, first_rows = np.cumsum(starts_date) - 1, np.flatnonzero(starts_date)
    # The end of summer time sets the clock back by up to an hour, which is not noon.
    wraps = np.cumsum(~starts_date & (np.diff(dial_seconds, prepend=0) < -HOUR))
    wraps -= wraps[first_rows][run_codes]
    wrap_counts = np.maximum.reduceat(wraps, first_rows)

    # A date without a noon is a morning if it continues the previous date, or an afternoon if the next does.
    midnight_steps = np.diff(days * DAY + dial_seconds)[first_rows[1:] - 1] - _HALF_DAY
    is_continuous = (midnight_steps >= 0) & (midnight_steps <= max_step)
    is_morning, is_afternoon = np.append(False, is_continuous), np.append(is_continuous, False)
    is_resolved = (wrap_counts == 1) | ((wrap_counts == 0) & (is_morning != is_afternoon))
    half_days = wraps + ((wrap_counts == 0) & is_afternoon)[run_codes]
    repaired: Integers = days * DAY + half_days * _HALF_DAY + dial_seconds
    repaired[~is_resolved[run_codes]] = NO_TIME
    return repaired
