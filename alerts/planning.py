"""Turns ready notices into deliveries."""

from collections import defaultdict
from datetime import datetime
from functools import cache

from alerts.policy import Severity, Turn
from alerts.routing import Rota
from store import accounts, deliveries, endpoints, outbox, routes, trial
from store.database import Connection


def reschedule(connection: Connection, now: datetime) -> None:
    """After a change of routes or groups, route again what waits for cover hours.

    An endpoint that has not yet heard of the alert, and that it no longer goes to, never does.
    """
    routes.lock(connection)
    destinations = cache(Rota.load(connection).destinations)
    holders: set[tuple[str, str]] = set()
    wanted: dict[tuple[str, str], datetime] = {}
    taken_back = []
    for each in deliveries.awaiting_cover(connection, now):
        routed = destinations(each.severity, each.group_name, now)
        if each.heard or each.endpoint in routed or (each.alert_id, each.endpoint) in holders:
            holders.add((each.alert_id, each.endpoint))
            wanted[each.notice_id, each.endpoint] = routed.get(each.endpoint, now)
        else:
            deliveries.end(connection, each.id, "withheld", "rerouted", now)
            taken_back.append(each.notice_id)
            for name in routed.keys() - each.given_to:
                wanted[each.notice_id, name] = routed[name]
    deliveries.queue(connection, [(*key, at) for key, at in wanted.items()])
    deliveries.return_stranded(connection, taken_back)
    outbox.reconsider(connection)


def plan(connection: Connection, now: datetime, *, seen_too: bool) -> None:
    """Route the new notices, and with `seen_too` those that had nowhere to go before."""
    routes.lock(connection)
    notices = outbox.ready(connection, seen_too=seen_too)
    if not notices:
        return
    rota = Rota.load(connection)
    destinations = cache(rota.destinations)
    operators = {name: now for name, each in endpoints.load(connection).items() if each.operator}
    in_trial = trial.since(connection) is not None
    people = accounts.find(connection, {notice.ref for notice in notices if notice.ref})

    holders: defaultdict[str | None, set[str]] = defaultdict(set)
    verdicts: dict[str, tuple[str, str | None]] = {}
    wanted: list[tuple[str, str, datetime]] = []
    for notice in notices:
        targets: dict[str, datetime] = {}
        withheld: str | None = None
        if notice.severity is None:
            targets = {name: at for name, at in operators.items() if name in rota.usable}
            withheld = "no_operator_endpoint"
        elif in_trial and notice.severity != Severity.URGENT:
            withheld = "trial"
        elif notice.type == Turn.RESOLVED and notice.unannounced:
            withheld = "never_announced"
        else:
            # Whoever heard of an alert hears how it goes on. Its end is news to no one else.
            held = holders[notice.alert_id]
            held.update(rota.usable.intersection(notice.holders))
            routed = destinations(notice.severity, notice.group_name, now)
            targets = {name: routed.get(name, now) for name in held}
            if notice.type != Turn.RESOLVED or not held:
                targets |= routed
            held.update(targets)
            if notice.closed:
                withheld = "closed"
            elif (person := people.get(notice.ref or "")) and person.lapse(now) != "paused":
                withheld = person.lapse(now)

        if targets:
            verdicts[notice.id] = ("routed", None)
            wanted += [(notice.id, name, at) for name, at in targets.items()]
        elif withheld:
            verdicts[notice.id] = ("withheld", withheld)
        elif notice.reason is None:
            verdicts[notice.id] = ("ready", "no_route")
    deliveries.queue(connection, wanted)
    if verdicts:
        outbox.settle(connection, verdicts)
