"""Routing a message to its signals. It is decoded once, however many zones read it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import tzinfo
from functools import lru_cache
from typing import NamedTuple

from aiomqtt import Topic

from svr_online.config.topics import OWN_PREFIX
from svr_online.config.zone_settings import ZoneSettings
from svr_online.service.mqtt.battery import BatteryMonitor
from svr_online.service.mqtt.payloads import PayloadError, decode_payload
from svr_online.service.mqtt.signal_reader import SignalReader
from svr_online.service.readings import Batch, ClockReading, Reading, Schedule, SourceFault
from svr_online.signals.signal_status import Fault

# Topic levels under which zigbee2mqtt, Shelly, ESPHome and Tasmota take commands, or publish no state.
_NON_STATE_LEVELS = frozenset({"set", "get", "command", "cmnd", "availability"})


class RoutingResult(NamedTuple):
    """One signal's item from a message, or the reason why there is none."""

    reader: SignalReader
    document: object
    outcome: Reading | Batch | Schedule | SourceFault | PayloadError


class Router:
    """The table of the signals that read each topic."""

    def __init__(self, zones: Mapping[str, ZoneSettings], timezone: tzinfo) -> None:
        self.readers: dict[str, list[SignalReader]] = defaultdict(list)
        """By topic filter."""
        for zone, settings in zones.items():
            for name, signal in settings.signals.items():
                if signal.topic:
                    self.readers[signal.topic].append(SignalReader(zone, name, settings, timezone))
        self._wildcard_filters = [topic for topic in self.readers if "+" in topic or "#" in topic]
        self._get_readers = lru_cache(maxsize=10_000)(self._match_readers)
        # A device that feeds several signals has one battery, which is reported for a target if possible.
        owners: dict[str, SignalReader] = {}
        for topic, readers in self.readers.items():
            for reader in sorted(readers, key=lambda reader: not reader.is_target):
                owners.setdefault(json.dumps([topic, reader.signal.where], default=str), reader)
        self._battery_monitors = {reader: BatteryMonitor(reader.signal) for reader in owners.values()}
        self._battery_states: dict[SignalReader, bool] = {}

    @property
    def timestamped_topics(self) -> list[str]:
        """The filters whose readings all use their payload timestamps, and so are useful as a backlog."""
        return [
            topic
            for topic, readers in self.readers.items()
            if all(reader.needs_timestamp for reader in readers)
        ]

    def route(
        self, topic: str, payload: bytes, arrived: ClockReading, retained: bool
    ) -> Iterator[RoutingResult]:
        """Yield a result for each signal that reads `topic`, and one for each change of a battery state."""
        if not (readers := self._get_readers(topic)):
            return
        try:
            document = decode_payload(payload)
        except PayloadError as error:
            for reader in readers:
                yield RoutingResult(reader, None, error)
            return
        for reader in readers:
            try:
                yield RoutingResult(reader, document, reader.read(topic, document, arrived, retained))
            except PayloadError as error:
                yield RoutingResult(reader, document, error)
            # Under a wildcard, a retained message may be that of a device that was removed long ago.
            if not retained or topic == reader.signal.topic:
                yield from self._check_battery(reader, topic, document, arrived)

    def _check_battery(
        self, reader: SignalReader, topic: str, document: object, arrived: ClockReading
    ) -> Iterator[RoutingResult]:
        monitor = self._battery_monitors.get(reader)
        # A signal with no monitor may have had one, and a stored fault, under an earlier configuration.
        is_low = monitor.update(topic, document, arrived.monotonic) if monitor else False
        if is_low is not None and is_low != self._battery_states.get(reader):
            self._battery_states[reader] = is_low
            yield RoutingResult(
                reader, document, SourceFault(reader.name, Fault.LOW_BATTERY, is_low, arrived)
            )

    def _match_readers(self, topic: str) -> list[SignalReader]:
        if topic.startswith(OWN_PREFIX):
            return []
        # A wildcard never stands for a level that marks a command, but a filter may name one.
        non_state_levels = _NON_STATE_LEVELS.intersection(topic.split("/"))
        filters = [
            topic_filter
            for topic_filter in self._wildcard_filters
            if Topic(topic).matches(topic_filter) and non_state_levels.issubset(topic_filter.split("/"))
        ]
        return [reader for topic_filter in (topic, *filters) for reader in self.readers.get(topic_filter, ())]
