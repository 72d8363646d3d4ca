"""Which offsets workers are processing, so that a message that kills them can be told."""

from collections.abc import Collection, Mapping
from datetime import datetime

from sqlalchemy import text

from store.database import Connection


def begin(
    connection: Connection,
    worker: str,
    topic: str,
    spans: Mapping[int, range],
    now: datetime,
) -> list[int]:
    """Record a batch's offsets in each partition, and return the ids to `finish`."""
    query = """
        INSERT INTO attempts (worker, topic, began_at, partition, first_offset, last_offset)
        SELECT :worker, :topic, :now, * FROM unnest(
            CAST(:partitions AS int[]), CAST(:firsts AS bigint[]), CAST(:lasts AS bigint[])
        ) RETURNING id
    """
    values = {
        "partitions": list(spans),
        "firsts": [span[0] for span in spans.values()],
        "lasts": [span[-1] for span in spans.values()],
    }
    # The rows need only outlive the worker, not the server.
    connection.execute(text("SET LOCAL synchronous_commit = off"))
    who = {"worker": worker, "topic": topic, "now": now}
    return list(connection.scalars(text(query), who | values))


def finish(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(text("DELETE FROM attempts WHERE id = ANY(:ids)"), {"ids": list(ids)})


def unfinished(connection: Connection, worker: str, topic: str) -> dict[int, list[range]]:
    """By partition, the offsets that workers other than `worker` began and did not finish."""
    query = """
        SELECT partition, first_offset, last_offset FROM attempts
        WHERE topic = :topic AND worker <> :worker
    """
    found: dict[int, list[range]] = {}
    for row in connection.execute(text(query), {"topic": topic, "worker": worker}):
        found.setdefault(row[0], []).append(range(row[1], row[2] + 1))
    return found


def forget(connection: Connection, before: datetime) -> None:
    connection.execute(text("DELETE FROM attempts WHERE began_at < :before"), {"before": before})
