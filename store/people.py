"""People as staff see them: their standing, their consent and their scores."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import text

from store.accounts import zone_of
from store.consent import ENDING
from store.database import Connection
from store.standing import RISK, STANDING, VISIBLE, Groups, Standing, scope


@dataclass(frozen=True)
class Person:
    id: int
    account: str
    group: str | None
    timezone: str | None
    standing: Standing
    risk: float | None
    """Today's provisional risk. None unless the standing is `scored`."""
    last_post_day: date | None
    consent_ref: str
    consent_from: datetime
    consent_until: datetime | None
    consent_sources: list[str] | None

    def today(self, now: datetime) -> date:
        return now.astimezone(zone_of(self.timezone)).date()


class Point(NamedTuple):
    day: date
    risk: float | None
    """None for a day that was not scored."""


_FROM = "accounts a LEFT JOIN timelines t ON t.account_id = a.id"
_SELECT = f"""
    SELECT a.id, ref, group_name, a.timezone, {STANDING}, {RISK}, last_post_day, consent_ref,
           consent_from, consent_until, consent_sources
    FROM {_FROM}
"""


def by_id(connection: Connection, ids: Collection[int], now: datetime) -> dict[int, Person]:
    found = _people(connection, "WHERE a.id = ANY(:ids)", {"ids": list(ids), "now": now})
    return {person.id: person for person in found}


def roster(
    connection: Connection,
    now: datetime,
    *,
    groups: Groups = None,
    standing: Standing | None = None,
    ending_days: int | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[Person]:
    """By reference or, with `ending_days`, those whose consent ends so soon, soonest first."""
    tests, order = [VISIBLE], "ref"
    if standing:
        tests.append(f"{STANDING} = :standing")
    if ending_days is not None:
        tests.append(ENDING)
        order = "consent_until, ref"
    values = scope(groups) | {"now": now, "soon": now + timedelta(days=ending_days or 0)}
    values |= {"standing": str(standing), "limit": limit, "offset": offset}
    # One pass finds those who match. Walking the index of references would probe for each in turn.
    which = f"""
        WHERE a.id IN (
            WITH matching AS {"" if standing else "NOT"} MATERIALIZED (
                SELECT a.id, ref, consent_until FROM {_FROM} WHERE {" AND ".join(tests)}
            ) SELECT id FROM matching ORDER BY {order} LIMIT :limit OFFSET :offset
        ) ORDER BY {order}
    """
    return _people(connection, which, values)


def risks(
    connection: Connection, people: Collection[Person], now: datetime, days: int
) -> dict[int, tuple[Point, ...]]:
    """Each person's last `days` local days, every one of them, up to today's provisional risk."""
    query = """
        SELECT account_id, day, risk FROM unnest(CAST(:ids AS bigint[])) wanted, LATERAL (
            SELECT * FROM scores WHERE account_id = wanted AND day >= :first OFFSET 0
        ) own
    """
    values = {"ids": [person.id for person in people], "first": now.date() - timedelta(days=days)}
    closed = {(id_, day): risk for id_, day, risk in connection.execute(text(query), values)}
    found = {}
    for person in people:
        today = person.today(now)
        earlier = (today - timedelta(days=ago) for ago in range(days - 1, 0, -1))
        points = (Point(day, closed.get((person.id, day))) for day in earlier)
        found[person.id] = (*points, Point(today, person.risk))
    return found


def _people(connection: Connection, which: str, values: dict[str, object]) -> list[Person]:
    rows = connection.execute(text(_SELECT + which), values)
    return [Person(*row[:4], Standing(row[4]), *row[5:]) for row in rows]  # type: ignore[call-arg]
