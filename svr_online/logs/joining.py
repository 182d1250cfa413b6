"""Join the segments of all tables and files by time, into series with unique names."""

from pathlib import Path

import numpy as np
import pandas as pd

from svr_online.logs import size_limits
from svr_online.logs.header import deduplicate_names
from svr_online.logs.labels import VALUE_NAME, get_label_rank
from svr_online.logs.log import LeftOut, Series, fold_name
from svr_online.logs.segments import Segment

_MIN_AGREEMENT = 0.9  # fraction of overlapping readings that are equal if two segments are copies of one log


def join_segments(segments: list[Segment]) -> tuple[dict[str, Series], list[LeftOut]]:
    """Return the series by name, and a record of the duplicate readings that were dropped.

    Segments with equal names are concatenated, unless they have different readings for the same period.
    """
    groups_by_name: dict[tuple[str, ...], list[list[Segment]]] = {}
    for segment in segments:
        labels = sorted(fold_name(label) for label in segment.labels.values() if label)
        groups = groups_by_name.setdefault((fold_name(segment.column), *labels), [])
        if group := next(
            (members for members in groups if not any(_is_conflict(segment, other) for other in members)),
            None,
        ):
            group.append(segment)
        else:
            groups.append([segment])
    all_groups = [group for groups in groups_by_name.values() for group in groups]
    size_limits.MAX_SERIES.check(len(all_groups), "The log")

    signals, duplicates = {}, []
    for name, group in zip(_build_names([group[0] for group in all_groups]), all_groups, strict=True):
        group.sort(key=lambda segment: segment.timestamps[0])
        signals[name] = _build_series(name, group)
        if count := sum(len(segment.timestamps) for segment in group) - len(signals[name].stamps):
            reason = f"of {name!r} whose time comes again in another file or table"
            duplicates.append(LeftOut(group[0].source, "reading", reason, count))
    return signals, duplicates


def _is_conflict(first: Segment, second: Segment) -> bool:
    """Return whether two segments have different units, or different readings for the same period."""
    if first.unit and second.unit and first.unit != second.unit:
        return True
    start = max(first.timestamps[0], second.timestamps[0])
    end = min(first.timestamps[-1], second.timestamps[-1])
    if 2 * (end - start) < min(np.ptp(first.timestamps), np.ptp(second.timestamps)):
        return False  # under half of the shorter one overlaps
    _, first_indices, second_indices = np.intersect1d(
        first.timestamps, second.timestamps, assume_unique=True, return_indices=True
    )
    overlap_count = min(
        np.count_nonzero((segment.timestamps >= start) & (segment.timestamps <= end))
        for segment in (first, second)
    )
    equal_count = np.count_nonzero(first.values[first_indices] == second.values[second_indices])
    return bool(equal_count < _MIN_AGREEMENT * overlap_count)


def _build_series(name: str, segments: list[Segment]) -> Series:
    """Concatenate `segments`, keeping the last value at each timestamp."""
    unit = next((segment.unit for segment in segments if segment.unit), None)
    if len(segments) == 1:
        return Series(name, segments[0].timestamps, segments[0].values, unit)
    readings = (
        pd.concat(pd.Series(segment.values, segment.timestamps) for segment in segments)
        .groupby(level=0)
        .last()
    )
    return Series(name, readings.index.to_numpy(copy=True), np.array(readings, np.float64), unit)


def _build_names(segments: list[Segment]) -> list[str]:
    """Name each of `segments` by its base name, plus the labels and path parts needed for uniqueness."""
    names = [_get_base_name(segment) for segment in segments]
    keys = sorted(dict.fromkeys(key for segment in segments for key in segment.labels), key=get_label_rank)
    qualifiers = [[segment.labels.get(key, "") for segment in segments] for key in keys]
    paths = [Path(segment.source) for segment in segments]
    qualifiers += [[path.name if path.name.endswith("]") else path.stem for path in paths]]
    qualifiers += [[path.parent.name for path in paths]]
    for qualifier in qualifiers:
        qualifiers_by_name: dict[str, set[str]] = {}
        for name, text in zip(names, qualifier, strict=True):
            qualifiers_by_name.setdefault(name, set()).add(text)
        names = [
            f"{name} {text}".strip() if len(qualifiers_by_name[name]) > 1 else name
            for name, text in zip(names, qualifier, strict=True)
        ]
    return deduplicate_names(names)


def _get_base_name(segment: Segment) -> str:
    """Return the column name of `segment`, or its best label if the column is a generic `value`."""
    if not VALUE_NAME.fullmatch(segment.column):
        return segment.column
    texts = (segment.labels[key] for key in sorted(segment.labels, key=get_label_rank))
    return next((text for text in texts if text and not VALUE_NAME.fullmatch(text)), segment.column)
