"""The messages that a phone would have had during a replay, with nobody acknowledging them."""

from datetime import tzinfo

from svr_online.notifications.messages import Audience, Message
from svr_online.notifications.policy import NotificationPolicy
from svr_online.notifications.zone_report import ZoneReport, ZoneReporter
from svr_online.zone import Zone

TICK_SECONDS = 300  # every interval of the policy is a multiple of this


class SimulatedPhone:
    """Runs the daemon's notification policy on one zone."""

    def __init__(self, name: str, zone: Zone, timezone: tzinfo) -> None:
        self.messages: list[Message] = []
        self._name, self._reporter = name, ZoneReporter(zone)
        self._policy = NotificationPolicy({name: zone.settings}, timezone)
        self._last_report: ZoneReport | None = None

    def collect_messages(self) -> None:
        """Append to `messages` what the zone's reports since the last call give."""
        for report in self._reporter.drain_reports():
            # The daemon also evaluates the policy between reports, which is when a repeat may fall due.
            if (last := self._last_report) and last.alerts:
                for time in range(last.time + TICK_SECONDS, report.time, TICK_SECONDS):
                    self._process_report(last._replace(time=time, fresh_signals=frozenset()))
            self._process_report(report)
            self._last_report = report

    def _process_report(self, report: ZoneReport) -> None:
        self._policy.process_reports(self._name, [report], report.time)
        self.messages += [
            message for message in self._policy.drain_messages() if Audience.PRIMARY in message.audience
        ]
