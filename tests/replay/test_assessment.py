from collections import Counter

import pytest

from svr_online.replay import summary_text
from svr_online.replay.assessment import assess_warnings


def build_summary(reached=0, warned=0, false=0, false_watches=0, unjudged=0, baseline=(0, 0), days=30):
    def build_score(warned, false):
        return {"warned": warned, "notice_minutes": 90 if warned else None, "false": false}

    outcome_counts = {
        "warned": warned,
        "missed": reached - warned - unjudged,
        "set_aside": unjudged,
        "false_warning": false,
        "false_watch": false_watches,
    }
    low = {
        "limit": 36,
        "schedule": None,
        "delay_minutes": 0,
        "reached": ["a time"] * reached,
        "judged": reached - unjudged,
        "days": reached,
        "warning": build_score(warned, false),
        "watch": build_score(warned, false + false_watches),
        "plain": build_score(*baseline) | {"margin": 1.8},
        "incidents": [{"outcome": outcome} for outcome in Counter(outcome_counts).elements()],
    }
    return {"limits": {"low": low}, "unit": "F", "samples": days * 288, "step_minutes": 5}


@pytest.mark.parametrize(
    ("counts", "rating", "expected_text"),
    [
        ({"reached": 10, "warned": 9, "false": 3}, "good", "in time"),
        ({"reached": 10, "warned": 6}, "mixed", "some of the time"),
        ({"reached": 10, "warned": 6, "unjudged": 4}, "good", "in time"),
        ({"reached": 2, "unjudged": 2}, "unsure", "Nothing could be judged"),
        ({"reached": 10, "warned": 2}, "poor", "seldom"),
        ({"reached": 10, "warned": 9, "false": 15}, "mixed", "many false alarms"),
        ({"reached": 1, "warned": 1, "false": 21}, "poor", "too many false alarms"),
        ({"reached": 1, "warned": 1, "false_watches": 21}, "poor", "too many false alarms"),
        ({"reached": 10, "warned": 9, "false": 3, "baseline": (9, 0)}, "mixed", "so would a plain alarm"),
        ({"false": 10}, "poor", "too many false alarms"),
        ({"false": 10, "days": 365}, "unsure", "nothing to warn of"),
        ({}, "unsure", "nothing to warn of"),
        ({"reached": 3, "warned": 3, "days": 4}, "unsure", "Too early"),
    ],
)
def test_rating_weighs_recall_against_false_alarms(counts, rating, expected_text):
    result = assess_warnings(build_summary(**counts), "low")
    assert result.rating == rating
    assert expected_text in result.headline


def test_good_warnings_of_heat_do_not_improve_the_rating_of_cold():
    summary = build_summary(reached=10, warned=5)
    summary["limits"]["high"] = build_summary(reached=100, warned=100)["limits"]["low"]
    assert [assess_warnings(summary, direction).rating for direction in ("low", "high")] == ["mixed", "good"]


def test_reason_explains_what_is_set_aside():
    assert assess_warnings(build_summary(reached=10, warned=5, unjudged=4), "low").reason == (
        "The low limit of 36 °F was reached 10 times, on 10 nights. For lack of readings, 4 of those times "
        "cannot be judged. A warning came at least 15 min ahead for 5 of the other 6."
    )


def test_alarm_rows_cover_both_levels_and_the_baseline():
    assert summary_text.format_alarm_rows(build_summary(4, 3, 1, 5, baseline=(0, 7)), "low") == [
        ("Warning", "3 of 4", "1 h 30 min", "1"),
        ("Watch or warning", "3 of 4", "1 h 30 min", "6"),
        ("Plain alarm at 37.8 °F", "0 of 4", "-", "7"),
    ]
    assert summary_text.format_alarm_rows(build_summary(), "low") == []


@pytest.mark.parametrize(
    ("errors", "expected_text"),
    [((0.6, 1), "40% closer"), ((0.98, 1), "not clearly"), ((0, 0), "not clearly"), ((0.1, 0), "worse than")],
)
def test_forecast_sentence_compares_longest_scored_horizon_with_persistence(errors, expected_text):
    scored = {"minutes": 180, "scored": 9, "mae": errors[0], "no_change_mae": errors[1]}
    sentence = summary_text.format_forecast_sentence(
        {"unit": "F", "horizons": [scored, {"minutes": 360, "scored": 0}]}
    )
    assert sentence.startswith(f"3 h ahead, the forecast was off by {errors[0]:.2f} °F")
    assert expected_text in sentence
