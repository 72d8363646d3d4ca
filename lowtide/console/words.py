"""Words and dates that only the console uses. Those that all share are in `alerts.wording`."""

from datetime import datetime, timedelta

from alerts import wording
from alerts.amounts import duration
from alerts.cases import SHOWN_STRENGTH, Day
from store.accounts import zone_of
from store.coverage import Outcome

DONE = {
    "acknowledge": "Acknowledged.",
    "assign": "The assignment is saved.",
    "note": "Your note is saved.",
    "snooze": "Snoozed. It comes back sooner if things get worse.",
    "wake": "It is back on the queue.",
    "close": "Closed. Thank you.",
}
"""What is said after each action."""

SNOOZES = {24: "1 day", 72: "3 days", 168: "1 week", 336: "2 weeks", 672: "4 weeks"}
"""By hours."""

OUTCOME_HINTS = {
    Outcome.NEEDED_SUPPORT: "The concern was real, and support was offered.",
    Outcome.ALREADY_SUPPORTED: "The concern was real, and they are in someone's care.",
    Outcome.FALSE_ALARM: "They are well, or the posts were misread.",
    Outcome.UNREACHABLE: "You tried, and got no answer.",
    Outcome.DUPLICATE: "The outcome is recorded there.",
}

HEAT = {
    "often": "more than once",
    "once": "once",
    "unmentioned": "not that day",
    "silent": "no posts",
    "unknown": "not monitored",
}
"""The cells of the heat map, by their CSS class."""

AUDIT_KINDS = {
    "": "Everything",
    "evidence": "Posts read",
    "alert": "Work on alerts",
    "consent": "Consent",
    "session": "Sign-ins",
    "staff": "Staff accounts",
}
_ACTIONS = {
    "account.viewed": "Opened a person's page",
    "alert.noted": "Added a note",
    "alert.viewed": "Opened an alert",
    "alert.woken": "Ended a snooze",
    "evidence.viewed": "Read the posts",
    "session.ended": "Signed out",
    "session.refused": "Refused a sign-in",
    "session.started": "Signed in",
}


def heat(day: Day, symptom: str) -> tuple[str, str]:
    """A cell's class and its words."""
    if not day.posts:
        kind = "silent" if day.watched else "unknown"
    elif day.symptoms[symptom] < SHOWN_STRENGTH:
        kind = "unmentioned"
    else:
        kind = "once" if day.symptoms[symptom] < 1 + SHOWN_STRENGTH else "often"
    return kind, HEAT[kind]


def action(name: str) -> str:
    """
    >>> action("evidence.viewed"), action("staff.password_set")
    ('Read the posts', 'Staff password set')
    """
    return _ACTIONS.get(name) or sentence(name.replace(".", " ").replace("_", " "))


def wait(seconds: float | None) -> str:
    return "–" if seconds is None else duration(timedelta(seconds=seconds))


def sentence(words: str) -> str:
    """With a capital, and the rest as it was."""
    return words[:1].upper() + words[1:]


def local(at: datetime, zone: str | None) -> datetime:
    return at.astimezone(zone_of(zone))


def moment(at: datetime, zone: str | None) -> str:
    at = local(at, zone)
    return f"{wording.day_words(at, year=True)}, {at:%H:%M %Z}"
