"""The withdrawals that this database has carried out, as keyed hashes that name no one."""

from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import text

from store.database import Connection, fetch_binary


@dataclass(frozen=True)
class Withdrawal:
    receipt: str
    withdrawn_at: datetime
    key_id: str
    ref_hash: str
    consent_hash: str
    """Of the account's reference together with the consent that was withdrawn."""


def add(connection: Connection, withdrawal: Withdrawal) -> None:
    query = """
        INSERT INTO withdrawals
        VALUES (:receipt, :withdrawn_at, :key_id, :ref_hash, :consent_hash)
    """
    connection.execute(text(query), asdict(withdrawal))


def receipts(connection: Connection) -> set[str]:
    return {row[0] for row in fetch_binary(connection, "SELECT receipt FROM withdrawals")}


def every(connection: Connection) -> list[Withdrawal]:
    """Oldest first."""
    rows = fetch_binary(connection, "SELECT * FROM withdrawals ORDER BY withdrawn_at")
    return [Withdrawal(*row) for row in rows]
