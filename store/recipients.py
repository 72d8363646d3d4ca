"""Which endpoints may have heard of whom."""

from sqlalchemy import text

from store.database import Connection


def hold_account(connection: Connection, account_id: int) -> bool:
    """Keep a withdrawal, but not the pipeline, waiting on this transaction. False if too late."""
    query = "SELECT true FROM accounts WHERE id = :id FOR KEY SHARE"
    return bool(connection.scalar(text(query), {"id": account_id}))


def add(connection: Connection, account_id: int, endpoint: str) -> None:
    query = "INSERT INTO recipients VALUES (:id, :endpoint) ON CONFLICT DO NOTHING"
    connection.execute(text(query), {"id": account_id, "endpoint": endpoint})


def of_account(connection: Connection, account_id: int) -> list[str]:
    query = "SELECT endpoint FROM recipients WHERE account_id = :id ORDER BY endpoint"
    return list(connection.scalars(text(query), {"id": account_id}))
