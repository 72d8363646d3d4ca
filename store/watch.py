"""A dispatcher's own connection: it hears of new notices, and holds the endpoints it works on.

Postgres frees the endpoints when the connection ends, so a killed dispatcher holds up no other.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from store.database import Database
from store.outbox import READY_CHANNEL

# The server's side of the keepalives: it frees the endpoints of a machine that has vanished.
_KEEPALIVES = "SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5"
_KEY = "hashtext('lowtide.endpoint'), %s::int"


class Watch:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def wait(self, seconds: float) -> bool:
        """Whether a notice has become ready since the last call, waiting that long for one."""
        return bool(list(self._connection.notifies(timeout=seconds, stop_after=1)))

    def take(self, endpoint_id: int) -> bool:
        """False if another dispatcher has the endpoint."""
        answer = self._connection.execute(f"SELECT pg_try_advisory_lock({_KEY})", [endpoint_id])
        return answer.fetchone() == (True,)

    def free(self, endpoint_id: int) -> None:
        self._connection.execute(f"SELECT pg_advisory_unlock({_KEY})", [endpoint_id])


@contextmanager
def watch(database: Database) -> Iterator[Watch]:
    with database.transaction() as pooled:
        connection = pooled.connection.driver_connection
        assert connection is not None
        pooled.detach()  # closed on leaving, and never lent out again with its locks
        connection.autocommit = True
        connection.execute(f"{_KEEPALIVES}; LISTEN {READY_CHANNEL}")
        yield Watch(connection)
