"""The queue, and what staff read and write about an alert."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, NamedTuple

from sqlalchemy import text

from detectors.records.tallies import TALLIES
from store.database import Connection, fetch_binary
from store.standing import RISK, VISIBLE, Groups, scope

Row = dict[str, object]
"""The columns of `alerts`."""

View = Literal["open", "snoozed", "closed"]
NoteKind = Literal["note", "snooze", "close"]

_FROM = f"alerts JOIN accounts a ON a.id = alerts.account_id AND {VISIBLE}"
_VIEWS = {
    "open": "closed_at IS NULL AND (snoozed_until IS NULL OR snoozed_until <= :now)",
    "snoozed": "closed_at IS NULL AND snoozed_until > :now",
    "closed": "closed_at IS NOT NULL",
}
# Someone who can no longer be scored keeps the risk that raised their alert, so silence never
# moves them down.
_RANK = f"""
    severity = 'urgent' DESC, severity = 'urgent' AND acknowledged_at IS NULL DESC,
    CASE WHEN severity <> 'urgent' THEN COALESCE({RISK}, alerts.risk) END DESC, raised_at
"""


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which alerts to list. An alert whose snooze has run out is `open` again."""

    view: View = "open"
    assignee: str | None = None
    unassigned: bool = False
    severity: str | None = None
    account: str | None = None


@dataclass(frozen=True)
class Note:
    alert: str
    written_at: datetime
    author: str
    kind: NoteKind
    text: str


class PostReading(NamedTuple):
    id: str
    day: date
    urgent: bool
    tallies: bytes


@dataclass(frozen=True)
class HeldPost:
    id: str
    day: date
    created_at: datetime
    source: str | None
    urgent: bool
    text: str = field(repr=False)


def ranked(
    connection: Connection,
    selection: Selection,
    now: datetime,
    *,
    groups: Groups,
    limit: int,
    offset: int,
) -> list[Row]:
    """Urgent first, then by risk. Closed alerts come latest first."""
    closed = selection.view == "closed"
    query = f"""
        SELECT alerts.* FROM unnest(ARRAY(
            SELECT alerts.id FROM {_FROM} LEFT JOIN timelines t ON t.account_id = a.id
            WHERE {_VIEWS[selection.view]} AND {_narrowing(selection)}
            ORDER BY {"closed_at DESC" if closed else _RANK}, alerts.id LIMIT :limit OFFSET :offset
        )) WITH ORDINALITY page(id, place) JOIN alerts USING (id) ORDER BY place
    """
    values = vars(selection) | scope(groups) | {"now": now, "limit": limit, "offset": offset}
    return _rows(connection, query, values)


def count(connection: Connection, selection: Selection, now: datetime, groups: Groups) -> int:
    query = f"SELECT count(*) FROM {_FROM} WHERE {_VIEWS[selection.view]} AND "
    values = vars(selection) | scope(groups) | {"now": now}
    found: int = connection.execute(text(query + _narrowing(selection)), values).scalar_one()
    return found


def _narrowing(selection: Selection) -> str:
    tests = {
        "lower(assignee) = lower(:assignee)": selection.assignee is not None,
        "assignee IS NULL": selection.unassigned,
        "severity = :severity": selection.severity is not None,
        "ref = :account": selection.account is not None,
    }
    return " AND ".join(test for test, wanted in tests.items() if wanted) or "true"


def find(connection: Connection, alert_id: str, groups: Groups, *, lock: bool) -> Row | None:
    """The account is held first, as a withdrawal does it, and stays until the transaction ends."""
    values = scope(groups) | {"id": alert_id}
    owner = f"SELECT a.id FROM {_FROM} WHERE alerts.id = :id FOR KEY SHARE OF a"
    if connection.scalar(text(owner), values) is None:
        return None
    query = "SELECT * FROM alerts WHERE id = :id" + (" FOR NO KEY UPDATE" if lock else "")
    return _rows(connection, query, values)[0]


def of_account(connection: Connection, account_id: int) -> list[Row]:
    """Latest first."""
    query = "SELECT * FROM alerts WHERE account_id = :id ORDER BY opened_at DESC, id"
    return _rows(connection, query, {"id": account_id})


def assigned(connection: Connection, refs: Collection[str]) -> list[tuple[str, str]]:
    """The id and the assignee of each of these accounts' alerts that someone is working on."""
    query = """
        SELECT alerts.id, assignee FROM alerts JOIN accounts ON accounts.id = account_id
        WHERE ref = ANY(%b::text[]) AND assignee IS NOT NULL AND closed_at IS NULL
    """
    return fetch_binary(connection, query, list(refs))


def update(connection: Connection, alert_id: str, **columns: object) -> None:
    query = f"UPDATE alerts SET {', '.join(f'{name} = :{name}' for name in columns)} WHERE id = :id"
    connection.execute(text(query), columns | {"id": alert_id})


def end_group(connection: Connection, alert_id: str, now: datetime) -> None:
    """Let no more statements join an urgent alert. One that is joining it is waited for."""
    query = "UPDATE alerts SET viewed_at = :now WHERE id = :id AND viewed_at IS NULL"
    connection.execute(text(query), {"id": alert_id, "now": now})


def add_note(connection: Connection, note: Note) -> None:
    query = """
        INSERT INTO notes (alert_id, written_at, author, kind, text)
        VALUES (:alert, :written_at, :author, :kind, :text)
    """
    connection.execute(text(query), vars(note))


def notes(connection: Connection, account_id: int) -> list[Note]:
    """On any of the person's alerts, oldest first."""
    query = """
        SELECT alert_id, written_at, author, kind, text
        FROM notes JOIN alerts ON alerts.id = alert_id WHERE account_id = :id ORDER BY notes.id
    """
    return [Note(*row) for row in connection.execute(text(query), {"id": account_id})]


def readings(
    connection: Connection,
    account_id: int,
    days: Collection[date],
    urgent_between: tuple[datetime, datetime] | None = None,
) -> list[PostReading]:
    """Of the person's own words on `days`, and of their urgent statements in a span, in order."""
    query = f"""
        SELECT id, day, urgent, substring(reading FOR {2 * len(TALLIES)}) FROM posts
        WHERE account_id = %b AND text IS NOT NULL AND NOT repost AND (
            day = ANY(%b::date[]) OR urgent AND COALESCE(edited_at, created_at)
                BETWEEN %b::timestamptz AND %b::timestamptz
        )
        ORDER BY created_at, id
    """
    span = urgent_between or (None, None)
    return list(map(PostReading._make, fetch_binary(connection, query, account_id, [*days], *span)))


def posts(connection: Connection, account_id: int, ids: Collection[str]) -> list[HeldPost]:
    """Those that are still held, in order."""
    query = """
        SELECT id, day, created_at, source, urgent, text FROM posts
        WHERE account_id = :id AND id = ANY(:ids) AND text IS NOT NULL ORDER BY created_at, id
    """
    values = {"id": account_id, "ids": list(ids)}
    return [HeldPost(*row) for row in connection.execute(text(query), values)]


def _rows(connection: Connection, query: str, values: dict[str, object]) -> list[Row]:
    return [dict(row) for row in connection.execute(text(query), values).mappings()]
