"""The bodies of webhooks. None ever holds post text or a handle."""

import hashlib
from datetime import date, datetime
from typing import Annotated, Any, Literal, get_args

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
    """An alert opened, worsened or resolved, or its person went quiet."""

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


class ProbeBody(msgspec.Struct, frozen=True):
    """What `lowtide webhooks test` sends. It has an alert's shape, and is about no one."""

    type: Literal["alert.test"]
    timestamp: datetime
    data: AlertData


class WithdrawalData(msgspec.Struct, frozen=True):
    account: str


class WithdrawalBody(msgspec.Struct, frozen=True):
    """The person has withdrawn. Erase what you hold about them."""

    type: Literal["account.withdrawn"]
    timestamp: datetime
    data: WithdrawalData


class DigestData(msgspec.Struct, frozen=True, kw_only=True):
    day: date
    open_alerts: dict[str, int]
    """By severity: those that staff have not closed."""
    unacknowledged: int
    people: dict[str, int]
    """Everyone enrolled, by standing."""
    consent_ending: int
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


Body = AlertBody | ReminderBody | ProbeBody | WithdrawalBody | DigestBody | OperatorBody

_SHAPES: dict[str, type[Body]] = {
    **{turn.value: AlertBody for turn in Turn},
    "alert.reminder": ReminderBody,
    "alert.test": ProbeBody,
    "account.withdrawn": WithdrawalBody,
    "digest.daily": DigestBody,
}


def decode(type_: str, body: str) -> Body:
    return msgspec.json.decode(body, type=_SHAPES.get(type_, OperatorBody))


def schema() -> dict[str, object]:
    """The JSON Schema of every body."""
    shapes, definitions = msgspec.json.schema_components(get_args(Body))
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The body of a lowtide webhook",
        "oneOf": list(shapes),
        "$defs": definitions,
    }


def stable_id(prefix: str, *parts: object) -> str:
    """An id that is the same however often, and in whatever batches, its cause is processed."""
    return f"{prefix}_{hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:20]}"
