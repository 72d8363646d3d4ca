"""Stored scores, read back to forecast how other thresholds would have done."""

from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import text

from store.database import Connection, fetch_binary
from store.timelines import DAY_ZERO

_SCORES = "(SELECT * FROM scores UNION ALL SELECT * FROM shadow_scores) scores"


@dataclass(frozen=True)
class Course:
    """One account's closed days in order, as ordinals. A day that was not scored has no risk."""

    days: list[int]
    risks: list[float | None]


def latest_model(connection: Connection, account_id: int) -> str | None:
    """The model that closed this account's last day."""
    query = "SELECT model FROM scores WHERE account_id = :id ORDER BY day DESC LIMIT 1"
    model: str | None = connection.scalar(text(query), {"id": account_id})
    return model


def scoring_model(connection: Connection) -> str | None:
    """The model that a worker last started with. Only loading the bundled one would tell its id."""
    model: str | None = connection.scalar(text("SELECT scoring FROM model_service"))
    return model


def accounts_by_day(connection: Connection, model_id: str, first: date) -> dict[date, int]:
    """How many accounts the model closed on each day from `first` on."""
    query = f"SELECT day, count(*) FROM {_SCORES} WHERE model = %b::text AND day >= %b GROUP BY day"
    return dict(fetch_binary(connection, query, model_id, first))


def courses(connection: Connection, model_id: str, first: date, reaching: float) -> list[Course]:
    """From `first` on, for the accounts whose risk ever reached `reaching`."""
    query = f"""
        SELECT array_agg(day - {DAY_ZERO} ORDER BY day), array_agg(risk ORDER BY day)
        FROM {_SCORES} WHERE model = %b::text AND day >= %b AND account_id IN (
            SELECT account_id FROM {_SCORES} WHERE day >= %b AND risk >= %b
        ) GROUP BY account_id
    """
    rows = fetch_binary(connection, query, model_id, first, first, reaching)
    return [Course(*row) for row in rows]


def urgent_alerts(connection: Connection, start: datetime, stop: datetime) -> int:
    query = """
        SELECT count(*) FROM alerts WHERE severity = 'urgent' AND opened_at >= %b AND opened_at < %b
    """
    return int(fetch_binary(connection, query, start, stop)[0][0])
