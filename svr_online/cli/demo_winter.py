"""The demo's scenario: a simulated winter in which the heater fails every third night."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count

from simulators import Climate, Fault, FaultKind, House, Hygrometer, simulate
from svr_online.service.playback import Caption, Row

WARM_UP = timedelta(days=4, hours=19)
FAILURE_DAYS = range(5, 32, 3)
FAILURE_HOUR = 1
FAILURE_SECONDS = 3 * 3600
CYCLE_DAYS = 33  # the simulator takes a finite list of faults, so it is restarted for each cycle
SLOWDOWN_SECONDS = 100 * 60  # long enough for the temperature to fall to the low limit
SLOWDOWN_FACTOR = 8  # at the default speed, a simulated hour then takes 48 s


class WinterScenario:
    """An endless simulation of frost nights, and the live page's caption for each timestamp."""

    def __init__(self, start: datetime) -> None:
        self.start = start
        self.warm_up_end = int((start + WARM_UP).timestamp())
        """The timestamp of the evening before the first failure. Earlier rows are played at full speed."""

    def generate_rows(self) -> Iterator[Row]:
        house = House(
            climate=Climate(night_temperature=-2, seasonal_swing=0, spell_spread=1), hygrometer=Hygrometer()
        )
        for cycle_index in count():
            faults = [
                Fault(FaultKind.HEATER_FAILURE, failure_time, FAILURE_SECONDS)
                for failure_time in self._get_failure_times(cycle_index)
            ]
            end_timestamp = self._get_cycle_start(cycle_index + 1).timestamp()
            for observation in simulate(
                self._get_cycle_start(cycle_index), interval=60, seed=cycle_index, house=house, faults=faults
            ):
                if observation.time >= end_timestamp:
                    break
                yield round(observation.time), observation.readings.items()

    def get_scene(self, timestamp: int) -> Caption:
        """Return the caption and the slowdown factor at `timestamp` (Unix seconds)."""
        if timestamp < self.warm_up_end:
            return Caption("A simulated greenhouse. It is learning its first days, which takes a moment.")
        cycle_index = (datetime.fromtimestamp(timestamp, self.start.tzinfo) - self.start).days // CYCLE_DAYS
        failure_times = (*self._get_failure_times(cycle_index), *self._get_failure_times(cycle_index + 1))
        failure_time = next(time for time in failure_times if timestamp < time.timestamp() + FAILURE_SECONDS)
        if timestamp < failure_time.timestamp():
            day = "tonight" if failure_time.timestamp() - timestamp < 86400 else f"on {failure_time:%A}"
            return Caption(
                f"A simulated greenhouse, sped up. Its heater will fail {day} at {failure_time:%H:%M}."
            )
        prefix = f"A simulated greenhouse. Its heater failed at {failure_time:%H:%M}"
        if timestamp < failure_time.timestamp() + SLOWDOWN_SECONDS:
            return Caption(f"{prefix}, and time has slowed down so that you can watch.", SLOWDOWN_FACTOR)
        repair_time = failure_time + timedelta(seconds=FAILURE_SECONDS)
        return Caption(f"{prefix}, and will be mended at {repair_time:%H:%M}.")

    def _get_cycle_start(self, cycle_index: int) -> datetime:
        return self.start + timedelta(days=cycle_index * CYCLE_DAYS)

    def _get_failure_times(self, cycle_index: int) -> list[datetime]:
        cycle_start = self._get_cycle_start(cycle_index)
        return [cycle_start + timedelta(days=day, hours=FAILURE_HOUR) for day in FAILURE_DAYS]
