"""Repeats urgent alerts down each route's chain of contacts until a person answers."""

from dataclasses import replace
from datetime import datetime, timedelta

import msgspec

from alerts import notices
from alerts.payloads import AlertBody, ReminderBody, ReminderData
from alerts.policy import Severity
from alerts.routing import Rota
from store import accounts, deliveries, outbox, pages, recipients, routes
from store.database import Connection
from store.pages import Page, Unanswered
from store.routes import Route

FAIL_OVER_AFTER = timedelta(minutes=1)
"""A page that has not arrived in this time goes to the next contact too."""


def page(connection: Connection, now: datetime) -> None:
    routes.lock(connection)
    alerts = pages.unanswered(connection)
    if not alerts:
        return
    rota = Rota.load(connection)
    chains = {name: rota.chain(route, now) for name, route in rota.routes.items()}
    people = accounts.find(connection, {alert.ref for alert in alerts})
    paged = pages.load(connection)
    for alert in alerts:
        if alert.ref not in people or people[alert.ref].lapse(now):
            continue
        for route in rota.matching(Severity.URGENT, alert.group_name):
            last = paged.get((alert.alert_id, route.name))
            contact = _whose_turn(chains[route.name], last, now)
            if contact and recipients.hold_account(connection, alert.account_id):
                notice_id = _send(connection, alert, contact, now, again=last is not None)
                turn = Page(
                    alert_id=alert.alert_id,
                    route=route.name,
                    endpoint=contact,
                    notice_id=notice_id,
                    paged_at=now,
                )
                pages.save(connection, turn)


def _whose_turn(chain: list[Route], last: tuple[Page, bool] | None, now: datetime) -> str | None:
    """The endpoint to page now, if it is time. After the last contact comes the first again."""
    contacts = [route.endpoint for route in chain]
    if not contacts:
        return None
    if last is None or last[0].endpoint not in contacts:  # a new alert, or a change of shift
        return contacts[0]
    previous, arrived = last
    place = contacts.index(previous.endpoint)
    wait = timedelta(minutes=chain[place].wait_minutes) if arrived else FAIL_OVER_AFTER
    return contacts[(place + 1) % len(contacts)] if now >= previous.paged_at + wait else None


def _send(
    connection: Connection, alert: Unanswered, endpoint: str, now: datetime, *, again: bool
) -> str:
    """Queue the alert for a contact who lacks it, or a reminder. Returns the notice's id."""
    latest = pages.latest(connection, alert.alert_id, endpoint)
    if latest is None:
        notice_id = alert.notice_id
    elif again and latest[1]:
        notice_id = notices.random_id()
        data = msgspec.structs.asdict(msgspec.json.decode(alert.body, type=AlertBody).data)
        body = ReminderBody(
            "alert.reminder", now, ReminderData(**data, waiting_since=alert.written_at)
        )
        reminder = notices.notice(notice_id, body, state="routed", account_id=alert.account_id)
        outbox.add(connection, replace(reminder, alert_id=alert.alert_id, severity="urgent"), now)
    else:
        return latest[0]  # reminders do not pile up behind an endpoint that is down
    deliveries.queue(connection, [(notice_id, endpoint, now)])
    return notice_id
