"""Webhook bodies, written in the transaction that caused them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import text

from store.database import Connection

READY_CHANNEL = "lowtide_outbox"
"""Notified on commit whenever a notice becomes ready."""

NewState = Literal["held", "ready", "routed", "history"]

HAS_OR_MAY_HAVE = "(d.state <> 'withheld' OR (d.attempts > 0 AND d.reason <> 'rerouted'))"
"""Of `deliveries d`: its endpoint counts as having the alert, and hears how that goes on."""
GIVEN_TO = """ARRAY(
    SELECT endpoint FROM outbox since JOIN deliveries given ON given.notice_id = since.id
    WHERE since.alert_id = o.alert_id AND since.position >= o.position
      AND (given.state = 'delivered' OR (given.state = 'pending' AND since.id = o.id)))"""
"""Of `outbox o`: the endpoints that have it or will have it, or that have had a later notice."""
STILL_NEWS = f"""
    (type <> 'alert.quiet' OR happened_at = quiet_at)
    AND ((:send_open AND closed_at IS NULL AND resolved_at IS NULL)
         OR ((closed_at IS NULL OR type = 'alert.resolved') AND EXISTS (
             SELECT FROM outbox sent JOIN deliveries d ON notice_id = sent.id
             WHERE sent.alert_id = alerts.id AND {HAS_OR_MAY_HAVE})))
"""
"""Of a withheld notice and its alert: an endpoint has the alert, or with :send_open it is open."""


@dataclass(frozen=True, kw_only=True)
class Notice:
    id: str
    type: str
    body: str
    happened_at: datetime
    state: NewState = "ready"
    account_id: int | None = None
    alert_id: str | None = None
    severity: str | None = None


@dataclass(frozen=True, kw_only=True)
class Ready:
    """A notice that waits to be routed."""

    id: str
    type: str
    reason: str | None
    alert_id: str | None
    severity: str | None
    ref: str | None
    group_name: str | None
    closed: bool
    unannounced: bool
    """Its alert has earlier notices, and every one of them was kept back."""
    holders: list[str]
    """The endpoints that were given earlier notices of its alert."""
    given_to: list[str]
    """The endpoints that need it no more, if it has been routed before."""


def add(connection: Connection, notice: Notice, now: datetime) -> None:
    """Write a notice, unless one with its id is there already."""
    query = """
        INSERT INTO outbox (id, type, body, happened_at, state, account_id, alert_id, severity,
                            written_at)
        VALUES (:id, :type, :body, :happened_at, :state, :account_id, :alert_id, :severity, :now)
        ON CONFLICT (id) DO NOTHING
    """
    connection.execute(text(query), asdict(notice) | {"now": now})
    if notice.state in ("ready", "routed"):
        announce(connection)


def release(connection: Connection, account_ids: Collection[int]) -> None:
    """These accounts' history is in: send what still holds, and let the rest be history."""
    query = """
        UPDATE outbox SET state = CASE
            WHEN alerts.resolved_at IS NOT NULL THEN 'history'
            WHEN type = 'alert.quiet'
                 AND (happened_at IS DISTINCT FROM alerts.quiet_at OR timelines.state <> 'quiet')
                THEN 'history'
            ELSE 'ready' END
        FROM alerts JOIN timelines USING (account_id)
        WHERE outbox.account_id = ANY(:ids) AND outbox.state = 'held' AND alerts.id = alert_id
    """
    if connection.execute(text(query), {"ids": list(account_ids)}).rowcount:
        announce(connection)


def await_consent(connection: Connection, notice_id: str, lapse: str) -> None:
    query = "UPDATE outbox SET state = 'withheld', reason = :lapse WHERE id = :id"
    connection.execute(text(query), {"id": notice_id, "lapse": lapse})


