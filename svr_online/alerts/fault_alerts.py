"""The alerts that depend on what a zone has learned: a plain mapping from the fault detector's result."""

from collections.abc import Iterator, Sequence

from svr_online.alerts.alert import HEATER, Alert, Kind, Level
from svr_online.faults.fault_detector import Diagnosis
from svr_online.signals.signal_status import Fault

_KINDS = {-1: Kind.COLDER_THAN_EXPECTED, 1: Kind.WARMER_THAN_EXPECTED}


def generate_fault_alerts(diagnosis: Diagnosis, target: str, heater: str | None) -> Iterator[Alert]:
    """Yield the alerts for `diagnosis`. `target` and `heater` are the names of those signals."""
    if diagnosis.direction:
        yield Alert(
            _KINDS[diagnosis.direction],
            Level.WARNING if diagnosis.is_urgent else Level.WATCH,
            target,
            HEATER if diagnosis.is_heater_fault else None,
            heater_minutes=diagnosis.heater_minutes,
        )
    if diagnosis.is_signal_stuck and heater:
        yield Alert(Kind.SENSOR, Level.WATCH, heater, Fault.HEATER_SIGNAL)


def select_learned_alerts(active_alerts: Sequence[Alert], *, is_accepted: bool) -> list[Alert]:
    """Return the `active_alerts` that only a learner can end, which remain while the zone has none.

    `is_accepted` says that the grower has accepted the house's behaviour, which ends those about the house.
    """
    kinds, causes = (
        () if is_accepted else _KINDS.values(),
        (Fault.HEATER_SIGNAL, Fault.TIMEZONE, Fault.IMPLAUSIBLE_FORECAST),
    )
    return [alert for alert in active_alerts if alert.kind in kinds or alert.cause in causes]
