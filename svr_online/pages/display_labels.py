"""The display text of the codes that both pages show."""

from svr_online.alerts.wording import TITLES
from svr_online.signals.signal_status import SENSOR_FAULTS

REJECTION_LABELS = {
    "no_field": "came without the configured field",
    "no_time": "came without a time",
    "unreadable": "could not be read",
    "not_a_number": "held no number",
    "error_code": "held a probe’s error code",
    "out_of_range": "held a value that cannot be real",
    "jump": "jumped too far from the reading before",
    "frozen": "came while the sensor was stuck on one value",
    "repeated": "repeated an earlier message",
    "retained": "came from the broker’s store of old messages",
    "late": "came too late",
    "too_early": "had a time in the future",
    "wild_time": "had a time that did not fit the others",
    "too_large": "came in too large a message",
    "too_deep": "came in too deeply nested a message",
    "queue_full": "came faster than the service could work",
    "zone_failed": "came during an internal error",
}
"""Each label follows a count of readings, as in "3 readings came too late"."""

LABELS = {"kinds": TITLES, "faults": SENSOR_FAULTS, "rejections": REJECTION_LABELS}
"""Embedded in the pages' scripts, so that they use the same text as the rest of the product."""
