"""Keeps the outbox moving, with a thread for each endpoint that has something due."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from alerts import paging, planning
from alerts.courier import Clock, Outcome, deliver_next
from alerts.digest import Digest
from alerts.endpoints import MAX_ENDPOINTS
from alerts.sending import Sender
from store import deliveries, outbox
from store.database import Database, Unavailable
from store.watch import Watch, watch

LOOK_EVERY_S = 1.0
"""For retries, and holds that run out. New notices wake the dispatcher at once."""
CHORES_EVERY = timedelta(seconds=10)
KEEP_NOTICES = timedelta(days=90)
"""For those about no one, such as digests."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Drained:
    delivered: int = 0
    retrying: int = 0
    failed: int = 0
    withheld: int = 0
    unrouted: int = 0
    """Alert notices that still have nowhere to go."""


class _Crew:
    """The threads at work. Each has one endpoint to itself, among all dispatchers."""

    def __init__(self, watch: Watch, pool: ThreadPoolExecutor) -> None:
        self.watch = watch
        self.working: dict[int, Future[Counter[str]]] = {}
        self.tally: Counter[str] = Counter()
        self.leaving = threading.Event()
        self._pool = pool

    def start(self, due: dict[int, str], step: Callable[[str], Outcome | None]) -> None:
        def work(endpoint: str) -> Counter[str]:
            tally: Counter[str] = Counter()
            while not self.leaving.is_set() and (outcome := step(endpoint)):
                tally[outcome] += 1
            return tally

        for id_, endpoint in due.items():
            if id_ not in self.working and self.watch.take(id_):
                self.working[id_] = self._pool.submit(work, endpoint)

    def reap(self) -> bool:
        """Free the endpoints whose threads have finished. False if there are none."""
        finished = [id_ for id_, future in self.working.items() if future.done()]
        for id_ in finished:
            self.watch.free(id_)
            self.tally += self.working.pop(id_).result()
        return bool(finished)


class Dispatcher:
    """Any number may work on one database."""

    def __init__(
        self,
        database: Database,
        sender: Sender,
        clock: Clock,
        digest: Digest,
    ) -> None:
        self._database = database
        self._sender = sender
        self._clock = clock
        self._digest = digest

    def drain(self) -> Drained:
        """Do all that is due now. What fails is left for a later call."""
        now = self._clock()
        with self._crew() as crew:
            self._chores(now)
            self._look(crew, lambda: now)
            while crew.working:
                wait(crew.working.values(), return_when=FIRST_COMPLETED)
                crew.reap()
                self._look(crew, lambda: now)
        with self._database.transaction() as connection:
            unrouted = deliveries.backlog(connection, now).unrouted
        return Drained(**crew.tally, unrouted=unrouted)

    def run(self, stop: threading.Event, beat: Callable[[], None]) -> None:
        """Work until `stop` is set, and wait out the database's outages.

        `beat` is called about once a second, during an outage too.
        """
        paused = False
        while not stop.is_set():
            try:
                with self._crew() as crew:
                    if paused:
                        _log.info("dispatcher.resumed")
                    paused = False
                    self._serve(crew, stop, beat)
            except Unavailable as error:
                if not paused:
                    _log.warning("dispatcher.paused", extra={"problem": str(error)})
                paused = True
                beat()
                stop.wait(LOOK_EVERY_S)

    def _serve(self, crew: _Crew, stop: threading.Event, beat: Callable[[], None]) -> None:
        chores_at: datetime | None = None
        next_look = 0.0
        while not stop.is_set():
            woken = crew.watch.wait(0.02 if crew.working else 0.2)
            overdue = time.monotonic() >= next_look
            if crew.reap() or woken or overdue:
                self._look(crew, self._clock)
            if overdue:
                now = self._clock()
                if chores_at is None or abs(now - chores_at) >= CHORES_EVERY:
                    self._chores(chores_at := now)
                    self._look(crew, self._clock)
                beat()
                next_look = time.monotonic() + LOOK_EVERY_S

    @contextmanager
    def _crew(self) -> Iterator[_Crew]:
        """On leaving, what is being sent is finished, and nothing more is begun."""
        with watch(self._database) as own, ThreadPoolExecutor(MAX_ENDPOINTS, "courier") as pool:
            crew = _Crew(own, pool)
            try:
                yield crew
            finally:
                crew.leaving.set()

    def _look(self, crew: _Crew, due_by: Clock) -> None:
        with self._database.transaction() as connection:
            planning.plan(connection, due_by(), seen_too=False)
            due = deliveries.endpoints_due(connection, due_by())
        crew.start(
            due,
            lambda name: deliver_next(self._database, self._sender, name, due_by(), self._clock),
        )

    def _chores(self, now: datetime) -> None:
        with self._database.transaction() as connection:
            planning.plan(connection, now, seen_too=True)
        with self._database.transaction() as connection:
            paging.page(connection, now)
        with self._database.transaction() as connection:
            deliveries.erase_withdrawals(connection)
            outbox.prune(connection, now - KEEP_NOTICES)
        try:
            self._digest.write_if_due(self._database, now)
        except Unavailable:
            raise
        except Exception:  # a missing digest tells of the fault, and alerts must keep moving
            _log.exception("digest.failed")
