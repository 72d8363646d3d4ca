"""The transaction of a command that needs only one."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lowtide.settings import Settings
    from store.database import Connection


@contextmanager
def transaction(settings: "Settings | None" = None) -> Iterator[tuple["Connection", datetime]]:
    """A connection that commits when the block ends, and the time."""
    from lowtide.database.connection import connect
    from lowtide.settings import load_settings

    with connect(settings or load_settings()) as database, database.transaction() as connection:
        yield connection, datetime.now(UTC)
