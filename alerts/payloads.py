"""The bodies of webhooks. None ever holds post text or a handle."""

import hashlib
from datetime import date, datetime
from typing import Annotated, Any, Literal

import msgspec

from alerts.policy import Severity, Turn
from detectors.records.scores import Change, Theme


class WeightedDay(msgspec.Struct, frozen=True):
    day: date
    weight: float


class Evidence(msgspec.Struct, frozen=True):
    """How much the score rests on."""

    posts: int
    active_days: int


class AlertData(msgspec.Struct, frozen=True, kw_only=True):
    alert: str
    account: str
    severity: Severity
    risk: float | None
    """The day's closing risk; for an urgent alert, how surely the post tells of self-harm."""
    risk_days: tuple[WeightedDay, ...]
    day: date
    """The account's local day that crossed, or that of the urgent post."""
    themes: tuple[Theme, ...]
    changes: tuple[Change, ...]
    evidence: Evidence


class AlertBody(msgspec.Struct, frozen=True):
    type: Turn
    timestamp: datetime
    data: AlertData


class ReminderData(AlertData, frozen=True, kw_only=True):
    waiting_since: datetime


class ReminderBody(msgspec.Struct, frozen=True):
    """An urgent alert that this endpoint has had, and that no one has yet acknowledged."""

    type: Literal["alert.reminder"]
    timestamp: datetime
    data: ReminderData


class WithdrawalData(msgspec.Struct, frozen=True):
    account: str


class WithdrawalBody(msgspec.Struct, frozen=True):
    """The person has withdrawn. Erase what you hold about them."""

    type: Literal["account.withdrawn"]
    timestamp: datetime
    data: WithdrawalData


class OpenAlerts(msgspec.Struct, frozen=True, kw_only=True):
    """The alerts that staff have not closed."""

    urgent: int
    high: int
    elevated: int
    unacknowledged: int
    snoozed: int
    gone_quiet: int
    new: int
    """Raised in the last 24 hours."""


class People(msgspec.Struct, frozen=True, kw_only=True):
    """Everyone enrolled, each counted once."""

    scored: int = 0
    warming_up: int = 0
    quiet: int = 0
    other_language: int = 0
    unlinked: int = 0
    paused: int = 0
    expired: int = 0


class DigestData(msgspec.Struct, frozen=True, kw_only=True):
    day: date
    alerts: OpenAlerts
    people: People
    trial: bool
    problems: tuple[str, ...]


class DigestBody(msgspec.Struct, frozen=True):
    """The day's counts, and a sign of life. It names no one."""

    type: Literal["digest.daily"]
    timestamp: datetime
    data: DigestData


class OperatorBody(msgspec.Struct, frozen=True):
    """News of the service itself, such as a failing endpoint or consent about to expire."""

    type: Annotated[str, msgspec.Meta(pattern=r"^(?!alert\.|account\.withdrawn$|digest\.daily$)")]
    timestamp: datetime
    data: dict[str, Any]


Body = AlertBody | ReminderBody | WithdrawalBody | DigestBody | OperatorBody

_SHAPES: dict[str, type[Body]] = {turn.value: AlertBody for turn in Turn} | {
    "alert.reminder": ReminderBody,
    "account.withdrawn": WithdrawalBody,
    "digest.daily": DigestBody,
}


def decode(type_: str, body: str) -> Body:
    return msgspec.json.decode(body, type=_SHAPES.get(type_, OperatorBody))


def stable_id(prefix: str, *parts: object) -> str:
    """An id that is the same however often, and in whatever batches, its cause is processed."""
    return f"{prefix}_{hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:20]}"
