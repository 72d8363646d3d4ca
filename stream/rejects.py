"""Sets messages aside, keeping the bytes only of those that consent covers."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from detectors.records.days import WINDOW_DAYS
from detectors.records.events import Delete, Event, Post
from store import accounts, health, set_aside
from store.database import Database
from stream import decoding, fields
from stream.times import TimeReader
from stream.unreadable import Unreadable

FAILED, CRASHED, EXPIRED = "failed", "crashed", "expired"
"""Unlike those of `Unreadable`, these reasons mean that a sound post may be missing."""

MAX_PAYLOAD = 2**20
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, repr=False)
class Reject:
    raw: bytes
    reason: str
    detail: str
    origin: str | None = None
    key: bytes | None = None
    timestamp: float = math.inf
    """When the broker received it, in Unix seconds."""


def record(database: Database, rejects: Sequence[Reject], now: datetime) -> None:
    if not rejects:
        return
    guesses = [_guess(reject, now) for reject in rejects]
    with database.transaction() as connection:
        named = accounts.find(connection, {event.account for event in guesses if event})
        # Under lock, so that a withdrawal either finds these rows or has already happened.
        locked = accounts.lock(connection, [account.id for account in named.values()])
        by_ref = {account.ref: account for account in locked.values()}
        rows = []
        for reject, event in zip(rejects, guesses, strict=True):
            account = by_ref.get(event.account) if event else None
            written_at = event.created_at if event and not isinstance(event, Delete) else now
            erase_at = min(written_at, now) + timedelta(days=WINDOW_DAYS)
            covered = event and account and not account.refusal(event, now)
            rows.append(
                set_aside.Rejected(
                    account_id=account.id if account else None,
                    origin=reject.origin,
                    reason=reject.reason,
                    detail=reject.detail,
                    size=len(reject.raw),
                    payload=reject.raw if covered and len(reject.raw) <= MAX_PAYLOAD else None,
                    erase_at=erase_at,
                )
            )
        set_aside.add(connection, rows, now)
    reasons = Counter(reject.reason for reject in rejects)
    with database.transaction() as connection:
        health.add_totals(connection, {("set_aside", name): n for name, n in reasons.items()})
    _log.warning("set_aside", extra={"reasons": dict(reasons)})


def _guess(reject: Reject, now: datetime) -> Event | None:
    """Whose message this is, with as much of its time and source as can be read."""
    # Another program can give a message any timestamp.
    sent_at = datetime.fromtimestamp(min(max(reject.timestamp, 0), now.timestamp()), UTC)
    if len(reject.raw) > MAX_PAYLOAD:
        return _by_key(reject, sent_at)
    try:
        return decoding.decode(reject.raw, now)
    except Unreadable:
        pass
    try:
        parsed = decoding.load_json(reject.raw.decode("utf-8-sig", "surrogateescape"))
        values = (
            decoding.by_field(parsed, decoding.FIELD_BY_KEY) if isinstance(parsed, dict) else {}
        )
        ref = fields.name(values.get("account"), "account")
    except Unreadable:
        return _by_key(reject, sent_at)
    try:
        created_at = TimeReader(now).instant(values.get("created_at"), "created_at")
    except Unreadable:
        created_at = sent_at
    source = values.get("source")
    return Post(ref, "", created_at, "", source=source if isinstance(source, str) else None)


def _by_key(reject: Reject, sent_at: datetime) -> Event | None:
    try:
        return Post(fields.name((reject.key or b"").decode(), "account"), "", sent_at, "")
    except (Unreadable, UnicodeError):
        return None
