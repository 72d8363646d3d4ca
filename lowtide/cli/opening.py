"""The database, as a command opens it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lowtide.settings import Settings
    from store.database import Connection, Database


@contextmanager
def opened() -> Iterator[tuple["Settings", "Database", datetime]]:
    """The settings, the database and the time, for a command that needs several transactions."""
    from lowtide.database.connection import connect
    from lowtide.settings import load_settings

    settings = load_settings()
    with connect(settings) as database:
        yield settings, database, datetime.now(UTC)


@contextmanager
def transaction(settings: "Settings | None" = None) -> Iterator[tuple["Connection", datetime]]:
    """A connection that commits when the block ends, and the time."""
    from lowtide.database.connection import connect
    from lowtide.settings import load_settings

    with connect(settings or load_settings()) as database, database.transaction() as connection:
        yield connection, datetime.now(UTC)
