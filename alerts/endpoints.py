"""Adding, changing and removing endpoints. Each change goes in the audit log."""

import base64
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count

from alerts import notices, urls
from alerts import routes as route_changes
from alerts.payloads import AlertData, Evidence, ProbeBody
from alerts.policy import Severity
from alerts.sending import Sender
from detectors.records.errors import LowtideError
from store import audit, deliveries, endpoints, outbox, routes
from store.coverage import SEVERITIES
from store.database import Connection, Database
from store.endpoints import Endpoint
from store.routes import Route

MAX_ENDPOINTS = 200


@dataclass(frozen=True)
class Registered:
    name: str
    channel: str
    secret: str | None = field(repr=False)
    """The signing secret of a webhook. It cannot be shown again."""


def register(
    connection: Connection,
    url: str,
    *,
    actor: str,
    now: datetime,
    name: str | None = None,
    channel: str | None = None,
    routing_key: str | None = None,
    operator: bool | None = None,
    severities: Sequence[str] = SEVERITIES,
    groups: Sequence[str] | None = None,
) -> Registered:
    """Add an endpoint, and a route of the same name that takes `severities` to it.

    By default the digest and operator notices go only where people read: Slack, Teams and email.
    """
    channel = urls.check(url, channel)
    routes.lock(connection)
    known = endpoints.load(connection)
    taken = known.keys() | routes.load(connection).keys()
    if len(known) >= MAX_ENDPOINTS:
        raise LowtideError(f"There can be {MAX_ENDPOINTS} endpoints at most. Remove one first.")
    if name is None:
        name = next(free for n in count(1) if (free := f"{channel}-{n}") not in taken)
    route_changes.check_name(name)
    if name in taken:
        raise LowtideError(f"An endpoint or a route is called {name} already. Choose another name.")
    if operator is None:
        operator = channel in ("slack", "teams", "email")
    secret = _new_secret(channel, routing_key)
    endpoints.add(
        connection, name=name, channel=channel, url=url, secret=secret, operator=operator, now=now
    )
    _audit(connection, "added", name, actor, now, channel=channel, operator=operator)
    route = Route(
        name=name,
        endpoint=name,
        severities=list(severities),
        groups=list(groups) if groups else None,
    )
    route_changes.add(connection, route, actor=actor, now=now)
    return Registered(name, channel, secret if channel == "webhook" else None)


def find(connection: Connection, name: str) -> Endpoint:
    if found := endpoints.load(connection).get(name):
        return found
    # What was given in place of a name may be the URL, so it is not repeated.
    raise LowtideError("No endpoint has that name. See: lowtide webhooks list")


def rotate(
    connection: Connection,
    name: str,
    *,
    overlap: timedelta,
    routing_key: str | None = None,
    actor: str,
    now: datetime,
) -> str | None:
    """Returns a webhook's new secret. The old one signs as well for `overlap`."""
    channel = find(connection, name).channel
    secret = _new_secret(channel, routing_key)
    if secret is None:
        raise LowtideError(
            f"{name} has no secret but its URL. Change that with: lowtide webhooks set {name} --url"
        )
    endpoints.rotate(connection, name, secret, now + overlap)
    _audit(connection, "rotated", name, actor, now)
    return secret if channel == "webhook" else None


def change(
    connection: Connection,
    name: str,
    *,
    url: str | None = None,
    operator: bool | None = None,
    actor: str,
    now: datetime,
) -> None:
    """Change what is not None. A new URL also enables the endpoint."""
    channel = find(connection, name).channel
    if url is not None:
        urls.check(url, channel)
        enable(connection, name, actor=actor, now=now)
    endpoints.change(connection, name, url=url, operator=operator)
    _audit(connection, "changed", name, actor, now, new_url=url is not None, operator=operator)


def enable(connection: Connection, name: str, *, actor: str, now: datetime) -> None:
    """Use a disabled endpoint again, and try at once what waits for a failing one."""
    routes.lock(connection)
    find(connection, name)
    endpoints.enable(connection, name)
    deliveries.hasten(connection, name, now)
    outbox.reconsider(connection)
    _audit(connection, "enabled", name, actor, now)


def remove(connection: Connection, name: str, *, actor: str, now: datetime) -> None:
    """Remove it and its routes. Alerts that only it was to get wait for another route."""
    routes.lock(connection)
    find(connection, name)
    endpoints.lock(connection, name, to_remove=True)
    own = [route.name for route in routes.load(connection).values() if route.endpoint == name]
    route_changes.remove(connection, own, actor=actor, now=now)
    deliveries.abandon(connection, name, "endpoint removed", now)
    endpoints.remove(connection, name)
    deliveries.erase_withdrawals(connection)
    outbox.reconsider(connection)
    _audit(connection, "removed", name, actor, now)


def probe(database: Database, sender: Sender, name: str, now: datetime) -> None:
    """Send a test message at once, past the outbox. Raises if it does not arrive."""
    with database.transaction() as connection:
        address = endpoints.address(connection, find(connection, name).name, now)
    data = AlertData(
        alert="alr_test",
        account="lowtide-test",
        severity=Severity.ELEVATED,
        risk=0.0,
        risk_days=(),
        day=now.date(),
        themes=(),
        changes=(),
        evidence=Evidence(posts=0, active_days=0),
    )
    test = notices.notice(notices.random_id(), ProbeBody("alert.test", now, data))
    if failure := sender.send(address, test.id, test.type, test.body):
        raise LowtideError(f"The test did not reach {name}: {failure.problem}")


def _new_secret(channel: str, routing_key: str | None) -> str | None:
    if channel == "pagerduty":
        if not re.fullmatch(r"[A-Za-z0-9]{32}", routing_key or ""):
            raise LowtideError("PagerDuty needs the 32-character key of an Events API integration.")
        return routing_key
    if channel == "webhook":
        return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    return None


def _audit(
    connection: Connection, verb: str, name: str, actor: str, now: datetime, **detail: object
) -> None:
    detail = {"endpoint": name} | detail
    audit.record(connection, actor=actor, action=f"endpoint.{verb}", now=now, detail=detail)
