"""The webhook body of an alert. It never holds post text or a handle."""

import hashlib
from datetime import date, datetime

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


def stable_id(prefix: str, *parts: object) -> str:
    """An id that is the same however often, and in whatever batches, its cause is processed."""
    return f"{prefix}_{hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:20]}"
