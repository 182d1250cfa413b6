"""The notification policy of a whole site."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple

from svr_online.config.zone_settings import ZoneSettings
from svr_online.notifications.batching import batch_messages
from svr_online.notifications.messages import Message
from svr_online.notifications.zone_policy import ZonePolicy, ZoneState
from svr_online.notifications.zone_report import ZoneReport

LINK_TIMEOUT_SECONDS = 15 * 60
MIN_OUTAGE_SECONDS = 10  # a broker restarts within this, so a shorter failure explains no silent sensor
TOKEN_BYTES = 16


class LinkFailure(NamedTuple):
    """Why no readings can arrive, and for how many seconds that has been so without a break."""

    error_message: str
    seconds: float


@dataclass
class PolicyState:
    """All that must be stored to continue after a restart."""

    zones: dict[str, ZoneState] = field(default_factory=dict)
    unbatched: list[Message] = field(default_factory=list)
    tokens: dict[str, list[str]] = field(default_factory=dict)
    """The page ids that each token acknowledges."""


def create_token() -> str:
    return secrets.token_urlsafe(TOKEN_BYTES)


class NotificationPolicy:
    """Takes the zones' reports and the grower's commands, and collects the messages that they call for."""

    def __init__(
        self,
        zones: Mapping[str, ZoneSettings],
        timezone: tzinfo,
        state: PolicyState | None = None,
        create_id: Callable[[], str] = create_token,
    ) -> None:
        """`state` is changed in place. `create_id` makes tokens, so its results must be unguessable."""
        self.state, self._create_id = state or PolicyState(), create_id
        self.zones: dict[str, ZonePolicy] = {}
        self._is_outage = False
        self.set_zones(zones, timezone)

    def set_zones(self, zones: Mapping[str, ZoneSettings], timezone: tzinfo) -> None:
        """Add and remove zones. One that remains keeps its settings until `configure_zone`."""
        self.state.zones = {name: self.state.zones.get(name) or ZoneState() for name in zones}
        self.zones = {name: policy for name, policy in self.zones.items() if name in zones}
        self._duplicate_inputs = find_duplicate_inputs(zones)
        for name, settings in zones.items():
            if name not in self.zones:
                self.configure_zone(name, settings, timezone)

    def configure_zone(self, name: str, settings: ZoneSettings, timezone: tzinfo) -> None:
        """Apply `settings` to the next reports of the zone `name`. Pausing it closes its incidents."""
        if not settings.enabled:
            self.state.zones[name] = ZoneState()
        self.zones[name] = ZonePolicy(name, settings, timezone, self.state.zones[name], self._create_id)

    def process_reports(
        self, zone: str, reports: Sequence[ZoneReport], wall_time: float, link: LinkFailure | None = None
    ) -> None:
        """Process the `reports` that `zone` has made since the last call. Silences follow `wall_time`."""
        policy, duplicates = self.zones[zone], self._duplicate_inputs[zone]
        seconds = link.seconds if link else 0
        self._is_outage = seconds >= LINK_TIMEOUT_SECONDS or (
            seconds >= MIN_OUTAGE_SECONDS and (self._is_outage or policy.has_unreported_silence(reports))
        )
        link_error = link.error_message if link and self._is_outage else None
        reports = [
            report._replace(
                alerts=tuple(alert for alert in report.alerts if alert.signal not in duplicates),
                # Earlier reports are from a backlog, and nothing says how the link was then.
                link_error=link_error if reports[-1].time - report.time < MIN_OUTAGE_SECONDS else None,
            )
            for report in reports
        ]
        messages = policy.process_reports(reports, wall_time)
        self.state.unbatched += messages
        for kind in {message.kind for message in messages if message.page_ids}:
            for other in self.zones.values():
                if other is not policy:
                    self.state.unbatched += other.repeat_early(kind)

    def drain_messages(self) -> list[Message]:
        """Return the messages collected since the last call, in batches and with their tokens."""
        messages, self.state.unbatched = batch_messages(self.state.unbatched), []
        if messages:
            open_ids = {page_id for policy in self.zones.values() for page_id in policy.get_page_ids()}
            tokens = {token: ids for token, ids in self.state.tokens.items() if not open_ids.isdisjoint(ids)}
            for message in messages:
                if message.page_ids:
                    matches = (token for token, ids in tokens.items() if ids == message.page_ids)
                    message.token = next(matches, None) or self._create_id()
                    tokens[message.token] = message.page_ids
            self.state.tokens = tokens
        return messages

    def acknowledge_zone(self, zone: str) -> bool:
        """Acknowledge the waking alerts of `zone`. Return whether there was one."""
        messages = self.zones[zone].acknowledge_incidents()
        self.state.unbatched += messages
        return bool(messages)

    def acknowledge_token(self, token: str) -> list[str]:
        """Acknowledge the alerts that `token` was issued for, and return their zones' names."""
        page_ids = self.state.tokens.pop(token, [])
        messages = [
            message for policy in self.zones.values() for message in policy.acknowledge_incidents(page_ids)
        ]
        self.state.unbatched += messages
        return [zone for message in messages for zone in message.texts]

    def escalate_subjects(self, subjects: Iterable[tuple[str, str]]) -> None:
        """Send all further messages about these (zone, incident key) pairs to the backup receivers too."""
        for zone, key in subjects:
            if zone in self.zones and (incident := self.state.zones[zone].incidents.get(key)):
                incident.notified.is_escalated = incident.notified.condition is not None


def find_duplicate_inputs(zones: Mapping[str, ZoneSettings]) -> dict[str, set[str]]:
    """Return each zone's inputs whose sensor an earlier zone also reads, and so reports for both."""
    duplicates: dict[str, set[str]] = {zone: set() for zone in zones}
    first_zones: dict[str, str] = {}
    for zone, settings in zones.items():
        for name, signal in settings.signals.items() if settings.enabled else ():
            source = signal.model_dump_json(include={"topic", "field", "where"} if signal.topic else {"role"})
            if first_zones.setdefault(source, zone) != zone and name not in settings.thermometers:
                duplicates[zone].add(name)
    return duplicates
