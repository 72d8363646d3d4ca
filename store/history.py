"""Stored scores, read back to forecast how other thresholds would have done."""

from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import text

from store.database import Connection, fetch_binary
from store.timelines import DAY_ZERO


@dataclass(frozen=True)
class Course:
    """One account's closed days in order, as ordinals. A day that was not scored has no risk."""

    days: list[int]
    risks: list[float | None]


def latest_model(connection: Connection, account_id: int | None = None) -> str | None:
    """The model that closed this account's last day, or else the last day of any."""
    query = f"""
        SELECT model FROM timelines t JOIN scores s
            ON s.account_id = t.account_id AND day = LEAST(closed_through, last_post_day + 27)
        {"" if account_id is None else "WHERE t.account_id = :id"} ORDER BY day DESC LIMIT 1
    """
    model: str | None = connection.scalar(text(query), {"id": account_id})
    return model


def accounts_by_day(connection: Connection, model_id: str, first: date) -> dict[date, int]:
    """How many accounts the model closed on each day from `first` on."""
    query = "SELECT day, count(*) FROM scores WHERE model = %b::text AND day >= %b GROUP BY day"
    return dict(fetch_binary(connection, query, model_id, first))


def courses(connection: Connection, model_id: str, first: date, reaching: float) -> list[Course]:
    """From `first` on, for the accounts whose risk ever reached `reaching`."""
    query = f"""
        SELECT array_agg(day - {DAY_ZERO} ORDER BY day), array_agg(risk ORDER BY day)
        FROM scores WHERE model = %b::text AND day >= %b AND account_id IN (
            SELECT account_id FROM scores WHERE day >= %b AND risk >= %b
        ) GROUP BY account_id
    """
    rows = fetch_binary(connection, query, model_id, first, first, reaching)
    return [Course(*row) for row in rows]


def urgent_alerts(connection: Connection, start: datetime, stop: datetime) -> int:
    query = """
        SELECT count(*) FROM alerts WHERE severity = 'urgent' AND opened_at >= %b AND opened_at < %b
    """
    return int(fetch_binary(connection, query, start, stop)[0][0])
