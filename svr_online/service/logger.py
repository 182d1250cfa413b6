"""The daemon's logging: state changes, alert events and rate limiting of repeated messages."""

import logging
import time

from svr_online.alerts.alert import Change
from svr_online.service.zone_status import State, Update

SUPPRESSION_SECONDS = 600
MAX_TRACKED_MESSAGES = 2000

log = logging.getLogger(__name__)


class RateLimitFilter(logging.Filter):
    """Passes each distinct warning or error once per `SUPPRESSION_SECONDS`, and counts the repeats."""

    def __init__(self) -> None:
        super().__init__()
        self._recent_messages: dict[object, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        key, now = getattr(record, "subject", None) or record.getMessage(), time.monotonic()
        last_logged_at, suppressed_count = self._recent_messages.get(key, (-SUPPRESSION_SECONDS, 0))
        if now - last_logged_at < SUPPRESSION_SECONDS:
            self._recent_messages[key] = last_logged_at, suppressed_count + 1
            return False
        if len(self._recent_messages) >= MAX_TRACKED_MESSAGES:
            self._recent_messages.clear()
        self._recent_messages[key] = now, 0
        if suppressed_count:
            record.msg = f"{record.msg} ({suppressed_count} more like this were not shown.)"
        return True


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(RateLimitFilter())
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", handlers=[handler]
    )


class StatusLogger:
    """An output that logs each zone's changes of state, and every alert event."""

    def __init__(self) -> None:
        self._states: dict[str, State] = {}

    def __call__(self, update: Update) -> None:
        status = update.status
        if self._states.get(status.name) != status.state:
            self._states[status.name] = status.state
            log.info("Zone %r is %s.", status.name, status.description)
        for event in update.alert_events:
            alert = event.alert
            level = "ended" if event.change is Change.ENDED else alert.level
            log.info("Zone %r, alert %s for %r: %s.", status.name, alert.kind, alert.signal, level)
