"""Which handle is polled when: one at a time for each host, and none while a host is down."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta

from store.cursors import Attempt, Fetched, Progress
from stream import faults
from stream.sources import reading
from stream.sources.listening import Listener
from stream.sources.people import Followed
from stream.sources.platform import Batch, Failure, Hidden, Platform
from stream.sources.reading import Poll
from stream.times import EARLIEST

_THREADS = 16
_FIRST_REST, _LONGEST_REST = timedelta(seconds=5), timedelta(minutes=15)
_RETRY = timedelta(minutes=1)
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Source:
    platform: Platform
    poll_every: timedelta
    recheck_every: timedelta
    new_listener: Callable[[], Listener] | None = None


@dataclass
class _Host:
    rests_until: datetime = EARLIEST
    rest: timedelta = timedelta()


class Poller:
    def __init__(self, sources: Mapping[str, Source], wake: threading.Event) -> None:
        """`wake` is set when a poll ends."""
        self._sources = sources
        self._wake = wake
        self._threads = ThreadPoolExecutor(_THREADS, "lowtide-poll")
        self._running: dict[str, tuple[Followed, Poll, Future[tuple[Batch, Progress]]]] = {}
        self._down: dict[str, _Host] = {}

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def start(
        self,
        handles: Iterable[Followed],
        now: datetime,
        held: Callable[[Followed], Mapping[str, Fetched]],
    ) -> None:
        """Begin the poll that is most overdue at each host that is free."""
        for each in sorted((each for each in handles if each.due <= now), key=lambda h: h.due):
            source, stable_id = self._sources[each.handle.platform], each.handle.stable_id
            host = source.platform.host(stable_id)
            if host in self._running or (host in self._down and self._down[host].rests_until > now):
                continue
            if len(self._running) == _THREADS:
                return
            whole = now - (each.progress.rechecked_at or EARLIEST) >= source.recheck_every
            poll = Poll(
                stable_id=stable_id,
                began_at=now,
                since=each.since(now, whole_window=whole),
                progress=each.progress,
                held=held(each) if whole else None,
            )
            each.due, each.being_read = now + source.poll_every, True
            future = self._threads.submit(reading.read, source.platform, poll)
            future.add_done_callback(lambda _: self._wake.set())
            self._running[host] = each, poll, future

    def collect(self, now: datetime) -> Counter[tuple[str, str]]:
        """Put what the finished polls found with their handles. Counts faults by source."""
        counted: Counter[tuple[str, str]] = Counter()
        for host, (each, poll, future) in list(self._running.items()):
            if not future.done():
                continue
            del self._running[host]
            each.being_read, platform = False, each.handle.platform
            if error := future.exception():
                self._failed(host, each, poll, error, now)
                counted[platform, "poll_failed"] += not isinstance(error, Hidden)
                continue
            self._down.pop(host, None)
            batch, progress = future.result()
            for found in batch.found:
                each.add(found, poll.began_at)
            each.progress, each.attempt = progress, Attempt(poll.began_at)
            each.read_at, each.counts = poll.began_at, batch.counts or each.counts
            counted.update({(platform, reason): n for reason, n in batch.unreadable.items()})
        return +counted

    def _failed(
        self, host: str, each: Followed, poll: Poll, error: BaseException, now: datetime
    ) -> None:
        problem = faults.describe(error)
        if problem != each.attempt.problem:
            _log.warning("poll_failed", extra={"source": each.handle.platform, "cause": problem})
        behind_since = each.attempt.behind_since or now
        each.attempt = Attempt(poll.began_at, behind_since, problem, isinstance(error, Hidden))
        if isinstance(error, Hidden):
            # Only at a recheck, so that an hour of being protected does not cost the window.
            each.erasing |= error.erase and bool(poll.held)
        elif isinstance(error, Failure) and error.down:
            state = self._down.setdefault(host, _Host())
            first = _RETRY if error.status == 429 else _FIRST_REST
            state.rest = min(max(first, 2 * state.rest), _LONGEST_REST)
            state.rests_until = error.until or now + state.rest
            each.due = now  # behind the host's other handles, in case the fault is its own
        else:
            each.due = min(each.due, now + _RETRY)
