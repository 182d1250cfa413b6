"""The commands that a running daemon takes through its socket, over MQTT, or from the live page."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import datetime

from svr_online.errors import UserError
from svr_online.notifications.messages import format_names
from svr_online.service.notify.notifier import Notifier
from svr_online.service.readings import Accept
from svr_online.service.scheduler import Scheduler
from svr_online.service.web.server import Response, build_json_response
from svr_online.service.zone_status import State
from svr_online.settings import format_duration, parse_duration

COMMAND_NAMES = ("acknowledge", "silence", "accept")
ALL_ZONES = "all"
MAX_SILENCE_SECONDS = 12 * 3600  # so that one forgotten in the morning is over by the night
RESPONSE_TIMEOUT_SECONDS = 30

log = logging.getLogger(__name__)


class Commands:
    """Runs commands on the event loop. Only `handle_acknowledgement` is called from other threads."""

    def __init__(self, scheduler: Scheduler, notifier: Notifier) -> None:
        self._scheduler, self._notifier = scheduler, notifier
        self._loop: asyncio.AbstractEventLoop | None = None

    @asynccontextmanager
    async def bind_loop(self) -> AsyncIterator[None]:
        """Take HTTP requests within this block."""
        self._loop = asyncio.get_running_loop()
        yield
        self._loop = None

    async def run_command(self, command: str, zone: str, argument: str = "") -> str:
        """Run `command` on `zone`, and return a sentence on its effect.

        Raises `UserError` if the command is refused, or if its effect cannot be stored.
        """
        statuses = self._scheduler.statuses
        if command not in COMMAND_NAMES:
            raise UserError(f"There is no command {command!r}. There are: {', '.join(COMMAND_NAMES)}.")
        if zone not in statuses and (zone != ALL_ZONES or command == "accept"):
            raise UserError(f"There is no zone {zone!r}. There are: {', '.join(statuses)}.")
        zones = [zone] if zone in statuses else list(statuses)
        if command == "acknowledge":
            response = _describe_acknowledgement(list(filter(self._notifier.policy.acknowledge_zone, zones)))
        elif command == "silence":
            response = self._silence_zones(zones, _parse_silence_seconds(argument))
        else:
            response = self._accept_zone(zone)
        log.info("%s", response)
        return await self._commit_effect(response)

    def handle_acknowledgement(self, body: Mapping[str, object]) -> Response:
        """The route for `POST /api/acknowledge`, whose JSON `body` holds a message's token."""
        if not isinstance(token := body.get("token"), str):
            return build_json_response({"error": "Give the `token` from a message's link."}, 400)
        if not (loop := self._loop):
            return build_json_response({"error": "The service is starting or stopping. Try again."}, 503)
        return asyncio.run_coroutine_threadsafe(self._acknowledge_token(token), loop).result(
            RESPONSE_TIMEOUT_SECONDS
        )

    async def _acknowledge_token(self, token: str) -> Response:
        if not (zones := self._notifier.acknowledge_token(token)):
            error_message = (
                "This link has been used, or its alert has changed or ended. Use the newest message."
            )
            return build_json_response({"error": error_message}, 403)
        try:
            return build_json_response(
                {"message": await self._commit_effect(_describe_acknowledgement(zones))}
            )
        except UserError as error:
            return build_json_response({"error": str(error)}, 507)

    async def _commit_effect(self, response: str) -> str:
        self._scheduler.redispatch_statuses()
        if error_message := await self._notifier.commit_command():
            raise UserError(
                f"{response} But this could not be stored, so a restart would undo it. {error_message}"
            )
        return response

    def _silence_zones(self, zones: list[str], seconds: int) -> str:
        for zone in zones:
            self._notifier.set_silence(zone, seconds)
        subject = f"Zone {zones[0]!r} is" if len(zones) == 1 else "All zones are"
        if (until := self._notifier.get_silence_end(zones[0])) is None:
            return f"{subject} not silenced now."
        end_time = datetime.fromtimestamp(until, self._scheduler.statuses[zones[0]].timezone)
        return (
            f"{subject} silenced until {end_time:%H:%M}. "
            "You are still told if a limit is reached, if it gets worse, or if the thermometer is lost."
        )

    def _accept_zone(self, zone: str) -> str:
        if (state := self._scheduler.statuses[zone].state) is State.PAUSED:
            raise UserError(f"Zone {zone!r} is paused.")
        if state is State.FAILED or not self._scheduler.enqueue_item(
            zone, Accept(self._scheduler.read_clocks())
        ):
            raise UserError(f"Zone {zone!r} cannot take a command now. Try again in a few minutes.")
        return f"From its next step, zone {zone!r} takes its present behaviour as normal."


def _describe_acknowledgement(zones: list[str]) -> str:
    if not zones:
        return "Nothing is ringing."
    return f"Acknowledged for {format_names(zones)}. The phone rings again only if it gets worse."


def _parse_silence_seconds(duration: str) -> int:
    if duration.strip().lower() in ("off", "0"):
        return 0
    try:
        seconds = parse_duration(duration)
    except ValueError as error:
        raise UserError(f"{error}.") from None
    if seconds > MAX_SILENCE_SECONDS:
        raise UserError(f"A silence lasts at most {format_duration(MAX_SILENCE_SECONDS)}.")
    return seconds
