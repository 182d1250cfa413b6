import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from svr_online.cli.setup.zone_insertion import insert_zone
from svr_online.errors import UserError

ZONE = {"target": "air", "signals": {"air": {"topic": "süd: #1"}}}
LAYOUTS = [
    "",
    "# only a comment",
    "timezone: UTC",
    "zones:",
    "zones:  # none yet\ntimezone: UTC\n",
    "zones: ~\n",
    "zones: {}\n",
    "zones: {a: {target: x},}  # flow\n",
    '{"zones": {"a": {"target": "x"}},\n "timezone": "UTC"}',
    '{"timezone": "UTC"}',
    "zones:\n  a:\n    target: x  # no final newline",
    "zones:\n    a: &a\n        target: x\n        # step: 1min\n    b: *a\n\n# Where\ntimezone: UTC\n",
    "---\n  zones:\n   a:\n    target: |\n      x\n  timezone: UTC\n...\n",
    "'zones':\n  a:\n    signals:\n      x:\n#  b:\n#    target: x",
]


@pytest.mark.parametrize("text", LAYOUTS)
@given(
    name=st.sampled_from(["new", "null", "1", "Tunnel: no. 1", "Süd 🌱"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_zone_is_appended_and_every_comment_stays(text, name, newline, encoding):
    new_text = insert_zone(text.replace("\n", newline).encode(encoding), name, ZONE).decode(encoding)
    old_data, new_data = yaml.safe_load(text) or {}, yaml.safe_load(new_text)
    assert new_data["zones"].popitem() == (name, ZONE)
    assert new_data == old_data | {"zones": old_data.get("zones") or {}}
    assert all(line[line.index("#") :] in new_text for line in text.splitlines() if "#" in line)
    assert "\n" not in text or set(re.findall("\r\n|[\r\n]", new_text)) == {newline}


def test_comments_stay_with_the_settings_that_they_describe():
    text = "zones:\n  a:\n    target: x\n    # step: 1min\n\n# Where\ntimezone: UTC\n"
    new_text = insert_zone(text.encode(), "b", ZONE).decode()
    assert new_text.index("# step") < new_text.index("  b:") < new_text.index("# Where")


def test_zones_that_come_from_a_merge_are_refused_with_the_text_to_add():
    with pytest.raises(UserError, match="yourself:\n  b:\n    target: air"):
        insert_zone(b"<<: {zones: {a: {target: x}}}\n", "b", ZONE)
