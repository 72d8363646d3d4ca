"""The append-only log of who did what. It never holds post text, a handle or a staff note."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import msgspec
from sqlalchemy import text

from store.database import Connection, fetch_binary
from store.standing import VISIBLE, Groups, scope

SYSTEM = "lowtide"
"""The actor of what no person did."""

Detail = Mapping[str, object]


@dataclass(frozen=True)
class Entry:
    """Once a person is erased, their entries lose `account`, `alert` and `detail`."""

    at: datetime
    actor: str
    action: str
    account: str | None
    alert: str | None
    detail: Detail


def record(
    connection: Connection,
    *,
    actor: str,
    action: str,
    now: datetime,
    account_id: int | None = None,
    alert_id: str | None = None,
    detail: Detail | None = None,
) -> None:
    """Log `action`, such as `alert.closed`. Name the account or alert if it concerns a person."""
    query = """
        INSERT INTO audit (at, actor, action, account_id, alert_id, detail)
        VALUES (:now, :actor, :action,
                COALESCE(:account_id, (SELECT account_id FROM alerts WHERE id = :alert_id)),
                :alert_id, CAST(:detail AS jsonb))
    """
    values = {"now": now, "actor": actor, "action": action, "detail": _json(detail or {})}
    connection.execute(text(query), values | {"account_id": account_id, "alert_id": alert_id})


def record_each(
    connection: Connection, details: Mapping[str, Detail], *, actor: str, action: str, now: datetime
) -> None:
    """Log the same action for many accounts, given by their references."""
    query = """
        INSERT INTO audit (at, actor, action, account_id, detail)
        SELECT %b, %b::text, %b::text, id, detail::jsonb
        FROM unnest(%b::text[], %b::text[]) AS each(ref, detail) JOIN accounts USING (ref)
    """
    encoded = [_json(detail) for detail in details.values()]
    fetch_binary(connection, query, now, actor, action, list(details), encoded)


def entries(
    connection: Connection,
    *,
    account: str | None = None,
    actor: str | None = None,
    action: str | None = None,
    since: datetime | None = None,
    groups: Groups = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[Entry]:
    """The latest entries, oldest first. An `action` of `alert` matches `alert.closed` too.

    With `groups`, only entries about the people in them.
    """
    values = {"account": account, "actor": actor, "action": action, "since": since}
    tests = {
        "account": "ref = :account",
        "actor": "actor = :actor",
        "action": "starts_with(action || '.', :action || '.')",
        "since": "at >= :since",
    }
    wanted = " AND ".join(test for name, test in tests.items() if values[name] is not None)
    query = f"""
        SELECT at, actor, action, ref, alert_id, detail
        FROM audit LEFT JOIN accounts a ON a.id = account_id
        WHERE {VISIBLE} AND {wanted or "true"}
        ORDER BY at DESC, audit.id DESC LIMIT :limit OFFSET :offset
    """
    paging = scope(groups) | {"limit": limit, "offset": offset}
    rows = connection.execute(text(query), values | paging).all()
    return [Entry(*row) for row in reversed(rows)]


def _json(detail: Detail) -> str:
    return msgspec.json.encode(detail).decode()
