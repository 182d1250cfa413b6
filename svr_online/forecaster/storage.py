"""`Forecaster`'s file format. It holds only plain data, so loading a file executes no code."""

import json
from datetime import timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from svr_online.codec import decode_snapshot, encode_snapshot
from svr_online.config.zone_settings import ZoneSettings
from svr_online.stateful import Snapshot

SIGNATURE = b"svr-online forecaster 1\n"


def write_file(path: Path, settings: ZoneSettings, zone: tzinfo, state: Snapshot) -> None:
    """Write `settings`, `zone` and `state` to `path`, replacing an existing file atomically."""
    fields = settings.model_dump(exclude={"model"}, exclude_defaults=True, mode="json")
    fields["model"] = {name: getattr(settings.model, name) for name in settings.model.model_fields_set}
    try:
        json.dumps(fields)
    except TypeError:
        raise ValueError("a kernel object cannot be saved; give the kernel as a name or a mapping") from None
    partial_path = path.with_name(f"{path.name}.partial")
    partial_path.write_bytes(
        SIGNATURE
        + encode_snapshot({"settings": fields, "timezone": _serialise_timezone(zone), "state": state})
    )
    partial_path.replace(path)


def read_file(path: Path) -> tuple[ZoneSettings, tzinfo, Snapshot]:
    """Return the settings, the time zone and the state that are stored at `path`."""
    data = path.read_bytes()
    stored = decode_snapshot(data.removeprefix(SIGNATURE)) if data.startswith(SIGNATURE) else None
    if stored is None:
        raise ValueError(f"{path} was not written by Forecaster.save, or has been damaged")
    name = stored["timezone"]
    zone = ZoneInfo(name) if isinstance(name, str) else timezone(timedelta(seconds=name))
    return ZoneSettings.model_validate(stored["settings"]), zone, stored["state"]


def _serialise_timezone(zone: tzinfo) -> str | float:
    """Return the UTC offset of `zone` in seconds if it is fixed, and otherwise its IANA name."""
    if (offset := zone.utcoffset(None)) is not None:
        return offset.total_seconds()
    if str(zone) not in available_timezones():
        raise ValueError(f"the time zone {zone} has no name to save; give it as a name or a ZoneInfo")
    return str(zone)
