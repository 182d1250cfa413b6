from svr_online.notifications.messages import Audience, Message
from svr_online.service.notify.allowance import DailyAllowance
from svr_online.service.notify.outbox import Outbox

HOUR = 3600


def build_outbox(*entries, receivers=None):
    """Each entry is a message's subjects, one letter each, its level and its time."""
    outbox = Outbox(receivers=receivers or {"phone": Audience.PRIMARY})
    for letters, level, time in entries:
        subjects = [("house", letter) for letter in letters]
        outbox.add_message(Message(time, "", level, f"{letters} {level}", {}, subjects=subjects), time)
    return outbox


def deliver_all(outbox, receiver="phone", **options):
    titles = []
    while item := outbox.get_next(receiver, **options):
        outbox.mark_settled(item, receiver, is_delivered=True)
        titles.append(item.message.title)
    return titles


def test_urgent_message_goes_first_but_each_subject_keeps_its_order():
    outbox = build_outbox(("a", "watch", 0), ("b", "ok", 1), ("b", "critical", 2))
    assert deliver_all(outbox) == ["b ok", "b critical", "a watch"]


def test_short_outage_drops_nothing():
    outbox = build_outbox(("a", "warning", 0), ("a", "critical", 60), ("a", "ok", 120))
    outbox.drop_superseded("phone", 600)
    assert deliver_all(outbox) == ["a warning", "a critical", "a ok"]


def test_long_outage_keeps_the_last_message_and_the_last_critical_of_each_subject():
    outbox = build_outbox(
        *[("p", level, 0) for level in ("watch", "warning", "ok") * 10],
        *[("f", level, 0) for level in ("critical", "ok", "watch", "ok")],
        ("s", "warning", 0),
        *[("s", "critical", hour * HOUR) for hour in range(9)],
    )
    outbox.drop_superseded("phone", 9 * HOUR)
    assert deliver_all(outbox) == ["f critical", "s critical", "p ok", "f ok"]


def test_message_about_several_subjects_stays_until_all_are_superseded():
    outbox = build_outbox(("ab", "warning", 0), ("a", "ok", 1))
    outbox.drop_superseded("phone", 9 * HOUR)
    assert deliver_all(outbox) == ["ab warning", "a ok"]


def test_each_receiver_gets_a_message_once_and_a_corrected_url_gets_what_is_pending():
    outbox = build_outbox(("a", "warning", 0), receivers=dict.fromkeys(["phone", "typo"], Audience.PRIMARY))
    assert (deliver_all(outbox), deliver_all(outbox), len(outbox.pending)) == (["a warning"], [], 1)
    outbox.set_receivers(dict.fromkeys(["phone", "corrected"], Audience.PRIMARY))
    assert (deliver_all(outbox), deliver_all(outbox, "corrected"), outbox.pending) == ([], ["a warning"], [])


def test_backup_gets_undelivered_waking_messages_and_their_all_clears_only():
    receivers = {"phone": Audience.PRIMARY, "backup": Audience.BACKUP}
    outbox = build_outbox(("a", "watch", 0), ("b", "critical", 1), ("b", "ok", 2), receivers=receivers)
    assert deliver_all(outbox, "backup") == []
    assert outbox.redirect_undelivered() == {("house", "b")}
    assert deliver_all(outbox, "backup") == ["b critical", "b ok"]


def test_quiet_messages_leave_most_of_the_daily_allowance_to_waking_ones():
    allowance, sent_counts = DailyAllowance(), []
    for level in ("watch", "warning", "critical"):
        outbox = build_outbox(*[(chr(100 + index), level, 0) for index in range(300)])
        while (min_level := allowance.get_min_level(0, 1)) and (
            item := outbox.get_next("phone", min_level=min_level)
        ):
            outbox.mark_settled(item, "phone", is_delivered=True)
            allowance.record_send(0, 1)
        sent_counts.append(300 - len(outbox.pending))
    assert sent_counts == [100, 70, 70]
    assert allowance.get_min_level(24 * HOUR, 1) == "ok"
