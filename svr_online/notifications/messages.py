"""The notification policy's output."""

from dataclasses import dataclass, field
from enum import Flag, auto

from svr_online.alerts.alert import Level

OK = "ok"
"""The level of an all-clear and of other messages that report no alert."""
LEVEL_RANKS: dict[str, int] = {OK: 0} | {level.value: level.severity for level in Level}


class Audience(Flag):
    """The receivers that a message is for."""

    PRIMARY = auto()
    BACKUP = auto()


@dataclass
class Message:
    """One message to a phone, about one zone or several."""

    time: int
    """Unix seconds on the zone's clock."""
    kind: str
    level: str
    """That of the alert, or `OK`."""
    headline: str
    """What has happened, in a few words."""
    texts: dict[str, str]
    """The sentences for each zone, by name."""
    labels: list[str] = field(default_factory=list)
    """Each zone's name and temperature."""
    subjects: list[tuple[str, str]] = field(default_factory=list)
    """The (zone, incident key) pairs that it describes. A later message about the same ones supersedes it."""
    audience: Audience = Audience.PRIMARY
    page_ids: list[str] = field(default_factory=list)
    """What its token acknowledges."""
    token: str | None = None

    @property
    def is_waking(self) -> bool:
        return LEVEL_RANKS[self.level] >= Level.WARNING.severity

    @property
    def title(self) -> str:
        """Names the houses and their temperatures first, because a lock screen shows little more."""
        return f"{format_names(self.labels, 2)}: {self.headline}" if self.labels else self.headline

    @property
    def text(self) -> str:
        zones_by_text: dict[str, list[str]] = {}
        for zone, text in self.texts.items():
            zones_by_text.setdefault(text, []).append(zone)
        # A text under the empty name is about the whole site.
        lines = ((format_names(zones), text) for text, zones in zones_by_text.items())
        return "\n".join(f"{names}: {text}" if names else text for names, text in lines)


def format_names(names: list[str], max_count: int = 5) -> str:
    """Join at most `max_count` of `names`, and count the rest.

    >>> format_names(["a", "b", "c"], 2)
    'a, b and 1 more'
    """
    omitted_count = len(names) - max_count
    return ", ".join(names[:max_count]) + (f" and {omitted_count} more" if omitted_count > 0 else "")
