"""A notice in words that a person can take in at a glance, whatever the channel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from alerts.amounts import counted, duration
from alerts.payloads import (
    AlertBody,
    Body,
    DigestBody,
    OperatorBody,
    ProbeBody,
    ReminderBody,
    WithdrawalBody,
)
from alerts.policy import Severity, Turn
from alerts.wording import (
    NOT_A_DIAGNOSIS,
    change_words,
    day_words,
    local_time,
    theme_words,
)

MAX_LINE = 500

Tone = Literal["urgent", "high", "elevated", "resolved", "info"]
Facts = list[tuple[str, str | None]]
"""Names and values. One with no value is left out."""


@dataclass(frozen=True, kw_only=True)
class Message:
    """All of it is plain text, in single lines."""

    id: str
    subject: str
    """Names no one, since it shows on locked screens."""
    lead: str
    facts: list[tuple[str, str]]
    tone: Tone
    link: str | None
    incidents: tuple[str, ...]
    """The keys of the incidents that it opens or, when resolved, ends."""


def compose(notice_id: str, body: Body, console_url: str | None) -> Message:
    link = console_url.rstrip("/") if console_url else None
    tone: Tone = "info"
    facts: Facts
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
        case ProbeBody():
            subject, lead, facts = "Test message", "Alerts can reach you here. This is not one.", []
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
            waited = duration(body.timestamp - body.data.waiting_since)
            return f"URGENT alert: not acknowledged after {waited}", lead
        return "URGENT alert: needs a person now", lead
    if body.type == Turn.RESOLVED:
        return "Alert resolved", f"New posts by {who} no longer read like sustained symptoms."
    if body.type == Turn.QUIET:
        lead = f"{who} has an open alert and has stopped posting. Silence is not recovery."
        return "Someone with an open alert has gone quiet", lead
    if body.type == Turn.ESCALATED:
        return f"Alert raised to {severity}", f"The signs in posts by {who} have grown stronger."
    lead = f"Posts by {who} read like sustained depressive symptoms. {NOT_A_DIAGNOSIS}"
    return f"New alert: {severity}", lead


def _alert_facts(body: AlertBody | ReminderBody) -> Facts:
    data = body.data
    facts: Facts = []
    if data.severity is Severity.URGENT:
        if isinstance(body, AlertBody):
            facts.append(("Posted", local_time(body.timestamp)))
        else:
            facts.append(("Waiting since", local_time(body.data.waiting_since)))
    elif data.risk is not None:
        facts.append(("Risk", f"{data.risk:.2f} on {day_words(data.day)}"))
    if data.severity is not Severity.URGENT and body.type in (Turn.OPENED, Turn.ESCALATED):
        posts, days = data.evidence.posts, data.evidence.active_days
        facts += [
            ("Risk days", ", ".join(day_words(risky.day) for risky in data.risk_days[:5])),
            ("Themes", ", ".join(map(theme_words, data.themes[:4]))),
            ("Unusual for them", "; ".join(map(change_words, data.changes[:3]))),
            ("Based on", f"{counted(posts, 'post')} on {counted(days, 'day')}"),
        ]
    return [*facts, ("Alert", data.alert)]


def _digest(body: DigestBody) -> tuple[str, str, Facts]:
    data = body.data
    total = counted(sum(data.open_alerts.values()), "open alert")
    trouble = f", {counted(len(data.problems), 'problem')}" if data.problems else ""
    facts: Facts = [("Problem", problem) for problem in data.problems[:5]]
    facts += [
        ("Open alerts", _tally(data.open_alerts)),
        ("Not acknowledged", str(data.unacknowledged or "")),
        ("People", _tally(data.people) or "no one is enrolled"),
        ("Consent ends soon for", str(data.consent_ending or "")),
        ("Trial mode", "on: only urgent alerts are sent" if data.trial else ""),
    ]
    lead = "This comes every day. If one is missing, check that the monitor is running."
    return f"Digest for {day_words(data.day)}: {total}{trouble}", lead, facts


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {_words(name)}" for name, count in counts.items() if count)


def _words(name: str) -> str:
    return name.replace("_", " ").replace(".", " ")


def _line(words: str) -> str:
    """Line breaks and control characters could forge a line of the message, or a header."""
    line = "".join(char if char.isprintable() else " " for char in words[:MAX_LINE])
    return line + "…" * (len(words) > MAX_LINE)
