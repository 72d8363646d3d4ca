"""A lock that one process holds across transactions, and that ends when its connection does."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from store.database import Database

# Without these the server would keep the lock of a machine that vanished for two hours. They are
# longer than the client's own limits, so the holder learns of the loss before another takes over.
_KEEPALIVE = """
    SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3
"""


@contextmanager
def lease(database: Database, name: str) -> Iterator[Callable[[], bool]]:
    """Try once to take the lock, and yield the function that says whether it is still held."""
    won = False

    def held() -> bool:
        nonlocal won
        try:
            won = won and connection.scalar(text("SELECT true")) is True
        except DBAPIError:
            won = False
        return won

    with ExitStack() as stack:
        with suppress(DBAPIError):
            connection = stack.enter_context(database.engine.connect())
            connection.execution_options(isolation_level="AUTOCOMMIT")
            stack.callback(connection.invalidate)  # ends the session, and with it the lock
            connection.exec_driver_sql(_KEEPALIVE)
            query = text("SELECT pg_try_advisory_lock(hashtext(:name))")
            won = connection.scalar(query, {"name": f"lowtide.{name}"}) is True
        yield held
