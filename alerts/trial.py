"""Trial mode: alerts reach the queue as usual, but only urgent ones are sent."""

from datetime import datetime

from store import audit, outbox, routes, trial
from store.database import Connection


def begin(connection: Connection, *, actor: str, now: datetime) -> bool:
    """False if it was on already."""
    routes.lock(connection)
    if trial.since(connection):
        return False
    trial.begin(connection, now)
    outbox.reconsider(connection)
    audit.record(connection, actor=actor, action="trial.begun", now=now)
    return True


def end(connection: Connection, *, send_open: bool = True, actor: str, now: datetime) -> int | None:
    """Returns how many alerts will now be sent, or None if it was off already."""
    routes.lock(connection)
    if not trial.since(connection):
        return None
    released = trial.end(connection, send_open=send_open)
    outbox.announce(connection)
    detail = {"send_open": send_open, "released": released}
    audit.record(connection, actor=actor, action="trial.ended", now=now, detail=detail)
    return released
