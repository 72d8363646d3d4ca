"""Consent over time: pausing, exporting, and what falls due as it runs out."""

from datetime import datetime, timedelta

from alerts.amounts import counted
from alerts.notices import tell_operator
from alerts.payloads import stable_id
from lowtide.people import withdrawal
from lowtide.settings import Settings
from store import audit, consent, holdings
from store.database import Connection, Database


def set_paused(
    connection: Connection, ref: str, paused: bool, *, actor: str, now: datetime
) -> bool:
    """Posts written during a pause are never read, even later. False if nothing changed."""
    account_id = consent.account_id(connection, ref)
    changed = consent.set_paused(connection, account_id, paused, now)
    if changed:
        action = "consent.paused" if paused else "consent.resumed"
        audit.record(connection, actor=actor, action=action, now=now, account_id=account_id)
    return changed


def export(connection: Connection, ref: str, *, actor: str, now: datetime) -> dict[str, object]:
    """All that is held about a person: their rows, under the name of each table."""
    account_id = consent.account_id(connection, ref)
    audit.record(connection, actor=actor, action="account.exported", now=now, account_id=account_id)
    return {"account": ref, "exported_at": now, **holdings.export(connection, account_id)}


def maintain(settings: Settings, database: Database, now: datetime) -> None:
    """The scheduler's share. It may run as often as is convenient, on any number of hosts."""
    withdrawal.enforce(settings, database, now)
    days = settings.consent_warning_days
    with database.transaction() as connection:
        ended = consent.mark_told(connection, "ended", now)
        details: dict[str, audit.Detail] = {ref: {} for ref in ended}
        audit.record_each(connection, details, actor=audit.SYSTEM, action="consent.ended", now=now)
        news = "has ended, so monitoring has stopped. See `lowtide accounts list --standing "
        _tell(connection, "consent.ended", ended, news + "consent_ended`.", now)
    with database.transaction() as connection:
        ending = consent.mark_told(connection, "ending", now + timedelta(days=days))
        news = f"ends within {days} days. See `lowtide accounts list --ending`."
        _tell(connection, "consent.ending", ending, news, now)


def _tell(connection: Connection, type_: str, refs: list[str], news: str, now: datetime) -> None:
    """The notice gives a count and no names, because it outlives a withdrawal."""
    if refs:
        message = f"The consent of {counted(len(refs), 'account')} {news}"
        data = {"accounts": len(refs), "message": message}
        tell_operator(connection, type_, stable_id("consent", now, len(refs)), data, now)
