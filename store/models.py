"""The models known to this database: their thresholds, their copies and which are in service."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import msgspec
from sqlalchemy import text

from detectors.records.scores import Thresholds
from store.database import Connection, fetch_binary


def register(
    connection: Connection, model_id: str, name: str, columns: Sequence[str], defaults: Thresholds
) -> None:
    """Record a model, unless it is known: thresholds that the operator has set are kept."""
    query = """
        INSERT INTO models (id, name, columns, thresholds)
        VALUES (:id, :name, :columns, CAST(:thresholds AS jsonb)) ON CONFLICT DO NOTHING
    """
    values = {"id": model_id, "name": name, "columns": list(columns)}
    connection.execute(text(query), values | {"thresholds": msgspec.json.encode(defaults).decode()})


def thresholds(connection: Connection, model_id: str) -> Thresholds:
    query = text("SELECT thresholds FROM models WHERE id = :id")
    return msgspec.convert(connection.execute(query, {"id": model_id}).scalar_one(), Thresholds)


def set_thresholds(connection: Connection, model_id: str, new: Thresholds) -> None:
    query = text("UPDATE models SET thresholds = CAST(:thresholds AS jsonb) WHERE id = :id")
    connection.execute(query, {"id": model_id, "thresholds": msgspec.json.encode(new).decode()})


class Service(NamedTuple):
    active: str | None
    """None is the bundled model."""
    shadow: str | None


def in_service(connection: Connection) -> Service:
    query = """
        SELECT (SELECT model_id FROM activations ORDER BY place DESC LIMIT 1), shadow
        FROM model_service
    """
    return Service(*connection.execute(text(query)).one())


def take_turn(connection: Connection) -> Service:
    """Keep others from changing the models in service until the transaction ends."""
    connection.execute(text("SELECT FROM model_service FOR UPDATE"))
    return in_service(connection)


def push(connection: Connection, model_id: str | None) -> None:
    connection.execute(text("INSERT INTO activations (model_id) VALUES (:id)"), {"id": model_id})


def pop(connection: Connection) -> bool:
    query = "DELETE FROM activations WHERE place = (SELECT max(place) FROM activations)"
    return connection.execute(text(query)).rowcount > 0


def set_shadow(connection: Connection, model_id: str | None) -> None:
    connection.execute(text("UPDATE model_service SET shadow = :id"), {"id": model_id})


def start_scoring(connection: Connection, model_id: str) -> bool:
    """Whether the model differs from the last that a worker started with."""
    query = "UPDATE model_service SET scoring = :id WHERE scoring IS DISTINCT FROM :id"
    return connection.execute(text(query), {"id": model_id}).rowcount > 0


def with_open_episodes(connection: Connection) -> list[int]:
    query = (
        "SELECT account_id FROM timelines WHERE convert_from(episode, 'UTF8')::jsonb ? 'opened_on'"
    )
    return list(connection.execute(text(query)).scalars())


@dataclass(frozen=True)
class Copy:
    id: str
    name: str
    bytes: int


def copies(connection: Connection) -> list[Copy]:
    query = """
        SELECT id, name, sum(length(content)) FROM models JOIN model_files ON model_id = id
        GROUP BY id ORDER BY name, id
    """
    return [Copy(*row) for row in connection.execute(text(query))]


def add_copy(
    connection: Connection, model_id: str, parts: Iterable[tuple[str, int, bytes]]
) -> None:
    """Each part is a path, a number and some of that file."""
    query = "INSERT INTO model_files VALUES (%b, %b, %b, %b) RETURNING part"
    for part in parts:
        fetch_binary(connection, query, model_id, *part)


def read_copy(connection: Connection, model_id: str) -> Iterator[tuple[str, bytes]]:
    """The parts of each file, in order and one at a time."""
    listing = "SELECT path, part FROM model_files WHERE model_id = %b ORDER BY path, part"
    query = "SELECT content FROM model_files WHERE (model_id, path, part) = (%b, %b, %b)"
    for path, part in fetch_binary(connection, listing, model_id):
        yield path, fetch_binary(connection, query, model_id, path, part)[0][0]


def remove_copy(connection: Connection, model_id: str) -> None:
    """A rollback then passes over it. Its scores stay."""
    for table in ("model_files", "activations"):
        connection.execute(text(f"DELETE FROM {table} WHERE model_id = :id"), {"id": model_id})


@dataclass(frozen=True)
class Comparison:
    """The days on which a shadow model and the active one both gave a risk."""

    shadow: str
    active: str
    first_day: date
    last_day: date
    accounts: int
    days: int
    shadow_mean_risk: float
    active_mean_risk: float
    correlation: float | None
    both_high: int
    """Days at or above each model's own opening threshold."""
    only_shadow_high: int
    only_active_high: int


def comparisons(connection: Connection) -> list[Comparison]:
    query = """
        SELECT s.model, a.model, min(day), max(day), count(DISTINCT account_id), count(*),
               avg(s.risk), avg(a.risk), corr(s.risk, a.risk),
               count(*) FILTER (WHERE shadow_high AND active_high),
               count(*) FILTER (WHERE shadow_high AND NOT active_high),
               count(*) FILTER (WHERE active_high AND NOT shadow_high)
        FROM shadow_scores s JOIN scores a USING (account_id, day)
        JOIN models sm ON sm.id = s.model JOIN models am ON am.id = a.model,
        LATERAL (SELECT s.risk >= (sm.thresholds ->> 'open')::float8 AS shadow_high,
                        a.risk >= (am.thresholds ->> 'open')::float8 AS active_high) high
        WHERE s.risk IS NOT NULL AND a.risk IS NOT NULL
        GROUP BY 1, 2 ORDER BY 3, 1, 2
    """
    return [Comparison(*row) for row in connection.execute(text(query))]
