"""The policy on hand-made reports: wording, causes, and several zones."""

from datetime import UTC

import pytest

from svr_online.alerts.alert import HEATER, Alert, Kind, Level
from svr_online.config import ZoneSettings
from svr_online.forecast.distribution import Extreme
from svr_online.notifications.messages import Audience
from svr_online.notifications.policy import NotificationPolicy
from svr_online.notifications.suppression import Silence
from svr_online.notifications.zone_report import PointForecast, ZoneReport
from tests.notifications.site import HOUR, MINUTE, START, get_levels

FROST_WATCH, FROST_WARNING, FROST = (
    Alert(Kind.TOO_COLD, level, "air", limit=2, minutes=90) for level in Level
)
DRIFT = Alert(Kind.COLDER_THAN_EXPECTED, Level.WARNING, "air")
HEATER_FAILURE = DRIFT._replace(cause=HEATER, heater_minutes=20)
OUTSIDE_FAULT = Alert(Kind.SENSOR, Level.WATCH, "outside", "silent")


class Harness:
    def __init__(self, *zones, **settings):
        self.zones, self.time = zones or ("house",), START
        signals = {zone: {"air": {"topic": zone}, "outside": {"topic": "mast"}} for zone in self.zones}
        self.policy = NotificationPolicy(
            {
                zone: ZoneSettings(target="air", signals=signals[zone], limits={"low": "2C"}, **settings)
                for zone in signals
            },
            UTC,
        )

    def report_alerts(self, *alerts, seconds=5 * MINUTE, temperature=2.0, zones=None, **fields):
        """Report `alerts` in `zones` every five minutes for `seconds`, and return the primary messages."""
        messages = []
        for self.time in range(self.time + 300, self.time + seconds + 1, 300):  # noqa: B020
            report = ZoneReport(
                self.time, alerts, temperature, temperature, fresh_signals={"air", "outside"}, **fields
            )
            for zone in self.zones:
                is_affected = zone in (zones or self.zones)
                self.policy.process_reports(
                    zone, [report if is_affected else report._replace(alerts=())], self.time
                )
            messages += self.policy.drain_messages()
        return [message for message in messages if Audience.PRIMARY in message.audience]


def test_alert_gives_a_message_when_it_begins_rises_and_ends():
    harness = Harness()
    sequence = [(FROST_WATCH,), (FROST_WATCH,), (FROST_WARNING,), (FROST,), (FROST_WARNING,), (), ()]
    messages = [message for alerts in sequence for message in harness.report_alerts(*alerts)]
    assert get_levels(messages) == ["watch", "warning", "critical", "ok"]


def test_frost_message_gives_the_low_and_the_advice_in_the_display_unit():
    night_low = Extreme(-5, START + 6 * HOUR, -10, 0, None, weather=False)
    (message,) = Harness(display_unit="F").report_alerts(
        FROST, temperature=0, forecast=PointForecast(60, -1), night_low=night_low
    )
    assert message.title == "house 32 °F: too cold"
    assert message.text == (
        "house: Too cold: it is 32 °F, and the limit is 35.6 °F. Expect 30.2 °F in 1 h. "
        "Tonight’s low: about 23 °F at 06:00, and possibly 14 °F. "
        "Add heat or cover the crop, and close the vents and doors."
    )


def test_every_message_after_a_heater_failure_names_it_and_one_token_acknowledges_all():
    harness = Harness()
    (first,) = harness.report_alerts(HEATER_FAILURE)
    later = harness.report_alerts(HEATER_FAILURE, FROST, seconds=12 * HOUR)
    assert first.title == "house 2 °C: heater has failed"
    assert {(message.level, "The heater has failed." in message.text) for message in later} == {
        ("critical", True)
    }
    assert harness.policy.acknowledge_token(later[-1].token) == ["house"]
    assert get_levels(harness.report_alerts(HEATER_FAILURE, FROST, seconds=24 * HOUR)) == ["ok"]


def test_acknowledgement_keeps_its_time_when_the_clock_steps_back():
    harness = Harness()
    harness.report_alerts(FROST)
    harness.policy.acknowledge_zone("house")
    expected, harness.time = harness.time, harness.time - 20 * MINUTE
    harness.report_alerts(FROST)
    assert harness.policy.zones["house"].get_acknowledged_time(FROST) == expected


def test_heater_failure_wakes_although_a_drift_was_acknowledged():
    harness = Harness()
    harness.report_alerts(DRIFT)
    harness.policy.acknowledge_zone("house")
    assert get_levels(harness.report_alerts(HEATER_FAILURE)) == ["ok", "warning"]


def test_token_of_a_warning_does_not_acknowledge_the_critical_that_follows():
    harness = Harness()
    (warning,) = harness.report_alerts(FROST_WARNING)
    harness.report_alerts(FROST)
    assert harness.policy.acknowledge_token(warning.token) == []


def test_first_warning_waits_for_the_end_of_a_silence():
    harness = Harness()
    harness.policy.zones["house"].set_silence(Silence(START, START + HOUR))
    assert harness.report_alerts(FROST_WARNING, seconds=55 * MINUTE) == []
    assert get_levels(harness.report_alerts(FROST_WARNING)) == ["warning"]


@pytest.mark.parametrize(("seconds", "expected_levels"), [(HOUR, []), (4 * HOUR, ["watch", "ok"])])
def test_drift_watch_is_sent_only_if_it_lasts(seconds, expected_levels):
    harness = Harness()
    assert (
        get_levels(
            harness.report_alerts(DRIFT._replace(level=Level.WATCH), seconds=seconds)
            + harness.report_alerts()
        )
        == expected_levels
    )


def test_all_clear_of_one_alert_does_not_reassure_while_another_stands():
    harness = Harness()
    harness.report_alerts(FROST, OUTSIDE_FAULT)
    (message,) = harness.report_alerts(FROST)
    assert message.title == "house 2 °C: too cold; sensor works again"


def test_fault_that_falls_to_a_watch_is_not_called_over():
    harness = Harness()
    harness.report_alerts(DRIFT)
    (message,) = harness.report_alerts(DRIFT._replace(level=Level.WATCH), seconds=6 * HOUR)
    assert message.title == "house 2 °C: less urgent (colder than expected)"


def test_houses_that_freeze_minutes_apart_share_their_repeats():
    harness = Harness("east", "west")
    first = harness.report_alerts(FROST, zones=["east"])
    later = harness.report_alerts(FROST, seconds=6 * HOUR)
    assert [list(message.texts) for message in first + later[:1]] == [["east"], ["west"]]
    assert [set(message.texts) for message in later if message.time > START + HOUR] == [{"east", "west"}] * 2


def test_input_that_zones_share_is_reported_once():
    (message,) = Harness("east", "west").report_alerts(OUTSIDE_FAULT, seconds=HOUR)
    assert list(message.texts) == ["east"]


def test_stored_tokens_do_not_accumulate():
    harness = Harness()
    for _ in range(5):
        harness.report_alerts(FROST, seconds=12 * HOUR)
        harness.report_alerts(seconds=12 * HOUR)
    assert (harness.policy.state.tokens, harness.policy.state.zones["house"].incidents) == ({}, {})
