"""Withdrawal: erasing a person, and keeping them erased."""

from dataclasses import dataclass
from datetime import datetime

from lowtide.people.register import Register
from lowtide.settings import Settings
from store import audit, casework, consent, holdings, withdrawals
from store.database import Connection, Database

_REMAINS = [
    "A keyed hash of the reference, so that no backup or old table can bring the person back.",
    "Who did what and when in the audit log, with nothing that leads to the person.",
    "Alerts already sent to other systems, which only their owners can erase.",
    "Earlier backups, Kafka messages and Postgres's write-ahead log, until each expires.",
]


@dataclass(frozen=True)
class Receipt:
    receipt: str
    account: str
    withdrawn_at: datetime
    by: str
    erased: dict[str, int]
    """Rows by table."""
    told: list[str]
    """The endpoints that had alerts about the person, and get `account.withdrawn`."""
    open_alerts: list[str]
    """The severities of those that no one had closed."""
    remains: list[str]


def withdraw(
    settings: Settings, database: Database, ref: str, *, actor: str, now: datetime
) -> Receipt:
    """The register is written first: after a crash, the next command finishes the erasure."""
    register = Register(settings)
    with database.transaction() as connection:
        consent.take_turn(connection)
        withdrawal = register.add(consent.terms_of(connection, ref), now)
        alerts = casework.of_account(connection, consent.account_id(connection, ref))
        erased, told = _erase(settings, connection, ref, now)
        withdrawals.add(connection, withdrawal)
        detail = {"receipt": withdrawal.receipt}
        audit.record(connection, actor=actor, action="consent.withdrawn", now=now, detail=detail)
    remains = list(_REMAINS)
    if told:
        remains.append(f"The reference, in a notice, until it reaches {', '.join(told)}.")
    if left := holdings.rewrite(database, erased):
        remains.append(f"Deleted rows in the files of {', '.join(left)}, until overwritten.")
    erased.pop("audit", None)
    still_open = [str(alert["severity"]) for alert in alerts if alert["closed_at"] is None]
    return Receipt(withdrawal.receipt, ref, now, actor, erased, told, still_open, remains)


def enforce(settings: Settings, database: Database, now: datetime) -> None:
    """Carry out any withdrawal that the database has missed. With none, it is one small query."""
    if not (registered := Register(settings).receipts()):
        return
    with database.transaction() as connection:
        if registered <= withdrawals.receipts(connection):
            return
        erased = catch_up(settings, connection, now)
    holdings.rewrite(database, {table for rows in erased for table in rows})


def catch_up(settings: Settings, connection: Connection, now: datetime) -> list[dict[str, int]]:
    """Erase whoever withdrew without this database knowing, and return the rows of each.

    Someone who has since agreed again is safe: the database that enrolled them had the receipt.
    """
    register = Register(settings)
    consent.take_turn(connection)
    missed = list(map(register.read, register.receipts() - withdrawals.receipts(connection)))
    enrolled = consent.terms(connection, None) if missed else {}
    erased = []
    for ref, own in register.match(missed, enrolled).items():
        erased.append(_erase(settings, connection, ref, now)[0])
        action, detail = "consent.withdrawn_again", {"receipt": own[0].receipt}
        audit.record(connection, actor=audit.SYSTEM, action=action, now=now, detail=detail)
    for each in missed:
        withdrawals.add(connection, each)
    return erased


def _erase(
    settings: Settings, connection: Connection, ref: str, now: datetime
) -> tuple[dict[str, int], list[str]]:
    """Returns the rows that went, and the endpoints that will be told."""
    # Every command imports this module, and few get this far.
    from alerts.notices import announce_withdrawal
    from lowtide.research.cache import FOLDER, Cache

    Cache(settings.home / FOLDER).forget([ref])
    account_id = consent.account_id(connection, ref)
    holdings.lock(connection, account_id)
    told = announce_withdrawal(connection, account_id, ref, now)
    return holdings.erase(connection, account_id), told
