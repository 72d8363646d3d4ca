"""Copies every table out of the database, and back in.

It uses COPY and not pg_dump, so that it works with any server that lowtide can reach, over TLS
too, and so that a restore and the withdrawals that follow it commit together.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import psycopg
from sqlalchemy import MetaData, text
from sqlalchemy.exc import IntegrityError

from detectors.records.errors import LowtideError
from store.database import Connection

Layout = dict[str, list[str]]
"""The columns of each table. A table comes after those that it refers to."""

_CHUNK_BYTES = 2**20

_SET_ASIDE = """
    CREATE TEMP TABLE later_audit ON COMMIT DROP AS
        SELECT ref, audit.* FROM audit LEFT JOIN accounts ON accounts.id = account_id;
    CREATE TEMP TABLE later_accounts ON COMMIT DROP AS SELECT * FROM accounts;
    CREATE TEMP TABLE later_staff ON COMMIT DROP AS SELECT * FROM staff;
    CREATE TEMP TABLE later_recipients ON COMMIT DROP AS
        SELECT ref, name, added_at FROM recipients JOIN accounts ON accounts.id = account_id
        JOIN endpoints ON name = endpoint;
    CREATE TEMP TABLE later_notices ON COMMIT DROP AS
        SELECT o.id, type, happened_at, written_at, body, name, added_at
        FROM outbox o JOIN deliveries d ON notice_id = o.id JOIN endpoints ON name = endpoint
        WHERE type = 'account.withdrawn' AND d.state = 'pending';
    CREATE TEMP TABLE later_handles ON COMMIT DROP AS
        SELECT ref, platform, handle FROM handles JOIN accounts ON accounts.id = account_id
"""
_CARRY_OVER = """
    DELETE FROM later_audit
    WHERE (at, actor, action) IN (SELECT DISTINCT at, actor, action FROM audit);

    INSERT INTO audit (at, actor, action, account_id, alert_id, detail)
    SELECT at, actor, action, a.id, CASE WHEN a.id IS NOT NULL THEN alert_id END,
           CASE WHEN l.ref IS NULL OR a.id IS NOT NULL THEN detail ELSE '{"erased": true}' END
    FROM later_audit l LEFT JOIN accounts a USING (ref) ORDER BY l.id;

    UPDATE accounts a SET (timezone, group_name, consent_ref, consent_from, consent_until,
                           consent_sources, pauses, expiry_told)
                        = (l.timezone, l.group_name, l.consent_ref, l.consent_from, l.consent_until,
                           l.consent_sources, l.pauses, l.expiry_told)
    FROM later_accounts l
    WHERE l.ref = a.ref
      AND l.ref IN (SELECT ref FROM later_audit WHERE starts_with(action, 'consent.'));

    INSERT INTO recipients
    SELECT a.id, name FROM later_recipients
    JOIN accounts a USING (ref) JOIN endpoints USING (name, added_at)
    ON CONFLICT DO NOTHING;

    INSERT INTO outbox (id, type, happened_at, written_at, body, state)
    SELECT l.id, type, happened_at, written_at, body, 'routed'
    FROM later_notices l JOIN endpoints USING (name, added_at)
    ON CONFLICT DO NOTHING;
    INSERT INTO deliveries (notice_id, endpoint, first_due_at, due_at, urgent, position)
    SELECT l.id, name, l.written_at, l.written_at, false, position
    FROM later_notices l JOIN outbox USING (id) JOIN endpoints USING (name, added_at)
    ON CONFLICT DO NOTHING;

    DELETE FROM staff_tokens;
    DELETE FROM staff WHERE name IN (SELECT name FROM later_staff);
    INSERT INTO staff SELECT * FROM later_staff;

    DELETE FROM handles h USING accounts a
    WHERE a.id = h.account_id
      AND a.ref IN (SELECT ref FROM later_audit WHERE action = 'handle.unlinked')
      AND NOT EXISTS (
          SELECT FROM later_handles l
          WHERE (l.ref, l.platform, l.handle) = (a.ref, h.platform, h.handle)
      )
