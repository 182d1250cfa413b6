"""The binary encoding of samples, and the layout that keeps them readable after settings change."""

import json
import math
import struct
import zlib
from functools import lru_cache
from typing import NamedTuple, Self

from svr_online.sample import Sample
from svr_online.zone import Zone

# Timestamp, measured, trusted, flags, faulty steps. Then follow the values, the plans and a CRC-32.
_HEADER = struct.Struct("<q??Bi")
_AFTER_JUMP, _ACCEPTED, _HUNDREDTHS = 1, 2, 4  # the flags; format 1 had only the first
_NAN_SENTINEL = -(2**15)  # the NaN sentinel in the fixed-point encoding


class SampleLayout(NamedTuple):
    """The step and the signals that define the meaning of a stored sample's values."""

    step: int
    signals: tuple[str, ...]
    """The signal names, with the target at index 0."""
    planned: tuple[str, ...]
    leads: tuple[int, ...]
    """The lead times of the plans' values, in seconds."""

    @classmethod
    def from_zone(cls, zone: Zone) -> Self:
        settings = zone.settings
        leads = settings.horizons.plan_seconds if settings.known_ahead else ()
        return cls(settings.step, settings.sample_signals, tuple(settings.known_ahead), tuple(leads))

    @staticmethod
    @lru_cache(maxsize=64)
    def parse_json(text: str) -> SampleLayout:
        step, *names = json.loads(text)
        return SampleLayout(step, *map(tuple, names))


class StoredSample(NamedTuple):
    """A sample with its layout and its packed forecast."""

    layout: SampleLayout
    sample: Sample
    forecast: bytes = b""
    """The forecast points that the live page shows. Their retention is much shorter than the sample's."""


def pack_sample(sample: Sample) -> bytes:
    """Encode `sample` losslessly, so that a relearned model equals the original."""
    planned = [value for plan in sample.planned for value in plan]
    hundredths = _encode_hundredths(planned)
    flags = _AFTER_JUMP * sample.after_jump | _ACCEPTED * sample.accepted | _HUNDREDTHS * bool(hundredths)
    data = _HEADER.pack(sample.time, sample.measured, sample.trusted, flags, sample.faulty_steps)
    values = [sample.target, *sample.inputs, *sample.step_means]
    data += struct.pack(
        _build_struct_format(len(values), len(planned), flags), *values, *(hundredths or planned)
    )
    return data + _compute_checksum(data)


def unpack_sample(blob: bytes, layout: SampleLayout) -> Sample:
    """Decode `blob`. Raise ValueError if it is corrupt or does not match `layout`."""
    data, input_count, lead_count = blob[:-4], len(layout.signals) - 1, len(layout.leads)
    if _compute_checksum(data) != blob[-4:]:
        raise ValueError("sample checksum mismatch")
    try:
        timestamp, measured, trusted, flags, faulty_steps = _HEADER.unpack_from(data)
        struct_format = _build_struct_format(1 + 2 * input_count, len(layout.planned) * lead_count, flags)
        target, *numbers = struct.unpack(struct_format, data[_HEADER.size :])
    except struct.error:
        raise ValueError(f"sample of {len(blob)} bytes does not match {layout}") from None
    values, duty_cycles, planned = (
        numbers[:input_count],
        numbers[input_count : 2 * input_count],
        numbers[2 * input_count :],
    )
    if flags & _HUNDREDTHS:
        planned = [math.nan if value == _NAN_SENTINEL else value / 100 for value in planned]
    plans = [planned[start : start + lead_count] for start in range(0, len(planned), lead_count or 1)]
    after_jump, accepted = bool(flags & _AFTER_JUMP), bool(flags & _ACCEPTED)
    return Sample(
        timestamp, target, values, duty_cycles, measured, trusted, plans, faulty_steps, after_jump, accepted
    )


def _build_struct_format(value_count: int, planned_count: int, flags: int) -> str:
    return f"<{value_count}d{planned_count}{'h' if flags & _HUNDREDTHS else 'd'}"


def _encode_hundredths(values: list[float]) -> list[int] | None:
    """Return `values` as 16-bit hundredths, or None if that is lossy. Plans dominate a sample's size."""
    hundredths = []
    for value in values:
        if math.isnan(value):
            hundredths.append(_NAN_SENTINEL)
        elif abs(value) * 100 < -_NAN_SENTINEL - 1 and (scaled := round(value * 100)) / 100 == value:
            hundredths.append(scaled)
        else:
            return None
    return hundredths


def _compute_checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")
