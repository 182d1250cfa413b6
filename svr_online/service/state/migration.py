"""Migration of the zone and clock snapshots that earlier releases stored.

Obsolete snapshot keys appear only in this module. A snapshot records its own format, because it is
rewritten at its zone's next step, whereas the file's format is raised as soon as the file is opened.
"""

from collections.abc import Callable, Iterator
from typing import Any

from svr_online.alerts.alert import Alert, Kind, Level
from svr_online.config.limit_settings import Limits
from svr_online.service.state import schema
from svr_online.service.state.samples import SampleLayout
from svr_online.signals.signal_status import Fault
from svr_online.stateful import Snapshot

RENAMED_KEYS: dict[str, dict[str, str]] = {
    "clock": {
        "booted": "boot_time",
        "newest": "newest_timestamp",
        "leads": "timestamp_residuals",
        "held": "unconfirmed_points",
        "seen": "accepted_points",
    },
    "zone.grid": {"waiting": "pending_readings"},
    "zone.grid.channels": {
        "rhythm": "reporting_interval",
        "stamp": "timestamp",
        "heard_at": "received_at",
        "fresh": "has_new_reading",
        "doubted_at": "suspect_timestamp",
    },
    "zone.grid.channels.guard": {
        "doubted": "suspect_value",
        "doubted_at": "suspect_timestamp",
        "confirmations": "confirmation_count",
        "changes": "change_count",
        "usual_flat": "mean_flat_seconds",
        "longest_flat": "max_flat_seconds",
        "usual_change": "mean_change",
        "smallest_change": "min_change",
        "earlier_smallest_change": "previous_min_change",
        "course": "daily_profile",
    },
    "zone.grid.channels.rhythm": {"shortest": "min_interval", "longest": "max_interval"},
    "zone.grid.plans": {"rhythm": "reporting_interval"},
    "zone.grid.plans.rhythm": {"shortest": "min_interval", "longest": "max_interval"},
    "zone.heater": {
        "moved_at": "changed_at",
        "judged_at": "checked_at",
        "found": "has_shortfall",
        "urgent": "is_urgent",
    },
    "zone.limits": {"calm_since": "clear_since", "doubted": "is_suspect"},
}
"""Maps the key path of an object in a format 2 snapshot to its old and new keys. Paths omit list indices."""


def migrate_snapshot(
    snapshot: Snapshot, limits: Limits, load_checkpoint: Callable[[], Snapshot | None]
) -> Snapshot:
    """Return `snapshot` with the keys of the current format. New fields are not added.

    Only format 1 needs `limits` and `load_checkpoint`, which must return None unless the checkpoint has
    learned every stored sample.
    """
    if snapshot.get("format") == schema.FORMAT:
        return snapshot
    if "active" not in snapshot["zone"]:
        layout = SampleLayout.parse_json(snapshot["layout"])
        snapshot = snapshot | {"zone": _upgrade_format_1(snapshot["zone"], load_checkpoint(), layout, limits)}
    return snapshot | {key: _rename_keys(snapshot[key], key) for key in ("zone", "clock")}


def _rename_keys(value: Any, key_path: str) -> Any:
    """Apply `RENAMED_KEYS` recursively to `value`, which is at `key_path` in the snapshot."""
    if isinstance(value, list):
        return [_rename_keys(element, key_path) for element in value]
    if isinstance(value, dict):
        new_keys = RENAMED_KEYS.get(key_path, {})
        return {
            new_keys.get(key, key): _rename_keys(child, f"{key_path}.{key}") for key, child in value.items()
        }
    return value


def _upgrade_format_1(
    zone: Snapshot, checkpoint: Snapshot | None, layout: SampleLayout, limits: Limits
) -> Snapshot:
    """Return `zone` in format 2. Format 1 has no active alerts and no limits, and numbers levels from −1."""
    target, grid = layout.signals[0], zone["grid"]
    detectors = [
        detector | {"limit": limit, "severity": 0 if limit is None else detector["rank"] + 1}
        for detector, limit in zip(zone["limits"], (limits.low, limits.high), strict=True)
    ]
    # Format 1 has no timestamp of a sensor's last message. A frozen sensor is still sending.
    channels = [
        channel | {"heard_at": grid["step_end"] - layout.step}
        if channel["fault"] == Fault.FROZEN
        else channel
        for channel in grid["channels"]
    ]
    alerts = [*_extract_limit_alerts(detectors, target), *_extract_drift_alerts(checkpoint, target)]
    return {
        "grid": grid | {"channels": channels},
        "limits": detectors,
        "active": {"alerts": [alert._asdict() for alert in alerts]},
    }


def _extract_limit_alerts(detectors: list[Snapshot], target: str) -> Iterator[Alert]:
    for kind, detector in zip((Kind.TOO_COLD, Kind.TOO_HOT), detectors, strict=True):
        if detector["severity"]:
            level = list(Level)[detector["rank"]]
            alert = Alert(kind, level, target, None, detector["limit"], detector["minutes"])
            yield alert._replace(began=detector["since"], since=detector["since"])


def _extract_drift_alerts(checkpoint: Snapshot | None, target: str) -> Iterator[Alert]:
    detector = checkpoint["model"].get("response") if checkpoint else None
    if detector and detector["direction"]:
        kind = Kind.WARMER_THAN_EXPECTED if detector["direction"] > 0 else Kind.COLDER_THAN_EXPECTED
        yield Alert(kind, Level.WARNING, target, began=detector["since"], since=detector["since"])
