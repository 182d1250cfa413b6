"""A real zone with its state file behind the real policy and outbox, on a clock that the test advances."""

import itertools
import json
import math
from datetime import UTC
from typing import NamedTuple

from pydantic import TypeAdapter

from svr_online.config import ZoneSettings
from svr_online.notifications.messages import Audience, Message
from svr_online.notifications.policy import LinkFailure, NotificationPolicy, PolicyState
from svr_online.notifications.suppression import Silence
from svr_online.service.notify.outbox import Outbox
from svr_online.service.readings import ClockReading, Reading
from svr_online.service.runner import ZoneRunner
from svr_online.service.zone_status import ZoneStatus

START = 1_800_000_000 - 1_800_000_000 % 86400
STEP = 300
MINUTE, HOUR, DAY = 60, 3600, 86400
_STATE_SCHEMA = TypeAdapter(tuple[PolicyState, Outbox])


class Tick(NamedTuple):
    """What happened in one step."""

    time: int
    status: ZoneStatus
    messages: list[Message]
    """Created for the primary receivers."""
    has_reading: bool
    is_silenced: bool
    is_link_up: bool


class Site:
    """One house with a low limit of 2 °C. Its forecasting models are left out unless `has_model`."""

    def __init__(self, store, *, has_model=False, start=START):
        self.store, self.time, self.has_model = store, start, has_model
        self.settings = {"target": "air", "limits": {"low": 2}, "step": "5min"}
        self.thermometers = []
        self.ticks, self.backup_messages, self.delivered = [], [], []
        self.link_failed_at, self.is_receiver_up = None, True
        self._state, self.outbox = PolicyState(), Outbox(receivers={"phone": Audience.PRIMARY})
        self._ids = map(str, itertools.count())
        self.restart()

    @property
    def messages(self):
        return [message for tick in self.ticks for message in tick.messages]

    def restart(self, thermometers=None, **changes):
        """Start again from the stored state, as after a kill, with `changes` to the zone's settings."""
        self.settings |= changes
        self.thermometers = thermometers or self.thermometers
        signals = {name: {"role": "thermometer"} for name in self.thermometers}
        settings = ZoneSettings(
            **self.settings, signals={self.settings["target"]: {"topic": "air"}} | signals
        )
        stored = json.dumps(_STATE_SCHEMA.dump_python((self._state, self.outbox), mode="json"))
        self._state, self.outbox = _STATE_SCHEMA.validate_python(json.loads(stored))
        self.runner = ZoneRunner("house", settings, UTC, self.store, 7 * DAY)
        if not self.has_model:
            self.runner._recover_at = math.inf
        self.policy = NotificationPolicy({"house": settings}, UTC, self._state, lambda: next(self._ids))

    def silence(self, seconds):
        self.policy.zones["house"].set_silence(Silence(self.time, self.time + seconds))

    def set_link(self, *, is_up, seconds_ago=0):
        self.link_failed_at = None if is_up else self.link_failed_at or self.time - seconds_ago

    def run_steps(self, *temperatures):
        """Run one step for each of `temperatures`, and return the new messages.

        Each is the target's reading, a dict of readings by thermometer, or None to send nothing.
        """
        return [message for temperature in temperatures for message in self._run_step(temperature)]

    def hold_temperature(self, temperature, seconds):
        """Run for `seconds` with readings that vary slightly, so that the sensor does not look frozen."""
        offsets = itertools.islice(itertools.cycle((0, 0.06, 0.02, 0.09)), seconds // STEP)
        return self.run_steps(
            *(None if temperature is None else round(temperature + offset, 2) for offset in offsets)
        )

    def ramp_temperature(self, start, end, rate=0.5):
        """Move from `start` to `end` by `rate` °C a step."""
        count = math.ceil(abs(end - start) / rate)
        return self.run_steps(
            *(round(start + (end - start) * index / count, 2) for index in range(1, count + 1))
        )

    def _run_step(self, temperature):
        self.time += STEP
        has_reading = temperature is not None and self.link_failed_at is None
        arrival = ClockReading(self.time - 1, self.time - 1 - START)
        values = temperature if isinstance(temperature, dict) else {self.settings["target"]: temperature}
        readings = [Reading(name, value, None, arrival) for name, value in values.items() if has_reading]
        update = self.runner.process_batch(readings, ClockReading(self.time, self.time - START))
        link = self.link_failed_at and LinkFailure("The broker is away.", self.time - self.link_failed_at)
        self.policy.process_reports("house", update.reports, self.time, link)
        messages = self.policy.drain_messages()
        self.backup_messages += [message for message in messages if Audience.BACKUP in message.audience]
        messages = [message for message in messages if Audience.PRIMARY in message.audience]
        silence = self._state.zones["house"].silence
        is_silenced = bool(silence and silence.is_active(self.time))
        self.ticks.append(Tick(self.time, update.status, messages, has_reading, is_silenced, not link))
        self._deliver(messages)
        return messages

    def _deliver(self, messages):
        for message in messages:
            self.outbox.add_message(message, self.time)
        self.outbox.drop_superseded("phone", self.time)
        while self.is_receiver_up and (item := self.outbox.get_next("phone")):
            self.outbox.mark_settled(item, "phone", is_delivered=True)
            self.delivered.append(item.message)


def get_levels(messages):
    return [message.level for message in messages]


def get_waking(messages):
    return [message for message in messages if message.is_waking]
