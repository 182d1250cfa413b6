"""`check --listen`: printing each signal's result for the messages on its topic."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import tzinfo

import aiomqtt

from svr_online.config import Config
from svr_online.errors import UserError
from svr_online.service.mqtt.access import AccessDenials, EchoCollector, find_denied_writes, subscribe_topics
from svr_online.service.mqtt.connector import Connector, wait_for_disconnect
from svr_online.service.mqtt.handler import Message, build_zone_topic
from svr_online.service.mqtt.payloads import PayloadError
from svr_online.service.mqtt.router import Router, RoutingResult
from svr_online.service.mqtt.signal_reader import SignalReader
from svr_online.service.readings import Batch, Schedule, SourceFault, read_clocks
from svr_online.signals.timezones import find_timezone, format_iso_timestamp
from svr_online.temperature import CELSIUS

MIN_REPORTED_SKEW_SECONDS = 120
SHOWN_PLAN_POINT_COUNT = 3


class Listener:
    """Prints readings as they arrive. It has its own client id, so it can run beside the daemon."""

    def __init__(self, config: Config, write_line: Callable[[str], None]) -> None:
        self._connector = Connector(config.mqtt)
        self._timezone = find_timezone(config.timezone)
        self._router = Router(config.enabled_zones, self._timezone)
        self._write_line = write_line
        self._probe = Message(build_zone_topic(config.client_id, "check"), "")
        self._echo_collector = EchoCollector()

    @property
    def missing_signal_messages(self) -> list[str]:
        return [
            f"{reader.zone}.{reader.name}: no reading yet on {topic}"
            for topic, readers in self._router.readers.items()
            for reader in readers
            if not reader.has_read
        ]

    async def listen(self, seconds: float | None) -> None:
        try:
            async with self._connector.create_client(receive=self._print_results) as client:
                denials = AccessDenials(
                    await subscribe_topics(client, self._router.readers),
                    await self._probe_write_access(client),
                )
                if error_message := denials.format_error():
                    raise UserError(error_message)
                self._write_line(f"Listening to the broker at {self._connector.address}. Stop with Ctrl-C.")
                with suppress(TimeoutError):
                    await asyncio.wait_for(wait_for_disconnect(client), seconds)
        except aiomqtt.MqttError as error:
            raise UserError(self._connector.format_error(error)) from None

    async def _probe_write_access(self, client: aiomqtt.Client) -> set[str]:
        """Return the probe's topic if it is denied. No consumer of the daemon's messages reads that topic."""
        payloads = await self._echo_collector.collect_payloads(client, [self._probe.topic], [self._probe])
        return (
            set() if payloads[self._probe.topic] else await find_denied_writes(self._connector, [self._probe])
        )

    def _print_results(self, topic: str, payload: bytes, retained: bool) -> None:
        self._echo_collector.on_message(topic, payload)
        for result in self._router.route(topic, payload, read_clocks(), retained):
            if isinstance(result.outcome, SourceFault) and not result.outcome.is_present:
                continue
            origin = f"{topic!r}, retained" if retained else repr(topic)
            text = _format_result(result, self._timezone)
            self._write_line(f"{result.reader.zone}.{result.reader.name}: {text} ({origin})")


def _format_result(result: RoutingResult, timezone: tzinfo) -> str:
    reader, document, outcome = result
    if isinstance(outcome, Schedule):
        return _format_plan(outcome, _get_unit_suffix(reader), timezone)
    if isinstance(outcome, SourceFault):
        return "its battery is low"
    if isinstance(outcome, PayloadError):
        has_value = document is not None and outcome.reason in ("unreadable", "not_a_number")
        return (
            f"{_format_raw_value(result)} -> nothing, as {outcome}" if has_value else f"nothing, as {outcome}"
        )
    source = _format_raw_value(result)
    if isinstance(outcome, Batch):
        source, outcome = f"{len(outcome.readings)} readings, of which the last", outcome.readings[-1]
    text = f"{source} -> {outcome.value:g}{_get_unit_suffix(reader)}"
    if outcome.timestamp is None:
        return text + (", with no readable time" if reader.signal.time_field else "")
    text += f" at {format_iso_timestamp(outcome.timestamp, timezone)}"
    if abs(skew_seconds := outcome.timestamp - outcome.arrived.wall) > MIN_REPORTED_SKEW_SECONDS:
        direction = "ahead of" if skew_seconds > 0 else "behind"
        text += f", {abs(skew_seconds) / 60:,.0f} min {direction} this machine's clock"
    return text


def _format_plan(plan: Schedule, unit_suffix: str, timezone: tzinfo) -> str:
    """Return the next values of `plan`, by which a wrong unit or time zone can be recognised."""
    text = f"a plan of {len(plan.points)} points"
    if not (future_points := sorted(point for point in plan.points if point[0] >= plan.arrived.wall)):
        return f"{text}, none of which is still to come"
    next_values = ", ".join(
        f"{value:.4g}{unit_suffix} at {format_iso_timestamp(int(timestamp), timezone)}"
        for timestamp, value in future_points[:SHOWN_PLAN_POINT_COUNT]
    )
    return f"{text} until {format_iso_timestamp(int(future_points[-1][0]), timezone)}; next {next_values}"


def _get_unit_suffix(reader: SignalReader) -> str:
    return f" {CELSIUS}" if reader.is_target or reader.signal.is_temperature else ""


def _format_raw_value(result: RoutingResult) -> str:
    return repr(result.reader.get_raw_value(result.document))[:40]