def release_renewed(connection: Connection, now: datetime) -> None:
    """Where consent holds again, send what was withheld without it and is still news."""
    query = f"""
        UPDATE outbox SET reason = NULL,
                          state = CASE WHEN {STILL_NEWS} THEN 'ready' ELSE 'history' END
        FROM alerts JOIN accounts ON accounts.id = alerts.account_id
        WHERE alerts.id = alert_id AND reason IN ('consent_expired', 'before_consent')
          AND consent_from <= :now AND COALESCE(consent_until > :now, true)
    """
    connection.execute(text(query), {"now": now, "send_open": True})


def bodies(connection: Connection) -> Iterator[str]:
    """Every body, in an order that does not depend on how events were batched."""
    query = """
        SELECT body FROM outbox LEFT JOIN accounts ON accounts.id = account_id
        ORDER BY happened_at, ref, outbox.id
    """
    return iter(connection.scalars(text(query).execution_options(yield_per=1000)))


def exists(connection: Connection, notice_id: str) -> bool:
    query = "SELECT true FROM outbox WHERE id = :id"
    return bool(connection.scalar(text(query), {"id": notice_id}))


def ready(connection: Connection, *, seen_too: bool) -> list[Ready]:
    """Lock the new notices, in order, and with `seen_too` those that had nowhere to go."""
    query = f"""
        SELECT o.id, o.type, o.reason, o.alert_id, o.severity, ref, group_name,
               closed_at IS NOT NULL AS closed,
               COALESCE((SELECT bool_and(state IN ('history', 'withheld')) FROM outbox
                         WHERE alert_id = o.alert_id AND position < o.position), false)
                   AS unannounced,
               ARRAY(SELECT DISTINCT endpoint
                     FROM outbox earlier JOIN deliveries d ON d.notice_id = earlier.id
                     WHERE earlier.alert_id = o.alert_id AND earlier.position < o.position
                       AND {HAS_OR_MAY_HAVE})
                   AS holders,
               {GIVEN_TO} AS given_to
        FROM outbox o
        LEFT JOIN accounts ON accounts.id = o.account_id LEFT JOIN alerts ON alerts.id = o.alert_id
        WHERE o.state = 'ready' AND (:seen_too OR o.reason IS NULL)
        ORDER BY o.position FOR UPDATE OF o SKIP LOCKED
    """
    rows = connection.execute(text(query), {"seen_too": seen_too})
    return [Ready(**row._asdict()) for row in rows]


def settle(connection: Connection, verdicts: Mapping[str, tuple[str, str | None]]) -> None:
    """Give notices a state and a reason, by id.

    A waiting notice that a later one of its alert has overtaken is dropped, to keep the order.
    """
    update = """
        UPDATE outbox SET state = v.state, reason = v.reason
        FROM unnest(CAST(:ids AS text[]), CAST(:states AS text[]), CAST(:reasons AS text[]))
            AS v(id, state, reason)
        WHERE outbox.id = v.id
    """
    states, reasons = map(list, zip(*verdicts.values(), strict=True))
    connection.execute(text(update), {"ids": list(verdicts), "states": states, "reasons": reasons})
    overtaken = """
        UPDATE outbox SET state = 'withheld', reason = 'superseded' FROM outbox later
        WHERE later.id = ANY(:ids) AND later.state = 'routed' AND outbox.state = 'ready'
          AND outbox.alert_id = later.alert_id AND outbox.position < later.position
    """
    connection.execute(text(overtaken), {"ids": list(verdicts)})


def reconsider(connection: Connection) -> None:
    """The routes have changed: have the waiting notices looked at again."""
    connection.execute(text("UPDATE outbox SET reason = NULL WHERE state = 'ready'"))
    announce(connection)


def prune(connection: Connection, before: datetime) -> None:
    """Delete old digests and operator notices. Those about a person go when their data does."""
    query = """
        DELETE FROM outbox WHERE account_id IS NULL AND written_at < :before AND NOT EXISTS (
            SELECT FROM deliveries WHERE notice_id = outbox.id AND state = 'pending')
    """
    connection.execute(text(query), {"before": before})


def announce(connection: Connection) -> None:
    """Wake the dispatchers when this transaction commits."""
    connection.execute(text(f"NOTIFY {READY_CHANNEL}"))
