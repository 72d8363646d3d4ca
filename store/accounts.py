"""Accounts, and whether their consent covers an event."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from psycopg.types.multirange import Multirange

from detectors.records.events import Delete, Event
from store.database import Connection, copy_rows, fetch_binary


def zone_of(timezone: str | None) -> tzinfo:
    """The zone of an account's days: UTC when its own is unknown."""
    return ZoneInfo(timezone) if timezone else UTC


@dataclass(frozen=True, slots=True)
class Account:
    id: int
    ref: str
    timezone: str | None
    consent_from: datetime
    consent_until: datetime | None
    consent_sources: list[str] | None
    pauses: Multirange[datetime] | None
    salt: bytes

    @property
    def zone(self) -> tzinfo:
        return zone_of(self.timezone)

    def lapse(self, moment: datetime) -> str | None:
        """Why consent does not cover `moment`, or None if it does."""
        if moment < self.consent_from:
            return "before_consent"
        if self.consent_until and moment >= self.consent_until:
            return "consent_expired"
        if self.pauses and any(moment in pause for pause in self.pauses):
            return "paused"
        return None

    def refusal(self, event: Event, now: datetime) -> str | None:
        """Why the event may not be read at `now`, or None if it may. A deletion always may."""
        if isinstance(event, Delete):
            return None
        if (sources := self.consent_sources) is not None and (
            event.source or "archive"
        ) not in sources:
            return "source_not_consented"
        return self.lapse(event.created_at) or self.lapse(max(now, event.at))


@dataclass(frozen=True, kw_only=True)
class Enrolment:
    ref: str
    timezone: str | None
    consent_ref: str
    consent_from: datetime
    consent_until: datetime | None = None
    consent_sources: list[str] | None = None
    group_name: str | None = None


_ENROLMENT = {
    "ref": "text",
    "timezone": "text",
    "consent_ref": "text",
    "consent_from": "timestamptz",
    "consent_until": "timestamptz",
    "consent_sources": "text[]",
    "group_name": "text",
}
_SELECT = """
    SELECT id, ref, timezone, consent_from, consent_until, consent_sources,
           NULLIF(pauses, '{}'), salt
    FROM accounts
"""


def insert(connection: Connection, enrolments: Sequence[Enrolment], now: datetime) -> None:
    """Add accounts that are not there yet."""
    rows = ([*(getattr(new, name) for name in _ENROLMENT), now] for new in enrolments)
    copy_rows(connection, "accounts", _ENROLMENT | {"enrolled_at": "timestamptz"}, rows)


def find(connection: Connection, refs: Collection[str]) -> dict[str, Account]:
    """The enrolled accounts among `refs`."""
    rows = fetch_binary(connection, _SELECT + "WHERE ref = ANY(%b::text[])", list(refs))
    return {row[1]: Account(*row) for row in rows}


def lock(connection: Connection, ids: Collection[int]) -> dict[int, Account]:
    """The accounts that still exist, kept from every other writer until the transaction ends."""
    query = _SELECT + "WHERE id = ANY(%b::bigint[]) ORDER BY id FOR NO KEY UPDATE"
    return {row[0]: Account(*row) for row in fetch_binary(connection, query, list(ids))}
