"""A device's battery state, from the fields that zigbee2mqtt and rtl_433 send."""

import math
from collections.abc import Iterator
from contextlib import suppress

from svr_online.config.zone_settings import Signal
from svr_online.service.mqtt.field_values import parse_value
from svr_online.service.mqtt.fields import find_fields, get_children
from svr_online.service.mqtt.payloads import PayloadError
from svr_online.times import DAY, WEEK

# Levels are fractions of a full charge. A cell sags on a cold night and recovers by day, and a flag has no
# margin of its own, so the hysteresis is in time too.
LOW_LEVEL, RECOVERED_LEVEL, REPLACED_LEVEL = 0.15, 0.3, 0.8
RECOVERY_SECONDS = DAY
UNREPORTED_SECONDS = WEEK  # with no battery field for this long, the device has no battery
MAX_LEVEL_COUNT = 50


class BatteryMonitor:
    """Detects a low battery, with hysteresis. It needs no stored state, because the zone stores the fault."""

    def __init__(self, signal: Signal) -> None:
        self._signal = signal
        self._levels: dict[tuple[str, str], tuple[float, float]] = {}
        """The latest (level, monotonic time) for each (topic, field name)."""
        self._sends_volts = False
        self._recovering_since: float | None = None

    def update(self, topic: str, document: object, now: float) -> bool | None:
        """Return whether the battery is low at the monotonic time `now`, or None to keep the last state."""
        for name, level in self._read_levels(document):
            if (topic, name) in self._levels or len(self._levels) < MAX_LEVEL_COUNT:
                self._levels[topic, name] = level, now
        # A device that was renamed or replaced no longer reports on its topic.
        self._levels = {
            key: (level, time)
            for key, (level, time) in self._levels.items()
            if key[0] == topic or now - time < RECOVERY_SECONDS
        }
        lowest = min((level for level, _ in self._levels.values()), default=math.inf)
        if lowest <= RECOVERED_LEVEL:
            self._recovering_since = None
            return True if lowest <= LOW_LEVEL else None
        if self._recovering_since is None:
            self._recovering_since = now
        percentages = [level for (_, name), (level, _) in self._levels.items() if name == "battery"]
        is_replaced = min(percentages, default=0) >= REPLACED_LEVEL
        timeout = RECOVERY_SECONDS if self._levels else UNREPORTED_SECONDS
        return False if is_replaced or now - self._recovering_since >= timeout else None

    def _read_levels(self, document: object) -> Iterator[tuple[str, float]]:
        """Yield (field name, level) from the objects on the path to the signal's field."""
        path, where = self._signal.field, self._signal.where
        for depth in range(max(len(path), 1)):
            for parent in find_fields(document, path[:depth], where):
                for name in ("battery", "battery_low", "battery_ok"):
                    # A nested `battery`, as LoRaWAN decoders send it, is usually in volts.
                    if name in (fields := get_children(parent.value)) and not (name == "battery" and depth):
                        with suppress(PayloadError):
                            if (
                                0
                                <= (level := self._convert_to_level(name, parse_value(fields[name], None, 1)))
                                <= 1
                            ):
                                yield name, level

    def _convert_to_level(self, name: str, value: float) -> float:
        if name != "battery":
            return 1 - value if name == "battery_low" else value
        # Zigbee counts in half percents, so any other fraction of a low value is a voltage.
        if value <= 100 * LOW_LEVEL and value % 0.5:
            self._sends_volts = True
            self._levels = {key: entry for key, entry in self._levels.items() if key[1] != name}
        return math.nan if self._sends_volts else value / 100
