"""Trial mode, in which only urgent alerts are sent."""

from datetime import datetime

from sqlalchemy import text

from store.database import Connection
from store.outbox import STILL_NEWS


def since(connection: Connection) -> datetime | None:
    """When the trial began, or None if there is none."""
    began: datetime | None = connection.scalar(text("SELECT since FROM trial"))
    return began


def begin(connection: Connection, now: datetime) -> None:
    connection.execute(text("INSERT INTO trial (since) VALUES (:now)"), {"now": now})


def end(connection: Connection, *, send_open: bool) -> int:
    """Release news of alerts that were sent before, and of open ones if `send_open`.

    Returns how many alerts that is. What else the trial held back is never sent.
    """
    release = f"""
        WITH released AS (
            UPDATE outbox SET state = 'ready', reason = NULL FROM alerts
            WHERE alerts.id = alert_id AND state = 'withheld' AND reason = 'trial' AND {STILL_NEWS}
            RETURNING alert_id
        )
        SELECT count(DISTINCT alert_id) FROM released
    """
    released: int = connection.execute(text(release), {"send_open": send_open}).scalar_one()
    connection.execute(text("UPDATE outbox SET reason = 'past_trial' WHERE reason = 'trial'"))
    connection.execute(text("DELETE FROM trial"))
    return released
