"""The places that messages go, and how each is faring."""

from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import text

from store.database import Connection


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """What may be shown of an endpoint: neither its URL nor its secrets."""

    id: int
    name: str
    channel: str
    operator: bool
    added_at: datetime
    disabled_at: datetime | None
    delivered_at: datetime | None
    failing_since: datetime | None
    problem: str | None


@dataclass(frozen=True)
class Address:
    """What it takes to send to an endpoint."""

    channel: str
    url: str = field(repr=False)
    secrets: list[str] = field(repr=False)
    """The newest first."""


def add(
    connection: Connection,
    *,
    name: str,
    channel: str,
    url: str,
    secret: str | None,
    operator: bool,
    now: datetime,
) -> None:
    query = """
        INSERT INTO endpoints (name, channel, url, secret, operator, added_at)
        VALUES (:name, :channel, :url, :secret, :operator, :now)
    """
    values = {"name": name, "channel": channel, "url": url, "secret": secret}
    connection.execute(text(query), values | {"operator": operator, "now": now})


def load(connection: Connection) -> dict[str, Endpoint]:
    """Every endpoint by name, oldest first."""
    query = f"SELECT {', '.join(Endpoint.__dataclass_fields__)} FROM endpoints ORDER BY id"
    return {row.name: Endpoint(**row._asdict()) for row in connection.execute(text(query))}


def address(connection: Connection, name: str, now: datetime) -> Address:
    query = """
        SELECT channel, url, array_remove(
            ARRAY[secret, CASE WHEN old_secret_until > :now THEN old_secret END], NULL)
        FROM endpoints WHERE name = :name
    """
    return Address(*connection.execute(text(query), {"name": name, "now": now}).one())


def same_place(connection: Connection, name: str) -> list[str]:
    """The other endpoints with this one's URL and, since PagerDuty has one URL for all, its key."""
    query = """
        SELECT other.name FROM endpoints own JOIN endpoints other USING (url)
        WHERE own.name = :name AND other.name <> :name
          AND (own.channel <> 'pagerduty' OR own.secret = other.secret)
        ORDER BY other.id
    """
    return list(connection.scalars(text(query), {"name": name}))


def lock(connection: Connection, name: str, *, to_remove: bool = False) -> bool:
    """Keep the endpoint from being removed until the transaction ends. False if it has been."""
    mode = "UPDATE" if to_remove else "KEY SHARE"
    query = f"SELECT true FROM endpoints WHERE name = :name FOR {mode}"
    return bool(connection.scalar(text(query), {"name": name}))


def rotate(connection: Connection, name: str, secret: str, old_until: datetime) -> None:
    query = """
        UPDATE endpoints SET old_secret = secret, old_secret_until = :until, secret = :secret
        WHERE name = :name
    """
    connection.execute(text(query), {"name": name, "secret": secret, "until": old_until})


def change(connection: Connection, name: str, *, url: str | None, operator: bool | None) -> None:
    """Change what is not None."""
    query = """
        UPDATE endpoints SET url = COALESCE(:url, url), operator = COALESCE(:operator, operator)
        WHERE name = :name
    """
    connection.execute(text(query), {"name": name, "url": url, "operator": operator})


def remove(connection: Connection, name: str) -> None:
    connection.execute(text("DELETE FROM endpoints WHERE name = :name"), {"name": name})


def disable(connection: Connection, name: str, problem: str, now: datetime) -> None:
    query = """
        UPDATE endpoints SET disabled_at = COALESCE(disabled_at, :now), problem = :problem
        WHERE name = :name
    """
    connection.execute(text(query), {"name": name, "problem": problem, "now": now})


def enable(connection: Connection, name: str) -> None:
    """Give the endpoint a fresh start."""
    query = """
        UPDATE endpoints
        SET disabled_at = NULL, failing_since = NULL, problem = NULL, resting_until = NULL
        WHERE name = :name
    """
    connection.execute(text(query), {"name": name})


def note_success(connection: Connection, name: str, now: datetime) -> None:
    query = """
        UPDATE endpoints SET delivered_at = :now, failing_since = NULL, resting_until = NULL,
                             problem = CASE WHEN disabled_at IS NOT NULL THEN problem END
        WHERE name = :name
    """
    connection.execute(text(query), {"name": name, "now": now})


def note_failure(
    connection: Connection, name: str, problem: str, rest_until: datetime | None, now: datetime
) -> datetime:
    """Returns when this run of failures began."""
    query = """
        UPDATE endpoints SET failing_since = COALESCE(failing_since, :now), problem = :problem,
                             resting_until = :rest_until
        WHERE name = :name RETURNING failing_since
    """
    values = {"name": name, "problem": problem, "rest_until": rest_until, "now": now}
    since: datetime = connection.execute(text(query), values).scalar_one()
    return since
