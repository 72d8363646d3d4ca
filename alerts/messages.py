"""A notice in words that a person can take in at a glance, whatever the channel."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal
from urllib.parse import quote

from alerts.payloads import (
    AlertBody,
    Body,
    DigestBody,
    OperatorBody,
    ReminderBody,
    WithdrawalBody,
)
from alerts.policy import Severity, Turn

MAX_LINE = 500

Tone = Literal["urgent", "high", "elevated", "resolved", "info"]
Facts = list[tuple[str, str]]

_THEMES = {
    "interest": "loss of interest",
    "mood": "low mood",
    "energy": "low energy",
    "worth": "low self-worth",
    "psychomotor": "slowed or restless",
    "self_harm": "self-harm",
}


@dataclass(frozen=True, kw_only=True)
class Message:
    """All of it is plain text, in single lines."""

    id: str
    subject: str
    """Names no one, since it shows on locked screens."""
    lead: str
    facts: Facts
    tone: Tone
    link: str | None
    incidents: tuple[str, ...]
    """The keys of the incidents that it opens or, when resolved, ends."""


def compose(notice_id: str, body: Body, console_url: str | None) -> Message:
    link = console_url.rstrip("/") if console_url else None
    tone: Tone = "info"
    incidents: tuple[str, ...] = (notice_id,)
    match body:
        case AlertBody() | ReminderBody():
            alert = body.data.alert
            subject, lead = _headline(body)
            facts = _alert_facts(body)
            link = link and f"{link}/alerts/{quote(alert, safe='')}"
            # An incident that was acknowledged stays silent, so worse news needs a new key.
            if body.type == Turn.RESOLVED:
                tone = "resolved"
                incidents = tuple(f"{alert}-{each}" for each in ("elevated", "high", "quiet"))
            else:
                tone = body.data.severity.value
                incidents = (f"{alert}-{'quiet' if body.type == Turn.QUIET else tone}",)
        case WithdrawalBody():
            subject, facts, link = "A person has withdrawn", [], None
            lead = f"{body.data.account} has withdrawn. Delete the messages about them."
        case DigestBody():
            subject, lead, facts = _digest(body)
        case OperatorBody():
            subject = _words(body.type).capitalize()
            lead = str(body.data.get("message", subject))
            details = ((name, value) for name, value in body.data.items() if name != "message")
            facts = [(_words(name).capitalize(), str(value)) for name, value in details]
    return Message(
        id=notice_id,
        subject=_line(subject),
        lead=_line(lead),
        facts=[(_line(name), _line(value)) for name, value in facts if value],
        tone=tone,
        link=link,
        incidents=incidents,
    )


def _headline(body: AlertBody | ReminderBody) -> tuple[str, str]:
    who, severity = body.data.account, body.data.severity
    if severity is Severity.URGENT:
        lead = f"A post by {who} may tell of self-harm. Read it now, and acknowledge the alert."
        if isinstance(body, ReminderBody):
            minutes = round((body.timestamp - body.data.waiting_since).total_seconds() / 60)
            waited = f"{minutes} min" if minutes < 120 else f"{minutes // 60} h"
            return f"URGENT alert: not acknowledged after {waited}", lead
        return "URGENT alert: needs a person now", lead
    if body.type == Turn.RESOLVED:
        return "Alert resolved", f"New posts by {who} no longer read like sustained symptoms."
    if body.type == Turn.QUIET:
        lead = f"{who} has an open alert and has stopped posting. Silence is not recovery."
        return "Someone with an open alert has gone quiet", lead
    if body.type == Turn.ESCALATED:
        return f"Alert raised to {severity}", f"The signs in posts by {who} have grown stronger."
    lead = f"Posts by {who} read like sustained depressive symptoms. This is not a diagnosis."
    return f"New alert: {severity}", lead


def _alert_facts(body: AlertBody | ReminderBody) -> Facts:
    data = body.data
    facts: Facts = []
    if data.severity is Severity.URGENT:
        if isinstance(body, AlertBody):
            facts.append(("Posted", _moment(body.timestamp)))
        else:
            facts.append(("Waiting since", _moment(body.data.waiting_since)))
    elif data.risk is not None:
        facts.append(("Risk", f"{data.risk:.2f} on {_day(data.day)}"))
    if data.severity is not Severity.URGENT and body.type in (Turn.OPENED, Turn.ESCALATED):
        themes = (
            f"{_THEMES.get(theme.symptom, theme.symptom)} ({_count(theme.days, 'day')})"
            for theme in data.themes[:4]
        )
        changes = (
            f"{_words(change.measure)} {'up' if change.recent > change.usual else 'down'}"
            for change in data.changes[:4]
        )
        posts, days = data.evidence.posts, data.evidence.active_days
        facts += [
            ("Risk days", ", ".join(_day(risky.day) for risky in data.risk_days[:5])),
            ("Themes", ", ".join(themes)),
            ("Unusual for them", ", ".join(changes)),
            ("Based on", f"{_count(posts, 'post')} on {_count(days, 'day')}"),
        ]
    return [*facts, ("Alert", data.alert)]


def _digest(body: DigestBody) -> tuple[str, str, Facts]:
    data, alerts = body.data, body.data.alerts
    total = _count(alerts.urgent + alerts.high + alerts.elevated, "open alert")
    trouble = f", {_count(len(data.problems), 'problem')}" if data.problems else ""
    facts = [("Problem", problem) for problem in data.problems]
    facts += [
        ("Open", _tally(alerts, ("urgent", "high", "elevated"))),
        ("Of those", _tally(alerts, ("new", "unacknowledged", "snoozed", "gone_quiet"))),
        ("People", _tally(data.people, data.people.__struct_fields__) or "no one is enrolled"),
        ("Trial mode", "on: only urgent alerts are sent" if data.trial else ""),
    ]
    lead = "This comes every day. If one is missing, check that the monitor is running."
    return f"Digest for {_day(data.day)}: {total}{trouble}", lead, facts


def _tally(counts: object, names: Iterable[str]) -> str:
    found = ((getattr(counts, name), _words(name)) for name in names)
    return ", ".join(f"{count:,} {words}" for count, words in found if count)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _day(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b}"


def _moment(moment: datetime) -> str:
    moment = moment.astimezone(UTC)
    return f"{_day(moment)}, {moment:%H:%M} UTC"


def _words(name: str) -> str:
    return name.replace("_", " ").replace(".", " ")


def _line(words: str) -> str:
    """Line breaks and control characters could forge a line of the message, or a header."""
    line = "".join(char if char.isprintable() else " " for char in words[:MAX_LINE])
    return line + "…" * (len(words) > MAX_LINE)
