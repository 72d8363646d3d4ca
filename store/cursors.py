"""How far the live sources have read. Writers first call `consent.take_turn`."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import text

from detectors.records.days import WINDOW_DAYS
from store.database import Connection
from store.handles import Handle
from store.health import SOURCE_PREFIX

FAULTS = "source_faults"
"""The family of totals that counts the sources' faults, by `platform:reason`."""


@dataclass(frozen=True)
class Progress:
    position: str | None = None
    read_through: datetime | None = None
    rechecked_at: datetime | None = None


@dataclass(frozen=True)
class Attempt:
    """How the last reading went."""

    tried_at: datetime | None = None
    behind_since: datetime | None = None
    """When it first failed, or first kept the person's other posts waiting."""
    problem: str | None = None
    hidden: bool = False


class Fetched(NamedTuple):
    id: str
    key: str
    created_at: datetime
    edited_at: datetime | None


# A write for a handle that was unlinked or withdrawn in the meantime writes nothing.
_LINKED = """
    FROM handles
    WHERE (account_id, platform, handle, linked_at) = (:account_id, :platform, :handle, :linked_at)
"""
_OWN = "platform = :platform AND handle = :handle"


def load(connection: Connection) -> dict[tuple[str, str], tuple[Progress, Attempt]]:
    """By platform and handle."""
    rows = connection.execute(text("SELECT * FROM cursors"))
    return {(row[1], row[2]): (Progress(*row[3:6]), Attempt(*row[6:])) for row in rows}


def save(connection: Connection, handle: Handle, progress: Progress, attempt: Attempt) -> None:
    values = asdict(progress) | asdict(attempt)
    query = f"""
        INSERT INTO cursors
        SELECT account_id, platform, handle, {", ".join(f":{name}" for name in values)} {_LINKED}
        ON CONFLICT (platform, handle) DO UPDATE
        SET {", ".join(f"{name} = excluded.{name}" for name in values)}
    """
    connection.execute(text(query), asdict(handle) | values)


def hold_days(connection: Connection, account_ids: Collection[int] | None = None) -> None:
    """Set each account's feed marks from its confirmed handles, for `account_ids` or for all.

    A handle that was never read holds from the start of its history. A platform that has no
    handle left, or that consent does not cover, holds nothing.
    """
    query = """
        WITH marks AS (
            SELECT :prefix || platform AS name, h.account_id, min(COALESCE(
                read_through, GREATEST(consent_from, confirmed_at - make_interval(days => :days))
            )) AS read_through
            FROM handles h JOIN accounts a ON a.id = h.account_id
            LEFT JOIN cursors USING (platform, handle)
            WHERE confirmed_at IS NOT NULL AND (:everyone OR a.id = ANY(:ids))
              AND (consent_sources IS NULL OR platform = ANY(consent_sources))
            GROUP BY 1, 2
        ), released AS (
            DELETE FROM feeds f
            WHERE starts_with(name, :prefix) AND (:everyone OR account_id = ANY(:ids))
              AND NOT EXISTS (
                  SELECT FROM marks m WHERE (m.name, m.account_id) = (f.name, f.account_id)
              )
        )
        INSERT INTO feeds (name, account_id, read_through) SELECT * FROM marks
        ON CONFLICT (account_id, name) DO UPDATE SET read_through = excluded.read_through
        WHERE feeds.read_through <> excluded.read_through
    """
    scope = {"ids": list(account_ids or ()), "everyone": account_ids is None}
    connection.execute(text(query), scope | {"prefix": SOURCE_PREFIX, "days": WINDOW_DAYS})


def fetched(connection: Connection, handle: Handle) -> dict[str, Fetched]:
    query = f"SELECT id, key, created_at, edited_at FROM fetched WHERE {_OWN}"
    return {row[0]: Fetched(*row) for row in connection.execute(text(query), asdict(handle))}


def note_fetched(
    connection: Connection, handle: Handle, posts: Iterable[Fetched], deleted: Collection[str]
) -> None:
    query = f"""
        INSERT INTO fetched
        SELECT account_id, platform, handle, :id, :key, :created_at, :edited_at {_LINKED}
        ON CONFLICT (platform, handle, id) DO UPDATE
        SET key = excluded.key, edited_at = excluded.edited_at
    """
    link = asdict(handle)
    if rows := [link | post._asdict() for post in posts]:
        connection.execute(text(query), rows)
    if deleted:
        query = f"DELETE FROM fetched WHERE {_OWN} AND id = ANY(:ids)"
        connection.execute(text(query), link | {"ids": list(deleted)})


def forget_fetched(connection: Connection, before: datetime) -> None:
    connection.execute(text("DELETE FROM fetched WHERE created_at < :before"), {"before": before})


def stream_position(connection: Connection, platform: str) -> int | None:
    query = "SELECT position FROM streams WHERE platform = :platform"
    position: int | None = connection.scalar(text(query), {"platform": platform})
    return position


def save_stream_position(connection: Connection, platform: str, position: int) -> None:
    query = """
        INSERT INTO streams VALUES (:platform, :position)
        ON CONFLICT (platform) DO UPDATE SET position = excluded.position
    """
    connection.execute(text(query), {"platform": platform, "position": position})
