"""Sends notices again, under the ids that they had."""

from collections.abc import Sequence
from datetime import datetime

from alerts import planning
from alerts.endpoints import find
from detectors.records.errors import LowtideError
from store import audit, deliveries, dispatches, outbox, routes
from store.database import Connection
from store.dispatches import Dispatch


def redeliver(
    connection: Connection,
    ids: Sequence[str],
    *,
    failed: bool = False,
    to: str | None = None,
    actor: str,
    now: datetime,
) -> int:
    """Queue these notices, or these alerts' notices, and with `failed` all that were given up on.

    Each goes where it went before, or else to the endpoint `to`. Returns how many were queued.
    Consent, a snooze and the trial hold them back as they do any other.
    """
    routes.lock(connection)
    chosen = dispatches.find(connection, now, state="failed") if failed else []
    for id_ in ids:
        chosen += _sendable(dispatches.find(connection, now, about=id_), id_, to)
    wanted = {(each.id, name): each for each in chosen if (name := to or each.endpoint)}
    for name in {name for _, name in wanted} | ({to} if to else set()):
        if find(connection, name).disabled_at:
            raise LowtideError(f"{name} is disabled. First run: lowtide webhooks enable {name}")
    deliveries.queue(connection, [(id_, name, now) for id_, name in wanted])
    waiting = {each.id: ("routed", None) for each in wanted.values() if each.state == "waiting"}
    if waiting:
        outbox.settle(connection, waiting)
    if to is None:
        planning.reschedule(connection, now)  # an account may have changed group since
    outbox.announce(connection)
    for (id_, name), each in wanted.items():
        detail = {"notice": id_, "endpoint": name}
        audit.record(
            connection,
            actor=actor,
            action="notice.redelivered",
            now=now,
            alert_id=each.alert,
            detail=detail,
        )
    return len(wanted)


def _sendable(found: list[Dispatch], id_: str, to: str | None) -> list[Dispatch]:
    if not found:
        raise LowtideError(f"No notice or alert has the id {id_}. See: lowtide webhooks deliveries")
    if any(each.state == "held" for each in found):
        raise LowtideError(f"{id_} is held until the account's history is in. Try again then.")
    found = [each for each in found if each.id == id_ or each.type != "alert.reminder"]
    if to is None and not any(each.endpoint for each in found):
        raise LowtideError(f"{id_} has not been to any endpoint. Name one with --to.")
    return found
