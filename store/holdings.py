"""All that the database holds about one person, and its erasure.

The tables are found by following foreign keys, so one that is added later is covered too.
"""

from collections.abc import Collection
from contextlib import suppress

import sqlalchemy
from sqlalchemy import text

from store.database import Connection, Database

MAX_REWRITE_BYTES = 256 * 2**20
"""A table is locked while it is rewritten, so a larger one is left to autovacuum."""

# The salt would let other people's names be tested against their hashes on reply edges.
_WITHHELD = {"accounts": ["salt"], "handles": ["code"]}


def _conditions(connection: Connection) -> dict[str, str]:
    """For each table that leads to `accounts`, the test for its rows about the account :id."""
    query = """
        SELECT conrelid::regclass::text, quote_ident(own.attname),
               confrelid::regclass::text, quote_ident(other.attname)
        FROM pg_constraint
        JOIN pg_attribute own ON (own.attrelid, own.attnum) = (conrelid, conkey[1])
        JOIN pg_attribute other ON (other.attrelid, other.attnum) = (confrelid, confkey[1])
        WHERE contype = 'f' AND (confdeltype = 'c' OR conrelid = 'audit'::regclass)
        ORDER BY 1, 2
    """
    keys = connection.execute(text(query)).all()
    found = {"accounts": "id = :id"}
    while nearest := {
        table: f"{column} IN (SELECT {target} FROM {parent} WHERE {found[parent]})"
        for table, column, parent, target in keys
        if parent in found and table not in found
    }:
        found |= nearest
    return found


def export(connection: Connection, account_id: int) -> dict[str, list[dict[str, object]]]:
    """Every row about the account, by table. Packed numbers are in hexadecimal."""
    held = {}
    for table, test in _conditions(connection).items():
        query = f"""
            SELECT to_jsonb(held) - CAST(:withheld AS text[]) FROM {table} held WHERE {test}
            ORDER BY held
        """
        values = {"id": account_id, "withheld": _WITHHELD.get(table, [])}
        held[table] = list(connection.scalars(text(query), values))
    return held


def lock(connection: Connection, account_id: int) -> None:
    """Wait for a batch in flight, and keep every later writer away from the account."""
    connection.execute(text("SELECT FROM accounts WHERE id = :id FOR UPDATE"), {"id": account_id})


def erase(connection: Connection, account_id: int) -> dict[str, int]:
    """Delete the account and all that came of it. Returns the rows that went, by table."""
    values = {"id": account_id}
    counts = {
        table: connection.scalar(text(f"SELECT count(*) FROM {table} WHERE {test}"), values)
        for table, test in _conditions(connection).items()
    }
    connection.execute(text("DELETE FROM accounts WHERE id = :id"), values)
    return {table: count for table, count in counts.items() if count}


def rewrite(database: Database, tables: Collection[str]) -> list[str]:
    """Copy each table's live rows to new files and drop the old ones, with their deleted rows.

    Returns the tables that were too large or too busy for that.
    """
    left = set(tables)
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.detach()  # its lock timeout must not go back to the pool
        connection.execute(text("SET lock_timeout = '500ms'"))
        size = text("SELECT pg_total_relation_size(:table), pg_relation_filenode(:table)")
        for table in tables:
            before = connection.execute(size, {"table": table}).one()
            if before[0] <= MAX_REWRITE_BYTES:
                with suppress(sqlalchemy.exc.OperationalError):
                    connection.execute(text(f"VACUUM FULL ANALYZE {table}"))
                # Postgres only warns a role that may not do it.
                if connection.execute(size, {"table": table}).one()[1] != before[1]:
                    left.remove(table)
    return sorted(left)
