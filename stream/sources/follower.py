"""Follows the handles that consent covers. One thread steps it; polls and streams run apart."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from detectors.records.days import WINDOW_DAYS
from store import accounts, consent, cursors, handles, health
from store.cursors import Attempt, Fetched, Progress
from store.database import Connection, Database, Unavailable
from store.handles import PLATFORMS, Handle
from stream import urgency
from stream.ingest import Sink
from stream.sources import handing, people
from stream.sources.listening import Changed, Connected, Fault, Heard, Listener
from stream.sources.people import Followed
from stream.sources.polling import Poller, Source
from stream.times import EARLIEST

_SYNC_EVERY = timedelta(seconds=3)
_MOST_PENDING = 50_000
"""With this many events in memory, only the polls that they wait for are made."""
_CHECK_AFTER = timedelta(seconds=10)
"""Most waits end sooner. With Kafka, this process loads the model only for one that does not."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class FollowOptions:
    batch_size: int
    longest_wait: timedelta
    """Of a person's events, for another of their handles."""
    report_within: timedelta


class Follower:
    def __init__(
        self,
        database: Database,
        sink: Sink,
        sources: Mapping[str, Source],
        barred: Callable[[Connection], Mapping[str, str]],
        options: FollowOptions,
        *,
        clock: Callable[[], datetime],
        beat: Callable[[], None] = lambda: None,
    ) -> None:
        """`barred` says which platforms may not be read, and why."""
        self.wake = threading.Event()
        """Set when a step has something to do."""
        self.done: Counter[str] = Counter()
        self._database = database
        self._sink = sink
        self._sources = sources
        self._barred = barred
        self._options = options
        self._clock = clock
        self._beat = beat
        self._poller = Poller(sources, self.wake)
        self._followed: dict[Handle, Followed] = {}
        self._by_id: dict[tuple[str, str], Followed] = {}
        self._people: dict[int, list[Followed]] = {}
        self._listeners: dict[str, Listener] = {}
        self._positions: dict[str, int] = {}
        self._faults: Counter[tuple[str, str]] = Counter()
        self._synced_at = self._pruned_at = EARLIEST

    @property
    def busy(self) -> bool:
        """Whether a poll is running, or a step has something to do at once."""
        return self._poller.busy or self.wake.is_set()

    def close(self) -> None:
        self._poller.close()
        for listener in self._listeners.values():
            listener.close()

    def step(self) -> None:
        """Do what can be done without waiting. After `Unavailable`, step again."""
        self.wake.clear()
        if abs(self._clock() - self._synced_at) >= _SYNC_EVERY:
            self._sync()
        self._advance(list(self._followed.values()))

    def once(self) -> None:
        """Poll each handle once, with no stream. A host that is down is left for the next time."""
        self._sources = {name: replace(s, new_listener=None) for name, s in self._sources.items()}
        self._sync()
        untried = dict.fromkeys(self._followed.values())
        self.wake.set()
        while self.busy:
            self.wake.wait(1)
            self.wake.clear()
            self._advance([*untried, *self._awaited()])
            untried = {each: None for each in untried if not each.being_read}
        self._check_waiting(self._clock())
        self._sync()

    def _awaited(self) -> list[Followed]:
        return [each for each in self._followed.values() if each.due == EARLIEST]

    def _advance(self, to_poll: list[Followed]) -> None:
        now, options = self._clock(), self._options
        self._faults += self._poller.collect(now)
        full = sum(len(each.pending) for each in self._followed.values()) >= _MOST_PENDING
        for name, listener in () if full else self._listeners.items():
            for heard in listener.take():
                self._hear(name, heard, now)
        ready = [
            person
            for person in self._people.values()
            if any(each.waits for each in person)
            and not people.must_wait(person, now, options.longest_wait)
        ]
        self._poller.start(self._awaited() if full else to_poll, now, self._held)
        sent = 0
        try:
            if some := _first_batch(ready, options.batch_size):
                sent = handing.send(
                    self._database, self._sink, some, batch_size=options.batch_size, beat=self._beat
                )
        finally:
            handing.record(self._database, list(self._followed.values()))
            self._check_waiting(self._clock() - _CHECK_AFTER)
        self.done["events"] += sent
        if some and not any(each.waits for each in some[0]):
            self.wake.set()  # others may be ready too

    def _check_waiting(self, since: datetime) -> None:
        """Spare an urgent post its wait, be it for another handle or for the broker."""
        for each in self._followed.values():
            if not each.waiting_since or each.waiting_since > since:
                continue
            posts = people.unchecked(each, self._people[each.account.id])
            try:
                for start in range(0, len(posts), size := self._options.batch_size):
                    urgency.check_ahead(self._sink.intake, posts[start : start + size])
                    self._beat()
            except Unavailable:
                raise
            except Exception as error:  # the posts are still checked in their turn
                _log.warning("check_failed", exc_info=error)
                self._faults[each.handle.platform, "check_failed"] += 1
            each.checked = len(each.pending)

    def _held(self, followed: Followed) -> Mapping[str, Fetched]:
        with self._database.transaction() as connection:
            return cursors.fetched(connection, followed.handle)

    def _hear(self, platform: str, heard: Heard, now: datetime) -> None:
        if isinstance(heard, Fault):
            self._faults[platform, heard.reason] += 1
            return
        if isinstance(heard, Connected):
            for each in self._followed.values():
                if each.handle.platform == platform:
                    each.due = min(each.due, now)
            return
        if heard.position:
            self._positions[platform] = heard.position
        author = heard.stable_id if isinstance(heard, Changed) else heard.found.event.account
        if followed := self._by_id.get((platform, author)):
            if isinstance(heard, Changed):
                followed.due = min(followed.due, now)
                followed.erasing |= heard.deleted
            else:
                followed.add(heard.found, now)
            if followed.waits:
                followed.stream_position = followed.stream_position or heard.position

    def _sync(self) -> None:
        """Take up changes to handles, consent and approval, and report on each source."""
        now = self._clock()
        with self._database.transaction() as connection:
            barred = self._barred(connection)
            active = {name: handles.active(connection, name, now) for name in PLATFORMS}
            wanted = {name: [] if name in barred else active[name] for name in PLATFORMS}
            self._follow(connection, [each for some in wanted.values() for each in some], now)
            for name in PLATFORMS:
                self._listen(connection, name, wanted[name], name in barred)
                self._report(connection, name, bool(active[name]), barred.get(name), now)
            if now - self._pruned_at >= timedelta(hours=1):
                consent.take_turn(connection)
                cursors.forget_fetched(connection, now - timedelta(WINDOW_DAYS + 1))
                self._pruned_at = now
        if self._faults:
            with self._database.transaction() as connection:
                amounts = {(cursors.FAULTS, ":".join(key)): n for key, n in self._faults.items()}
                health.add_totals(connection, amounts)
            self.done["faults"] += self._faults.total()
            self._faults.clear()
        self._synced_at = now

    def _follow(self, connection: Connection, wanted: list[Handle], now: datetime) -> None:
        terms = accounts.find(connection, {handle.account for handle in wanted})
        wanted = [handle for handle in wanted if handle.account in terms]
        stored = {}
        if self._followed.keys() != set(wanted) or self._synced_at == EARLIEST:
            consent.take_turn(connection)
            cursors.hold_days(connection)
            stored = cursors.load(connection)
        before, self._followed, self._by_id, self._people = self._followed, {}, {}, {}
        for handle in wanted:
            account = terms[handle.account]
            if not (followed := before.get(handle)):
                state = stored.get((handle.platform, handle.handle), (Progress(), Attempt()))
                # Whoever was tried longest ago goes first.
                due = min(state[1].tried_at or handle.linked_at, now)
                followed = Followed(handle, account, *state, stored=state, due=due)
            elif account.consent_from < followed.account.consent_from:
                followed.progress = replace(followed.progress, rechecked_at=None)
                followed.due = min(followed.due, now)
            followed.account = account
            self._followed[handle] = self._by_id[handle.platform, handle.stable_id] = followed
            self._people.setdefault(account.id, []).append(followed)

    def _listen(
        self, connection: Connection, name: str, wanted: list[Handle], barred: bool
    ) -> None:
        ids = [handle.stable_id for handle in wanted]
        if listener := self._listeners.get(name):
            listener.want(ids)
        elif not barred and (new_listener := self._sources[name].new_listener):
            position = cursors.stream_position(connection, name)
            listener = self._listeners[name] = new_listener()
            listener.start(ids, position, self.wake)
        if last := self._positions.get(name):
            waiting = (f.stream_position for h, f in self._followed.items() if h.platform == name)
            cursors.save_stream_position(connection, name, min(filter(None, waiting), default=last))

    def _report(
        self, connection: Connection, name: str, active: bool, barred: str | None, now: datetime
    ) -> None:
        listener, part = self._listeners.get(name), health.SOURCE_PREFIX + name
        problems = [(active and barred) or None, listener.problem if listener else None]
        own = (each for handle, each in self._followed.items() if handle.platform == name)
        if failing := Counter(filter(None, (each.attempt.problem for each in own))):
            problems.append(
                f"Handles that cannot be read: {failing.total():,}. "
                f"{failing.most_common(1)[0][0]} See `lowtide sources list`."
            )
        problem = " ".join(filter(None, problems)) or None
        if active or problem:
            health.report(connection, part, now, problem, within=self._options.report_within)
        else:
            health.leave(connection, part)


def _first_batch(ready: list[list[Followed]], size: int) -> list[list[Followed]]:
    """The people with the fewest events, so that no live post waits behind others' histories."""
    chosen: list[list[Followed]] = []
    sized = ((sum(len(each.pending) for each in person), person) for person in ready)
    for count, person in sorted(sized, key=lambda pair: pair[0]):
        size -= count
        if size < 0 and chosen:
            break
        chosen.append(person)
    return chosen
