"""Handles on platforms. Each belongs to one account, and is followed only once confirmed."""

from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import text

from store.database import Connection

PLATFORMS = ("bluesky", "mastodon", "x")


@dataclass(frozen=True)
class Handle:
    account_id: int
    account: str
    platform: str
    handle: str
    stable_id: str
    """The platform's own id, which outlasts a change of name."""
    code: str | None
    linked_at: datetime
    confirmed_at: datetime | None = None
    confirmed_by: str | None = None
    staff_check: str | None = None


_SELECT = """
    SELECT account_id, ref, platform, handle, stable_id, code, linked_at, confirmed_at,
           confirmed_by, staff_check
    FROM handles JOIN accounts ON accounts.id = account_id
"""


def save(connection: Connection, handle: Handle) -> None:
    """Add a handle, or update it. It never moves to another account."""
    query = """
        INSERT INTO handles VALUES (:account_id, :platform, :handle, :stable_id, :code, :linked_at,
                                    :confirmed_at, :confirmed_by, :staff_check)
        ON CONFLICT (platform, handle) DO UPDATE SET
            stable_id = :stable_id, code = :code, linked_at = :linked_at,
            confirmed_at = :confirmed_at, confirmed_by = :confirmed_by, staff_check = :staff_check
        WHERE handles.account_id = :account_id
    """
    connection.execute(text(query), asdict(handle))


def find(
    connection: Connection, platform: str, handle: str, stable_id: str | None = None
) -> Handle | None:
    """The link that has this name or this id."""
    query = _SELECT + "WHERE platform = :platform AND (handle = :handle OR stable_id = :stable_id)"
    values = {"platform": platform, "handle": handle, "stable_id": stable_id}
    row = connection.execute(text(query), values).first()
    return Handle(*row) if row else None


def of_account(connection: Connection, account_id: int) -> list[Handle]:
    query = _SELECT + "WHERE account_id = :id ORDER BY platform, handle"
    return [Handle(*row) for row in connection.execute(text(query), {"id": account_id})]


def active(connection: Connection, platform: str, now: datetime) -> list[Handle]:
    """The handles to follow: confirmed, and with consent that covers this platform just now."""
    query = f"""{_SELECT}
        WHERE platform = :platform AND confirmed_at IS NOT NULL
          AND tstzrange(consent_from, consent_until) @> :now AND NOT pauses @> :now
          AND (consent_sources IS NULL OR platform = ANY(consent_sources))
        ORDER BY handle
    """
    rows = connection.execute(text(query), {"platform": platform, "now": now})
    return [Handle(*row) for row in rows]


def remove(connection: Connection, handle: Handle) -> None:
    query = "DELETE FROM handles WHERE platform = :platform AND handle = :handle"
    connection.execute(text(query), {"platform": handle.platform, "handle": handle.handle})
