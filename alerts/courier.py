"""One delivery from start to finish: check it, send it, and write down what happened.

A delivery stays pending until its endpoint has answered, so a kill at any step means at worst
that the same notice, under the same id, is sent again.
"""

import logging
import random
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Literal

from alerts import retry
from alerts.notices import tell_operator
from alerts.policy import Severity
from alerts.retry import Failure
from alerts.sending import Sender
from store import accounts, deliveries, endpoints, outbox, recipients, routes
from store.database import Connection, Database
from store.deliveries import Due

REPORT_AFTER = timedelta(minutes=5)
"""The operator hears of an endpoint that has been failing for this long."""
PAUSE_CHECK = timedelta(minutes=1)

Clock = Callable[[], datetime]
Outcome = Literal["delivered", "retrying", "failed", "withheld"]

_log = logging.getLogger(__name__)


def deliver_next(
    database: Database, sender: Sender, endpoint: str, due_by: datetime, clock: Clock
) -> Outcome | None:
    """Deal with the endpoint's next delivery. None if nothing is due."""
    with database.transaction() as connection:
        due = deliveries.next_due(connection, endpoint, due_by)
        if due is None or not endpoints.lock(connection, endpoint):
            return None
        if not _clear(connection, due, clock()):
            return "withheld"
        address = endpoints.address(connection, endpoint, clock())
        deliveries.count_attempt(connection, due.id)

    failure = sender.send(address, due.notice_id, due.type, due.body)

    with database.transaction() as connection:
        if failure and failure.gone:
            routes.lock(connection)
        if not endpoints.lock(connection, endpoint):
            return None
        outcome = _record(connection, due, failure, clock())
    if due.type == "account.withdrawn":
        with database.transaction() as connection:  # its own, to see other endpoints' results
            deliveries.erase_withdrawals(connection)
    details = {"endpoint": endpoint, "notice": due.notice_id, "attempt": due.attempts + 1}
    if failure:
        _log.warning(f"delivery.{outcome}", extra=details | {"problem": failure.problem})
    else:
        _log.info("delivery.delivered", extra=details)
    return outcome


def _clear(connection: Connection, due: Due, now: datetime) -> bool:
    """Whether it may go. From here on its endpoint counts as having heard of the person."""
    if due.account_id is None or due.ref is None:
        return True
    if not recipients.hold_account(connection, due.account_id):
        return False
    # News for the operator, such as that consent has run out, tells nothing of their posts.
    reason = accounts.find(connection, [due.ref])[due.ref].lapse(now) if due.severity else None
    if due.type == "alert.reminder" and due.answered:
        reason = "acknowledged"
    if reason == "paused":
        deliveries.postpone(connection, due.id, reason, now + PAUSE_CHECK)
    elif reason:
        deliveries.end(connection, due.id, "withheld", reason, now)
        if due.type != "alert.reminder":
            outbox.await_consent(connection, due.notice_id, reason)
        _log.warning("delivery.withheld", extra={"notice": due.notice_id, "reason": reason})
    else:
        recipients.add(connection, due.account_id, due.endpoint)
    return reason is None


def _record(connection: Connection, due: Due, failure: Failure | None, now: datetime) -> Outcome:
    name = due.endpoint
    if failure is None or failure.partial:
        endpoints.note_success(connection, name, now)
        if failure:
            endpoints.note_failure(connection, name, failure.problem, None, now)
        deliveries.end(connection, due.id, "delivered", failure.problem if failure else None, now)
        return "delivered"

    def report(type_: str, key: object, message: str) -> None:
        data = {"message": message, "endpoint": name, "problem": failure.problem}
        tell_operator(connection, type_, f"{name} {key}", data, now)

    if failure.gone:
        endpoints.disable(connection, name, failure.problem, now)
        deliveries.abandon(connection, name, failure.problem, now)
        outbox.reconsider(connection)
        advice = f"Once it is mended, run: lowtide webhooks enable {name}"
        report("endpoint.disabled", due.id, f"{name} says it is gone, and is disabled. {advice}")
        return "failed"

    again = retry.schedule(
        failure,
        attempts=due.attempts + 1,
        since=due.first_due_at,
        urgent=due.severity == Severity.URGENT,
        jitter=random.random(),
        now=now,
    )
    since = endpoints.note_failure(
        connection, name, failure.problem, again.rest_until if again else None, now
    )
    if now - since >= REPORT_AFTER:
        report("endpoint.failing", since, f"Messages are not reaching {name}. They are kept.")
    if again:
        deliveries.postpone(connection, due.id, failure.problem, again.at)
        return "retrying"
    deliveries.end(connection, due.id, "failed", failure.problem, now)
    advice = "See: lowtide webhooks deliveries --state failed"
    report("delivery.failed", now.date(), f"Gave up on {due.type} for {name}. {advice}")
    return "failed"
