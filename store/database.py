"""Connections, transactions and migrations."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
import sqlalchemy
from psycopg import sql
from psycopg.adapt import Dumper
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format
from sqlalchemy import Connection, text

from detectors.records.errors import LowtideError
from store import embedded

__all__ = [
    "Connection",
    "Database",
    "Unavailable",
    "copy_rows",
    "fetch_binary",
    "open_embedded",
    "open_scratch",
    "open_url",
]

_REAL = psycopg.postgres.types["float4"]
_MIGRATIONS = Path(__file__).parent / "migrations"
_REVISIONS = sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/*.py"))
# Without these a server that vanishes from the network blocks its clients for hours.
_TIMEOUTS = {
    "connect_timeout": 10,
    "keepalives_idle": 20,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 60_000,
}


class Unavailable(LowtideError):
    """The database cannot be used just now. The transaction may be tried again."""


class Database:
    """A pool of connections, safe to share between threads."""

    def __init__(self, conninfo: str, *, revive: Callable[[], None] | None = None) -> None:
        """`revive` is called before each new connection, to start a server that has died."""
        self.conninfo = conninfo
        options: dict[str, Any] = _TIMEOUTS | conninfo_to_dict(conninfo)

        def connect() -> psycopg.Connection[Any]:
            if revive:
                revive()
            connection = psycopg.connect(**options)
            connection.execute("SET timezone = 'UTC'; SET jit = off")
            connection.commit()
            return connection

        self.engine = sqlalchemy.create_engine(
            "postgresql+psycopg://", creator=connect, pool_pre_ping=True, hide_parameters=True
        )

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Commit on leaving the block, or roll back on an exception."""
        try:
            with self.engine.begin() as connection:
                try:
                    yield connection
                except psycopg.OperationalError:
                    connection.invalidate()  # SQLAlchemy does not see the bulk calls fail
                    raise
        except (sqlalchemy.exc.OperationalError, psycopg.OperationalError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise Unavailable(f"The database is unavailable: {cause}") from None

    def migrate(self) -> None:
        """Bring the schema up to date. Safe when several commands start at once."""
        with self.transaction() as connection:
            if _revision(connection) == _REVISIONS[-1]:
                return
            connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('lowtide.migrate'))"))
            if (found := _revision(connection)) not in (None, *_REVISIONS):
                raise LowtideError(
                    f"The database is at revision {found}, which this lowtide does not know. "
                    "Upgrade lowtide, or give it a database of its own."
                )
            from alembic import command, config  # slow to import, and seldom needed

            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(settings, "head")


def _revision(connection: Connection) -> str | None:
    # pg_tables is read afresh by each statement, so this sees what another command just made.
    made = "SELECT 1 FROM pg_tables WHERE (schemaname, tablename) = (current_schema(), :name)"
    if not connection.scalar(text(made), {"name": "alembic_version"}):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


@contextmanager
def _migrated(database: Database) -> Iterator[Database]:
    try:
        database.migrate()
        yield database
    finally:
        database.engine.dispose()


@contextmanager
def open_url(url: str) -> Iterator[Database]:
    """Open a Postgres server by its libpq URL. SQLAlchemy's spelling of the scheme works too."""
    try:
        database = Database(re.sub(r"^(postgres(?:ql)?)\+\w+://", r"\1://", url))
    except psycopg.ProgrammingError:  # its message can quote the password
        raise LowtideError(
            "LOWTIDE_DATABASE_URL is not a Postgres URL such as postgresql://user@host/lowtide."
        ) from None
    with _migrated(database):
        yield database


@contextmanager
def open_embedded(folder: Path) -> Iterator[Database]:
    """Open the embedded Postgres in `folder`, making it on first use."""
    with (
        embedded.Server(folder, durable=True) as server,
        _migrated(Database(server.conninfo, revive=server.start)) as database,
    ):
        yield database


@contextmanager
def open_scratch(scratch: Path) -> Iterator[Database]:
    """Open an empty database that is erased afterwards."""
    with embedded.scratch_server(scratch) as server, _migrated(Database(server.conninfo)) as opened:
        yield opened


def fetch_binary(connection: Connection, query: str, *values: object) -> list[Any]:
    """Run a bulk query in Postgres's binary format. Its placeholders are `%b`."""
    with _driver(connection).cursor(binary=True) as cursor:
        cursor.execute(query, values)
        return cursor.fetchall() if cursor.description else []


def copy_rows(
    connection: Connection, table: str, columns: dict[str, str], rows: Iterable[Sequence[object]]
) -> None:
    """Insert rows by binary COPY. `columns` maps each name to its Postgres type."""
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT binary)").format(
        sql.Identifier(table), sql.SQL(", ").join(map(sql.Identifier, columns))
    )
    with _driver(connection).cursor() as cursor:
        cursor.adapters.register_dumper(None, _Reals)
        with cursor.copy(statement) as copy:
            copy.set_types(list(columns.values()))
            for row in rows:
                copy.write_row(row)


class _Reals(Dumper):
    """Writes `real[]` in one call, where psycopg would walk each list in Python."""

    format = Format.BINARY
    oid = _REAL.array_oid

    def dump(self, obj: Sequence[float]) -> bytes:
        # As array_recv reads it: dimensions, has nulls, type, length, first index, sized values.
        sized: list[float] = [4] * (2 * len(obj))
        sized[1::2] = obj
        return struct.pack("!5i" + "if" * len(obj), 1, 0, _REAL.oid, len(obj), 1, *sized)


def _driver(connection: Connection) -> psycopg.Connection[Any]:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver
