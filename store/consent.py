"""The consent ledger: each account's terms as they stand. Their history is in the audit log."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, fields
from datetime import datetime

from sqlalchemy import text

from detectors.records.errors import LowtideError
from store.accounts import Enrolment
from store.database import Connection, fetch_binary
from store.standing import VISIBLE, Groups, scope

ENDING = "consent_until > :now AND consent_until <= :soon"

_TERMS = [field.name for field in fields(Enrolment)]


class NoSuchAccount(LowtideError):
    def __init__(self, ref: str) -> None:
        super().__init__(f"No account {ref} is enrolled. See `lowtide accounts list`.")


def take_turn(connection: Connection) -> None:
    """Wait for any other enrolment, link or withdrawal, and keep them out until the commit."""
    connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('lowtide.consent'))"))


def account_id(connection: Connection, ref: str, groups: Groups = None) -> int:
    """An account outside `groups` is refused just as one that does not exist.

    No withdrawal can erase it before the transaction ends. One that has begun is waited for.
    """
    query = f"SELECT id FROM accounts a WHERE ref = :ref AND {VISIBLE} FOR KEY SHARE"
    values = scope(groups) | {"ref": ref}
    found: int | None = None if "\0" in ref else connection.scalar(text(query), values)
    if found is None:
        raise NoSuchAccount(ref)
    return found


def terms(connection: Connection, refs: Collection[str] | None) -> dict[str, Enrolment]:
    """The terms of the enrolled accounts among `refs`, or of all."""
    query = f"SELECT {', '.join(_TERMS)} FROM accounts"
    if refs is None:
        rows = fetch_binary(connection, query)
    else:
        rows = fetch_binary(connection, query + " JOIN unnest(%b::text[]) ref USING (ref)", [*refs])
    return {row[0]: Enrolment(**dict(zip(_TERMS, row, strict=True))) for row in rows}


def terms_of(connection: Connection, ref: str) -> Enrolment:
    if found := terms(connection, [ref]).get(ref):
        return found
    raise NoSuchAccount(ref)


def group_names(connection: Connection) -> list[str]:
    query = "SELECT DISTINCT group_name FROM accounts WHERE group_name IS NOT NULL"
    return list(connection.scalars(text(query)))


def evidence_used(connection: Connection, refs: Collection[str]) -> set[tuple[str, str]]:
    """Each (account, consent_ref) that the ledger has ever held for these accounts."""
    query = """
        SELECT ref, detail ->> 'consent_ref'
        FROM unnest(%b::text[]) ref JOIN accounts USING (ref) JOIN audit ON account_id = accounts.id
        WHERE starts_with(action, 'consent.')
    """
    return set(fetch_binary(connection, query, list(refs)))


def amend(connection: Connection, changed: Sequence[Enrolment]) -> None:
    # The pipeline locks accounts in this order, so neither can wait on the other for ever.
    lock = "SELECT FROM accounts WHERE ref = ANY(%b::text[]) ORDER BY id FOR NO KEY UPDATE"
    fetch_binary(connection, lock, [each.ref for each in changed])
    query = f"""
        UPDATE accounts SET {", ".join(f"{name} = :{name}" for name in _TERMS[1:])},
            expiry_told = CASE WHEN consent_until = :consent_until THEN expiry_told END
        WHERE ref = :ref
    """
    if changed:
        connection.execute(text(query), [asdict(each) for each in changed])


def set_paused(connection: Connection, account_id: int, paused: bool, now: datetime) -> bool:
    """Pause or resume from `now` on. False if that was so already."""
    query = f"""
        UPDATE accounts SET pauses = pauses {"+" if paused else "-"} tstzmultirange(
            tstzrange(:now, NULL))
        WHERE id = :id AND (pauses @> :now) <> :paused
    """
    values = {"id": account_id, "paused": paused, "now": now}
    return connection.execute(text(query), values).rowcount > 0


def count_ending(connection: Connection, now: datetime, soon: datetime) -> int:
    query = f"SELECT count(*) FROM accounts WHERE {ENDING}"
    count: int = connection.execute(text(query), {"now": now, "soon": soon}).scalar_one()
    return count


def mark_told(connection: Connection, stage: str, by: datetime) -> list[str]:
    """Move accounts whose consent ends by then on to `ending` or `ended`, and name them."""
    query = """
        UPDATE accounts SET expiry_told = :stage WHERE id IN (
            SELECT id FROM accounts
            WHERE consent_until <= :by AND COALESCE(expiry_told, '') NOT IN (:stage, 'ended')
            ORDER BY id FOR NO KEY UPDATE
        ) RETURNING ref
    """
    return list(connection.scalars(text(query), {"stage": stage, "by": by}))
