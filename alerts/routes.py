"""Adding, changing and removing routes. Each change goes in the audit log."""

import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

from alerts import hours, planning
from detectors.records.errors import LowtideError
from store import audit, endpoints, routes
from store.coverage import SEVERITIES
from store.database import Connection
from store.routes import Route

MAX_ROUTES = 500
LONGEST_WAIT_MINUTES = 24 * 60


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", name):
        raise LowtideError("A name has up to 40 letters, digits, dots, dashes and underscores.")


def add(connection: Connection, route: Route, *, actor: str, now: datetime) -> None:
    check_name(route.name)
    routes.lock(connection)
    known = routes.load(connection)
    if route.name in known:
        raise LowtideError(f"That route exists. Change it with: lowtide routes set {route.name}")
    if len(known) >= MAX_ROUTES:
        raise LowtideError(f"There can be {MAX_ROUTES} routes at most. Remove one first.")
    _save(connection, route, known, "route.added", actor, now)


def change(
    connection: Connection, name: str, changes: Mapping[str, Any], *, actor: str, now: datetime
) -> None:
    """Give some of a route's fields new values."""
    routes.lock(connection)
    known = routes.load(connection)
    _save(connection, replace(_find(known, name), **changes), known, "route.changed", actor, now)


def remove(connection: Connection, names: Collection[str], *, actor: str, now: datetime) -> None:
    """Refuses to break a chain: that would take someone off duty without a word."""
    routes.lock(connection)
    known = routes.load(connection)
    for route in known.values():
        for target in (route.out_of_hours, route.next_contact):
            if target in names and route.name not in names:
                raise LowtideError(
                    f"The route {route.name} leads to {target}. "
                    f"Change that first with: lowtide routes set {route.name}"
                )
    for name in names:
        detail = asdict(_find(known, name))
        routes.remove(connection, name)
        audit.record(connection, actor=actor, action="route.removed", now=now, detail=detail)
    planning.reschedule(connection, now)


def _find(known: Mapping[str, Route], name: str) -> Route:
    if name not in known:
        raise LowtideError(f"There is no route called {name}. See: lowtide routes list")
    return known[name]


def _save(
    connection: Connection,
    route: Route,
    known: Mapping[str, Route],
    action: str,
    actor: str,
    now: datetime,
) -> None:
    if route.endpoint not in endpoints.load(connection):
        raise LowtideError("A route goes to an endpoint, by its name. See: lowtide webhooks list")
    if not set(route.severities) <= set(SEVERITIES):
        raise LowtideError(f"The severities are {', '.join(SEVERITIES)}.")
    if not all(group.strip() and group.isprintable() for group in route.groups or ()):
        raise LowtideError("A group's name cannot be blank or hold control characters.")
    if not 1 <= route.wait_minutes <= LONGEST_WAIT_MINUTES:
        raise LowtideError(f"The wait must be from 1 to {LONGEST_WAIT_MINUTES} minutes.")
    if route.hours is not None:
        if route.timezone is None:
            raise LowtideError("Cover hours need a time zone, such as --timezone Europe/London.")
        hours.parse(route.hours, route.timezone)
    elif route.out_of_hours or route.timezone:
        raise LowtideError("A time zone or an out-of-hours route needs cover hours: give --hours.")
    for target in (route.out_of_hours, route.next_contact):
        if target == route.name:
            raise LowtideError("A route cannot lead to itself. Name another route.")
        if target == "":
            raise LowtideError("Name a route. To take one away, use: lowtide routes set --clear")
        if target:
            _find(known, target)
    routes.save(connection, route)
    planning.reschedule(connection, now)
    audit.record(connection, actor=actor, action=action, now=now, detail=asdict(route))