"""


def freeze(connection: Connection) -> None:
    """Make this transaction see one moment. It must be its first statement."""
    connection.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))


def layout(connection: Connection) -> Layout:
    schema = MetaData()
    schema.reflect(connection)

    def quote(name: str) -> str:
        return connection.dialect.identifier_preparer.quote(f"{name}")

    return {
        quote(table.name): [quote(column.name) for column in table.columns if not column.computed]
        for table in schema.sorted_tables
    }


def copy_out(connection: Connection, table: str, columns: list[str], file: IO[bytes]) -> None:
    statement = f"COPY {table} ({', '.join(columns)}) TO STDOUT (FORMAT binary)"
    chunk = bytearray()
    with connection.connection.cursor() as cursor, cursor.copy(statement) as copy:  # type: ignore[attr-defined]
        for row in copy:
            chunk += row
            if len(chunk) >= _CHUNK_BYTES:
                file.write(chunk)
                chunk.clear()
    file.write(chunk)


def other_clients(connection: Connection) -> int:
    query = """
        SELECT count(*) FROM pg_stat_activity
        WHERE (datname, usename, backend_type) = (current_database(), user, 'client backend')
          AND pid <> pg_backend_pid()
    """
    count: int = connection.execute(text(query)).scalar_one()
    return count


@contextmanager
def refilling(connection: Connection, tables: Layout) -> Iterator[None]:
    """Empty every table for `copy_in`, having set aside what `carry_over` needs."""
    names = ", ".join(tables)
    connection.execute(text(f"LOCK {names}"))
    connection.execute(text(_SET_ASIDE))
    connection.execute(text("ALTER TABLE audit DISABLE TRIGGER audit_whole"))
    connection.execute(text(f"TRUNCATE {names}"))
    connection.execute(text("ALTER TABLE audit ENABLE TRIGGER audit_whole"))
    # A foreign key checks a whole table far sooner than it does each row as it comes.
    query = """
        SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid)
        FROM pg_constraint WHERE contype = 'f' AND conrelid::regclass::text = ANY(:tables)
        ORDER BY oid
    """
    keys = connection.execute(text(query), {"tables": list(tables)}).all()
    for table, name, _ in keys:
        connection.execute(text(f"ALTER TABLE {table} DROP CONSTRAINT {name}"))
    try:
        yield
        for table, name, definition in keys:
            connection.execute(text(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}"))
    except (psycopg.DataError, psycopg.IntegrityError, IntegrityError):  # they can quote a row
        raise LowtideError("A table in the backup is damaged. Nothing was changed.") from None


def copy_in(connection: Connection, table: str, columns: list[str], file: IO[bytes]) -> None:
    statement = f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT binary)"
    with connection.connection.cursor() as cursor, cursor.copy(statement) as copy:  # type: ignore[attr-defined]
        shutil.copyfileobj(file, copy, _CHUNK_BYTES)
    # A sequence never goes back, so no id that was ever given out is given out again.
    serials = """
        SELECT quote_ident(attname), pg_get_serial_sequence(:table, attname) FROM pg_attribute
        WHERE attrelid = CAST(:table AS regclass) AND attnum > 0 AND NOT attisdropped
    """
    for column, sequence in connection.execute(text(serials), {"table": table}).all():
        if sequence:
            advance = f"SELECT setval(:name, GREATEST(max({column}), nextval(:name))) FROM {table}"
            connection.execute(text(advance), {"name": sequence})
    connection.execute(text(f"ANALYZE {table}"))


def carry_over(connection: Connection) -> None:
    """Keep what must not be undone.

    That is the audit log, changes to consent and to staff's access, and which endpoints are owed
    word of a withdrawal.
    """
    connection.execute(text("ANALYZE later_audit, later_accounts, later_handles"))
    connection.execute(text(_CARRY_OVER))


def lost_accounts(connection: Connection) -> list[str]:
    """Those that were enrolled before this transaction's restore, and now are not."""
    lost = "SELECT ref FROM later_accounts EXCEPT SELECT ref FROM accounts ORDER BY ref"
    return list(connection.scalars(text(lost)))
