"""The rating of each limit's warnings in a replay, from its summary."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from svr_online.replay.alarm_scores import MIN_NOTICE_MINUTES
from svr_online.replay.incidents import Outcome
from svr_online.replay.summary_text import Summary, format_count, format_limit_sentence

MIN_LOG_DAYS = 6  # admits a week's export with a few gaps
MIN_GOOD_RECALL, MIN_MIXED_RECALL = 0.75, 0.4  # fractions of the crossings that were warned of in time
FALSE_WATCH_WEIGHT = 0.25  # relative to a false warning, because a watch does not wake the grower
MAX_FALSE_ALARM_RATIO = 3  # false alarms per true one; applies only above one false alarm a week

TITLES = {"low": "Cold", "high": "Heat"}

Rating = Literal["good", "mixed", "poor", "unsure"]


class Assessment(NamedTuple):
    """The rating of a replay's warnings, with its text for the grower."""

    rating: Rating
    headline: str
    reason: str


class AlarmCounts(NamedTuple):
    """The counts of one limit. All but the baseline's are counts of its `incidents`."""

    timely_warnings: int
    misses: int
    false_warnings: int
    false_watches: int
    unjudged_crossings: int
    unjudged_warnings: int
    baseline_timely_alarms: int
    baseline_false_alarms: int

    @classmethod
    def from_scores(cls, scores: Summary) -> AlarmCounts:
        """`scores` is one entry of the summary's `limits`."""
        counts = Counter(incident["outcome"] for incident in scores["incidents"])
        unjudged_crossings = len(scores["reached"]) - scores["judged"]
        return cls(
            timely_warnings=counts[Outcome.WARNED],
            misses=counts[Outcome.MISSED],
            false_warnings=counts[Outcome.FALSE_WARNING],
            false_watches=counts[Outcome.FALSE_WATCH],
            unjudged_crossings=unjudged_crossings,
            unjudged_warnings=counts[Outcome.SET_ASIDE] - unjudged_crossings,
            baseline_timely_alarms=scores["plain"]["warned"],
            baseline_false_alarms=scores["plain"]["false"],
        )

    @property
    def crossings(self) -> int:
        """The crossings that can be judged."""
        return self.timely_warnings + self.misses


NO_LIMITS = Assessment(
    "unsure",
    "No limits were set",
    "Replay with --low and --high to see how early you would have been warned.",
)


def assess_warnings(summary: Summary, direction: str) -> Assessment:
    """Rate the warnings of the "low" or "high" limit by recall and false alarms, and against the baseline."""
    counts = AlarmCounts.from_scores(summary["limits"][direction])
    sentences = [format_limit_sentence(summary, direction), *_format_counts(counts)]
    if (days := summary["samples"] * summary["step_minutes"] / 1440) < MIN_LOG_DAYS:
        advice = f"The log has only {days:.1f} days of readings. Replay a week or more before you judge it."
        return Assessment("unsure", "Too early to tell", " ".join([*sentences, advice]))
    return Assessment(*_rate_counts(counts, weeks=days / 7), " ".join(sentences))


def _rate_counts(counts: AlarmCounts, weeks: float) -> tuple[Rating, str]:
    """Return the rating and the headline for `counts` in a log that is `weeks` long."""
    false_alarms = counts.false_warnings + FALSE_WATCH_WEIGHT * counts.false_watches
    false_alarm_ratio = false_alarms / max(counts.timely_warnings, 1)
    if counts.timely_warnings < MIN_MIXED_RECALL * counts.crossings:
        return "poor", "It would seldom have warned you in time"
    if false_alarm_ratio > MAX_FALSE_ALARM_RATIO and false_alarms > weeks:
        return "poor", "It would have raised too many false alarms"
    if not counts.crossings:
        return (
            "unsure",
            "Nothing could be judged" if counts.unjudged_crossings else "There was nothing to warn of",
        )
    if counts.timely_warnings < MIN_GOOD_RECALL * counts.crossings:
        return "mixed", "It would have warned you some of the time"
    if false_alarm_ratio > 1:
        return "mixed", "It would have warned you, with many false alarms"
    if (
        counts.baseline_timely_alarms >= counts.timely_warnings
        and counts.baseline_false_alarms < counts.false_warnings
    ):
        return "mixed", "It would have warned you, but so would a plain alarm"
    return "good", "It would have warned you in time"


def _format_counts(counts: AlarmCounts) -> Iterator[str]:
    unjudged = []
    if counts.unjudged_crossings:
        unjudged.append(f"{counts.unjudged_crossings:,} of those times" if counts.crossings else "that")
    if counts.unjudged_warnings:
        unjudged.append(format_count(counts.unjudged_warnings, "warning"))
    if unjudged:
        yield f"For lack of readings, {' and '.join(unjudged)} cannot be judged."
    if counts.crossings:
        qualifier = "the other " if counts.unjudged_crossings else ""
        ratio = f"{counts.timely_warnings:,} of {qualifier}{counts.crossings:,}"
        yield f"A warning came at least {MIN_NOTICE_MINUTES} min ahead for {ratio}."
