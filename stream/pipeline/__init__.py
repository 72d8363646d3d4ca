"""The one path that every event takes, live or replayed.

    consent gate -> drop repeats -> read posts        `_prepare`; holds no lock
    lock accounts -> windows -> scores -> policy      `_commit`; one transaction
                  -> alerts and outbox

Nothing is acknowledged before `_commit` returns, and a batch that is fed again changes nothing.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime

from alerts import raising
from detectors.model import Model
from detectors.records.days import WINDOW_DAYS
from detectors.records.events import Event, Post
from detectors.records.tallies import urgent_certainty
from store import accounts, models, outbox, posts, timelines
from store.accounts import zone_of
from store.database import Connection, Database
from stream.pipeline import rounds, windows
from stream.pipeline.closing import Closing, OnClosed, Subject
from stream.pipeline.rounds import Item, Round

_TICK_ACCOUNTS = 500


@dataclass
class Outcome:
    """What a batch or a tick did."""

    done: Counter[str] = field(default_factory=Counter)
    """`events`, `posts`, `days_closed`, `urgent`, and each type of notice."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Events that were dropped, by reason."""

    def add(self, other: "Outcome") -> None:
        self.done.update(other.done)
        self.skipped.update(other.skipped)


@dataclass(frozen=True)
class _Prepared:
    events: Sequence[Event]
    now: datetime
    items: list[Item]
    readings: windows.Readings
    skipped: Counter[str]


class _ZoneChanged(Exception):
    """An account's zone changed after its posts were placed in time."""


