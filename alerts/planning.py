"""Turns ready notices into deliveries."""

from collections import defaultdict
from collections.abc import Set
from datetime import datetime
from functools import cache

from alerts.policy import Severity, Turn
from alerts.routing import Rota
from store import accounts, deliveries, endpoints, outbox, routes, trial
from store.database import Connection


def reschedule(connection: Connection, now: datetime, moved: Set[str] = frozenset()) -> None:
    """After a change of routes, or of the `moved` accounts' groups, route again what waits.

    Another group's team is sent nothing more, but for the end of an alert that it has. Nor is an
    endpoint whose cover was awaited, unless the alert still goes to it or it has the alert.
    """
    routes.lock(connection)
    rota = Rota.load(connection)
    destinations, other_teams = cache(rota.destinations), cache(rota.other_teams)
    holders: defaultdict[str, set[str]] = defaultdict(set)
    newcomers: defaultdict[str, set[str]] = defaultdict(set)
    left: set[tuple[str, str]] = set()
    wanted: dict[tuple[str, str], datetime] = {}
    taken_back = []
    for each in deliveries.waiting(connection, now):
        routed = destinations(each.severity, each.group_name, now)
        has_it = each.heard or each.endpoint in holders[each.alert_id]
        if each.endpoint in other_teams(each.group_name):
            stays = has_it and each.type == Turn.RESOLVED
        elif each.for_cover or (each.alert_id, each.endpoint) in left:
            stays = has_it or each.endpoint in routed
        else:
            stays = True

        if stays:
            holders[each.alert_id].add(each.endpoint)
            if each.for_cover:
                wanted[each.notice_id, each.endpoint] = routed.get(each.endpoint, now)
        else:
            deliveries.end(connection, each.id, "withheld", "rerouted", now)
            left.add((each.alert_id, each.endpoint))
            taken_back.append(each.notice_id)
        if each.type == "alert.reminder":  # paging finds the new contacts by itself
            continue
        if not stays or (each.ref in moved and each.type != Turn.RESOLVED):
            newcomers[each.alert_id].update(routed)
        for name in newcomers[each.alert_id].difference(each.given_to):
            wanted[each.notice_id, name] = routed.get(name, now)
    deliveries.queue(connection, [(*key, at) for key, at in wanted.items()])
    deliveries.return_stranded(connection, taken_back)
    outbox.reconsider(connection)


def plan(connection: Connection, now: datetime, *, seen_too: bool) -> None:
    """Route the new notices, and with `seen_too` those that had nowhere to go before."""
    routes.lock(connection)
    outbox.release_renewed(connection, now)
    notices = outbox.ready(connection, seen_too=seen_too)
    if not notices:
        return
    rota = Rota.load(connection)
    destinations, other_teams = cache(rota.destinations), cache(rota.other_teams)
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
        elif notice.type == Turn.RESOLVED and notice.unannounced and not notice.holders:
            withheld = "never_announced"
        else:
            # Whoever heard of an alert hears how it goes on. Its end is news to no one else.
            held = holders[notice.alert_id]
            held.update(rota.usable.intersection(notice.holders))
            routed = destinations(notice.severity, notice.group_name, now)
            told = held if notice.type == Turn.RESOLVED else held - other_teams(notice.group_name)
            targets = {name: routed.get(name, now) for name in told}
            if notice.type != Turn.RESOLVED or not held:
                targets |= routed
            held.update(targets)
            if notice.closed:
                withheld = "closed"
            elif (person := people.get(notice.ref or "")) and person.lapse(now) != "paused":
                withheld = person.lapse(now)

        if targets:
            verdicts[notice.id] = ("routed", None)
            wanted += [
                (notice.id, name, at) for name, at in targets.items() if name not in notice.given_to
            ]
        elif withheld:
            verdicts[notice.id] = ("withheld", withheld)
        elif notice.reason is None:
            verdicts[notice.id] = ("ready", "no_route")
    deliveries.queue(connection, wanted)
    if verdicts:
        outbox.settle(connection, verdicts)
