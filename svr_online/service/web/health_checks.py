"""The liveness (/healthz) and readiness (/readyz) checks."""

from collections.abc import Mapping

from svr_online.service.connections import Connections
from svr_online.service.scheduler import Scheduler
from svr_online.service.state.store import Store
from svr_online.service.web.server import Response, build_json_response
from svr_online.service.zone_status import State


class HealthChecks:
    """The two health check routes, and the error messages that the live page shows."""

    def __init__(self, scheduler: Scheduler, store: Store, connections: Connections) -> None:
        self.scheduler, self.store, self.connections = scheduler, store, connections
        self.config_warnings: list[str] = []
        """How the configuration file differs from the settings in force, since the last reload."""

    def handle_liveness(self, query: Mapping[str, str]) -> Response:
        return self._build_response(self._get_liveness_errors())

    def handle_readiness(self, query: Mapping[str, str]) -> Response:
        return self._build_response(self._get_readiness_errors())

    def is_ready(self) -> bool:
        return not (self._get_readiness_errors() or self._get_liveness_errors())

    def _get_readiness_errors(self) -> list[str]:
        error_messages = [
            f"Zone {status.name!r}: {status.state}."
            for status in self.scheduler.statuses.copy().values()
            if status.state in (State.RECOVERING, State.FAILED)
        ]
        return error_messages + self.connections.error_messages

    def get_error_messages(self) -> list[str]:
        """Return the errors and warnings that no zone's state reflects."""
        return self._get_liveness_errors() + self.connections.error_messages + self._get_warnings()

    def _get_warnings(self) -> list[str]:
        """Return the faults that affect neither liveness nor readiness."""
        return self.store.warnings + self.connections.warnings + self.config_warnings

    def _get_liveness_errors(self) -> list[str]:
        return [f"Zone {name!r} is stuck." for name in self.scheduler.get_stalled_zones()]

    def _build_response(self, error_messages: list[str]) -> Response:
        report = {
            "ok": not error_messages,
            "problems": error_messages,
            "warnings": self._get_warnings(),
            "zones": {name: status.description for name, status in self.scheduler.statuses.copy().items()},
        }
        return build_json_response(report, 503 if error_messages else 200)
