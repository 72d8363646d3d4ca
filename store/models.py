"""The models that have scored in this database, and their thresholds."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import text

from detectors.records.scores import Thresholds
from store.database import Connection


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
