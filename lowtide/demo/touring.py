"""The console on the invented cohort, with a little invented casework to look at."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

from alerts import queue
from alerts.desk import Desk
from alerts.policy import Severity
from lowtide.console import serving
from lowtide.console.members import Office
from lowtide.settings import Settings
from lowtide.settings.console import ConsoleSettings
from store import casework
from store.accounts import zone_of
from store.casework import Selection
from store.coverage import Outcome
from store.database import Connection, Database
from store.staff import Role

_VISITOR = "visitor"

_COLLEAGUES = {"amina": ["clinic"], "tomas": ["campus", "community"]}
_LINK_LIFE = timedelta(hours=12)


@contextmanager
def console(settings: Settings, database: Database, port: int) -> Iterator[str]:
    """Serve on loopback, whatever a real console is set to do, and yield a one-time link."""
    defaults = {name: field.default for name, field in ConsoleSettings.model_fields.items()}
    settings = settings.model_copy(update=defaults | {"console_port": port})
    with serving.serving(settings, database, serving.listen(settings), demo=True) as (url, _):
        with database.transaction() as connection:
            link = Office(connection, "demo", datetime.now(UTC)).link(_VISITOR, url, _LINK_LIFE)
        yield link


def furnish(connection: Connection, now: datetime) -> None:
    """Give the replayed people staff who have made a start on the queue."""
    office = Office(connection, "demo", now)
    office.add(_VISITOR, [Role.COUNSELLOR, Role.ADMIN], None)
    for name, groups in _COLLEAGUES.items():
        office.add(name, [Role.COUNSELLOR], groups)

    for item in queue.page(connection, Selection(), now).items:
        alert, raised_at = item.alert, _when_raised(item)
        casework.update(connection, alert.id, raised_at=raised_at)
        if item.person.group not in _COLLEAGUES["amina"]:
            continue
        desk = Desk(connection, "amina", min(raised_at + timedelta(hours=9), now))
        desk.acknowledge(alert.id)
        desk.assign(alert.id, "amina")
        if alert.resolved_at:
            note = "Saw them for six sessions. Back at work, and sleeping well."
            replace(desk, now=alert.resolved_at).close(alert.id, Outcome.NEEDED_SUPPORT, note)
        else:
            desk.note(alert.id, "Rang, and left a message. They prefer a call after five.")


def _when_raised(item: queue.Item) -> datetime:
    """When a live monitor would have raised it. A replay's clock moves only with each batch."""
    if item.alert.severity is Severity.URGENT:
        return item.alert.opened_at
    zone = zone_of(item.person.timezone)
    return datetime.combine(item.alert.evidence.day + timedelta(days=1), time(), zone)
