"""Heartbeats and running totals: how parts on any machine tell that they are working."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import text

from store.database import Connection

SOURCE_PREFIX = "source:"
"""A live source reports as this and its platform, such as `source:bluesky`."""
ONCE = "once"
"""The instance under which `run --once` stands in for the parts."""
MODEL = "model"
"""The heartbeat that names the model that was last loaded."""
NEWEST_POST = "newest_post"
"""The one family of totals that keeps its greatest value, a Unix time, rather than a sum."""


@dataclass(frozen=True, slots=True)
class Heartbeat:
    part: str
    instance: str
    seen_at: datetime
    expires_at: datetime
    problem: str | None
    detail: dict[str, Any]


def report(
    connection: Connection,
    part: str,
    now: datetime,
    problem: str | None = None,
    *,
    instance: str = "",
    within: timedelta = timedelta(minutes=5),
    detail: Mapping[str, object] | None = None,
) -> None:
    """Say that `part` is running and will report again `within` that time.

    A `problem` names the cause and the fix, and makes the monitor unhealthy until a report with
    none. `detail` is merged into the last one. Neither may hold post text, a handle or a secret.
    """
    query = """
        INSERT INTO heartbeats
        VALUES (:part, :instance, :now, :expires_at, :problem, CAST(:detail AS jsonb))
        ON CONFLICT (part, instance) DO UPDATE SET
            seen_at = excluded.seen_at, expires_at = excluded.expires_at,
            problem = excluded.problem, detail = heartbeats.detail || excluded.detail
    """
    values = {"part": part, "instance": instance, "now": now, "expires_at": now + within}
    encoded = msgspec.json.encode(detail or {}).decode()
    connection.execute(text(query), values | {"problem": problem, "detail": encoded})


def leave(connection: Connection, part: str, instance: str = "") -> None:
    """Say that `part` has stopped on purpose, as a source does when it is turned off."""
    query = "DELETE FROM heartbeats WHERE part = :part AND instance = :instance"
    connection.execute(text(query), {"part": part, "instance": instance})


def heartbeats(connection: Connection) -> list[Heartbeat]:
    rows = connection.execute(text("SELECT * FROM heartbeats ORDER BY part, seen_at"))
    return [Heartbeat(*row) for row in rows]


def forget_instances(connection: Connection, before: datetime) -> None:
    """Drop processes that died long ago. A silent source or job stays, and stays a problem."""
    query = "DELETE FROM heartbeats WHERE instance <> '' AND expires_at < :before"
    connection.execute(text(query), {"before": before})


def add_totals(connection: Connection, amounts: Mapping[tuple[str, str], float]) -> None:
    """Add to the totals, by family and label."""
    query = """
        INSERT INTO totals
        SELECT * FROM unnest(CAST(:families AS text[]), CAST(:labels AS text[]),
                             CAST(:amounts AS float8[]))
        ON CONFLICT (family, label) DO UPDATE SET value = CASE totals.family
            WHEN :newest THEN greatest(totals.value, excluded.value)
            ELSE totals.value + excluded.value END
    """
    keys = sorted(amounts)  # one order for every writer, so that none deadlocks
    connection.execute(text("SET LOCAL synchronous_commit = off"))
    connection.execute(
        text(query),
        {
            "families": [key[0] for key in keys],
            "labels": [key[1] for key in keys],
            "amounts": [float(amounts[key]) for key in keys],
            "newest": NEWEST_POST,
        },
    )


def totals(connection: Connection) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = {}
    for family, label, value in connection.execute(text("SELECT * FROM totals ORDER BY 1, 2")):
        found.setdefault(family, {})[label] = value
    return found


def server_version(connection: Connection) -> str:
    return str(connection.scalar(text("SHOW server_version")))