class Pipeline:
    """Safe to call from several threads, and beside other pipelines on the same database."""

    def __init__(
        self,
        database: Database,
        model: Model,
        *,
        shadow: Model | None = None,
        on_closed: OnClosed | None = None,
    ) -> None:
        """A `shadow` model must share the reader. It scores each closed day and never alerts."""
        self.database = database
        self.model = model
        self.shadow = shadow
        self._on_closed = on_closed
        with database.transaction() as connection:
            for each in filter(None, (model, shadow)):
                models.register(connection, each.id, each.name, each.columns, each.thresholds)

    def process(self, events: Sequence[Event], now: datetime) -> Outcome:
        """Take a batch, each account's events in the order they happened, wholly or not at all."""
        return self._commit(self._prepare(events, now))

    def stream(
        self, batches: Iterable[Sequence[Event]], clock: Callable[[Sequence[Event]], datetime]
    ) -> Iterator[Outcome]:
        """`process` each batch in turn, reading the next while the last is being committed."""
        with ThreadPoolExecutor(1, "lowtide-commit") as committer:
            pending: Future[Outcome] | None = None
            for events in batches:
                prepared = self._prepare(events, clock(events))
                outcome = pending.result() if pending else None
                pending = committer.submit(self._commit, prepared)
                if outcome:
                    yield outcome
            if pending:
                yield pending.result()

    def tick(
        self,
        now: datetime,
        *,
        due: Sequence[timelines.Due] | None = None,
        including_today: bool = False,
        on_progress: Callable[[], None] | None = None,
    ) -> Outcome:
        """Close each account's days that ended before `now` and that every feed has read past.

        An account whose events have moved it on since `due` was listed is left to the next tick:
        its history may still be arriving. `including_today` also closes the day that `now` falls
        in, as the end of a replay does.
        """
        if due is None:
            with self.database.transaction() as connection:
                due = timelines.due(connection, now, window_days=WINDOW_DAYS)
        closes = []
        for each in due:
            through = each.last_ended_day + (including_today and each.horizon == now)
            if through > each.closed_through:
                closes.append((each, through))

        outcome = Outcome()
        for start in range(0, len(closes), _TICK_ACCOUNTS):
            part = closes[start : start + _TICK_ACCOUNTS]
            with self.database.transaction() as connection:
                subjects = self._lock(connection, [each.account_id for each, _ in part])
                round_ = Round()
                for each, through in part:
                    subject = subjects.get(each.account_id)
                    if subject and subject.timeline.closed_through == each.closed_through:
                        round_.closes[each.account_id] = through
                nothing = windows.Readings(self.model, [])
                self._apply(connection, [round_], subjects, nothing, now, outcome)
            if on_progress:
                on_progress()
        return outcome

    def _prepare(self, events: Sequence[Event], now: datetime) -> _Prepared:
        skipped: Counter[str] = Counter()
        items = []
        with self.database.transaction() as connection:
            timelines.use_indexes(connection)
            enrolled = accounts.find(connection, {event.account for event in events})
            for event in events:
                account = enrolled.get(event.account)
                if account is None:
                    skipped["no_consent"] += 1
                elif refusal := account.refusal(event, now):
                    skipped[refusal] += 1
                else:
                    items.append(rounds.place(account, event))
            known = timelines.load(connection, [account.id for account in enrolled.values()])
            doubtful = (item for item in items if rounds.may_repeat(item, known))
            held = posts.versions(connection, _keys(doubtful))
        items = rounds.drop_repeats(items, known, held, skipped)
        return _Prepared(events, now, items, windows.Readings(self.model, items), skipped)

    def _commit(self, batch: _Prepared) -> Outcome:
        outcome = Outcome(Counter(events=len(batch.events)), batch.skipped.copy())
        if not batch.items:
            return outcome
        try:
            with self.database.transaction() as connection:
                subjects = self._lock(connection, {item.account.id for item in batch.items})
                items = _still_allowed(batch, subjects, outcome.skipped)
                known = {id_: subject.timeline for id_, subject in subjects.items()}
                held = posts.versions(connection, _keys(items))
                planned = rounds.plan(items, known, held, outcome.skipped)
                self._apply(connection, planned, subjects, batch.readings, batch.now, outcome)
        except _ZoneChanged:
            return self.process(batch.events, batch.now)
        return outcome

    def _lock(self, connection: Connection, account_ids: Collection[int]) -> dict[int, Subject]:
        timelines.use_indexes(connection)
        locked = accounts.lock(connection, account_ids)
        known = timelines.load(connection, locked)
        reading_id = self.model.reading_id
        subjects, stale = {}, {}
        for id_, account in locked.items():
            timeline = known.get(id_) or timelines.Timeline(id_, reading_id, account.timezone)
            subjects[id_] = Subject(account, timeline)
            if (timeline.reading_id, timeline.timezone) != (reading_id, account.timezone):
                stale[id_] = subjects[id_]
        if stale:
            windows.reread(connection, stale, self.model)
        return subjects

    def _apply(
        self,
        connection: Connection,
        planned: list[Round],
        subjects: dict[int, Subject],
        readings: windows.Readings,
        now: datetime,
        outcome: Outcome,
    ) -> None:
        closing = Closing(connection, self.model, self.shadow, now, outcome.done, self._on_closed)
        for round_ in planned:
            update = windows.Update(connection, round_, subjects, readings, now)
            first_kept = {}
            for id_, closed_through in round_.closes.items():
                timeline = subjects[id_].timeline
                if timeline.closed_through is None:
                    timeline.closed_through = round_.starts.get(id_, closed_through)
                if closed_through > timeline.closed_through:
                    first_kept[id_] = rounds.first_kept(closed_through)
                subjects[id_].advance(closed_through, update.post_days.get(id_, ()))
            closing.run([subjects[id_] for id_ in round_.closes], update.book)
            update.book.save(connection, first_kept)
            if first_kept:
                posts.drop_before(connection, first_kept)
            outcome.done["posts"] += update.posts
            for item in update.statements:
                assert isinstance(item.event, Post)
                outcome.done["urgent"] += raising.record_statement(
                    connection,
                    item.account,
                    subjects[item.account.id].timeline,
                    post=item.event,
                    certainty=urgent_certainty(readings.rows.tallies[item.row]),
                    now=now,
                )

        caught_up = [id_ for id_, subject in subjects.items() if _catches_up(subject.timeline, now)]
        for id_ in caught_up:
            subjects[id_].timeline.live_since = now
        timelines.save(connection, [subject.settle() for subject in subjects.values()])
        if caught_up:
            outbox.release(connection, caught_up)


def _keys(items: Iterable[Item]) -> set[posts.Key]:
    return {(item.account.id, item.event.id) for item in items}


def _still_allowed(
    batch: _Prepared, subjects: dict[int, Subject], skipped: Counter[str]
) -> list[Item]:
    """Consent may have changed while the batch was being read."""
    seen = {item.account.id: item.account for item in batch.items}
    if all(id_ in subjects and subjects[id_].account == old for id_, old in seen.items()):
        return batch.items
    allowed = []
    for item in batch.items:
        subject = subjects.get(item.account.id)
        if subject is None:
            skipped["no_consent"] += 1
        elif subject.account.timezone != item.account.timezone:
            raise _ZoneChanged
        elif refusal := subject.account.refusal(item.event, batch.now):
            skipped[refusal] += 1
        else:
            allowed.append(item)
    return allowed


def _catches_up(timeline: timelines.Timeline, now: datetime) -> bool:
    return (
        timeline.live_since is None
        and timeline.closed_through is not None
        and timeline.closed_through >= now.astimezone(zone_of(timeline.timezone)).toordinal() - 1
    )
