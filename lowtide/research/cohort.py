"""Archives and labels as windows, made by the code that makes the live monitor's.

The events are sorted by account into a private file, and memory holds a few accounts at a time.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from typing import IO

import msgspec
import numpy as np
from numpy.typing import NDArray

from detectors.fitting.systems.folds import Indexes
from detectors.fitting.systems.system import Sample, WindowPosts
from detectors.reader import Reader
from detectors.records.baseline import BASELINE_SIZE
from detectors.records.days import NETWORK_MEASURES, WINDOW_DAYS, Days, PostRows, Windows, Words
from detectors.records.errors import LowtideError
from detectors.records.events import Event, Post
from detectors.records.tallies import TALLIES
from detectors.tallying import Tallier
from detectors.words.lexicons import Lexicons
from detectors.words.tokens import prose
from lowtide.research import cache
from lowtide.research.history import History, Written, effective
from lowtide.research.phrases import SEASON
from lowtide.research.plan import Plan, Protocol
from lowtide.research.spool import Spool
from lowtide.settings import Settings
from store.accounts import Account
from stream.archives import Archive, sorting
from stream.pipeline.rounds import Item
from stream.tables import AccountRow
from stream.times import EARLIEST

MAX_EVENTS_AN_ACCOUNT = 500_000
_POSTS_A_PASS = 4096
_encode = msgspec.msgpack.Encoder().encode
_decode_event = msgspec.msgpack.Decoder(Event).decode
_decode_events = msgspec.msgpack.Decoder(list[Event]).decode


@dataclass(frozen=True)
class Person:
    row: AccountRow
    label: int
    end: int | None
    """The ordinal of the day on which they are scored. None with no onset and no post."""
    posts: int
    """In the archive, those after `end` included."""
    offset: int
    size: int


class Cohort:
    """The labelled accounts, in order of name. One with no posts has an empty window."""

    def __init__(
        self, people: Sequence[Person], file: IO[bytes], plan: Plan, settings: Settings
    ) -> None:
        self.people = people
        self.labels = np.array([person.label for person in people], np.int64)
        self.plan = plan
        self.settings = settings
        self.lexicons = Lexicons(settings.lexicons)
        self._file = file
        self._cache = cache.Cache(settings.folder(cache.FOLDER))
        self._cache.sweep()
        self._cached: set[str] = set()

    def __len__(self) -> int:
        return len(self.people)

    def cache_for(self, reader: Reader) -> None:
        """Keep what this reader reads. One that is tuned for a single fold is not worth it."""
        self._cached.add(reader.id)

    def sample(
        self, reader: Reader, ids: Indexes, on_progress: Callable[[int], None] | None = None
    ) -> Sample:
        self.cache_for(reader)
        return Sample(self.windows(ids, reader, on_progress), self.labels[ids], ids, reader, self)

    def windows(
        self, ids: Indexes, reader: Reader, on_progress: Callable[[int], None] | None = None
    ) -> Windows:
        """The window on which each account is scored."""
        scratch = self.settings.scratch
        tallies = Spool(scratch, np.int32, len(TALLIES))
        embedding = Spool(scratch, np.int32, reader.width)
        network = Spool(scratch, np.float32, len(NETWORK_MEASURES))
        baseline = Spool(scratch, np.float64, BASELINE_SIZE)
        rows, length = np.zeros((len(ids), WINDOW_DAYS), np.int64), np.zeros(len(ids), np.int64)
        for n, history in enumerate(self.histories(ids, reader)):
            window = history.windows([history.end]).take(slice(None))
            rows[n] = np.where(window.rows[0], window.rows[0] + tallies.count, 0)
            length[n] = window.length[0]
            tallies.add(window.days.tallies)
            embedding.add(window.days.embedding)
            network.add(window.days.network)
            baseline.add(window.baseline)
            if on_progress:
                on_progress(n + 1)
        days = Days(tallies.finish(), embedding.finish(), network.finish())
        words = [partial(self._words, int(id_), reader) for id_ in ids]
        return Windows(days, rows, length, baseline.finish(), words)

    def _words(self, id_: int, reader: Reader) -> Words:
        history = next(self.histories([id_], reader))
        return history.words(history.end, len(history.written.posts))

    def window_posts(self, id_: int, reader: Reader) -> WindowPosts:
        return next(self.histories([id_], reader)).window_posts()

    def histories(self, ids: Iterable[int], reader: Reader) -> Iterator[History]:
        """Small accounts are read together, so that the encoder gets full batches."""
        tallier = Tallier(reader, self.lexicons)
        waiting: list[tuple[Person, Written]] = []
        count = 0
        for id_ in ids:
            person = self.people[id_]
            events = _decode_events(os.pread(self._file.fileno(), person.size, person.offset))
            written = Written.as_of(effective(_account(person.row), events), person.end or 0)
            waiting.append((person, written))
            if (count := count + len(written.posts) + 1) >= _POSTS_A_PASS:
                yield from self._read(waiting, reader, tallier)
                waiting, count = [], 0
        yield from self._read(waiting, reader, tallier)

    def _read(
        self, accounts: list[tuple[Person, Written]], reader: Reader, tallier: Tallier
    ) -> Iterator[History]:
        kind = np.dtype(
            [
                ("key", "S16"),
                ("tallies", "<i2", len(TALLIES)),
                ("embedding", "i1", reader.width),
                ("urgent", "?"),
            ]
        )
        tables, changed = [], []
        unread: list[tuple[NDArray[np.void], Written, int]] = []
        for person, written in accounts:
            table = np.zeros(len(written.posts), kind)
            table["key"] = list(map(_key, written.posts, written.seconds.tolist()))
            held = self._cache.load(tallier.id, person.row.account)
            known = np.zeros(len(table), np.bool_)
            if held is not None and held.dtype == kind and len(held):
                found = held[np.searchsorted(held["key"], table["key"]).clip(max=len(held) - 1)]
                known = found["key"] == table["key"]
                table[known] = found[known]
            unread += [(table, written, n) for n in np.flatnonzero(~known).tolist()]
            tables.append(table)
            if not known.all() and reader.id in self._cached:
                changed.append((person, table))

        for start in range(0, len(unread), _POSTS_A_PASS):
            part = unread[start : start + _POSTS_A_PASS]
            seconds = np.array([written.seconds[n] for _, written, n in part], np.int32)
            rows = tallier.read([written.posts[n] for _, written, n in part], seconds)
            for (table, _, n), *row in zip(part, *vars(rows).values(), strict=True):
                table[n] = (table["key"][n], *row)
        for person, table in changed:
            self._cache.save(tallier.id, person.row.account, table[np.argsort(table["key"])])

        for (person, written), table in zip(accounts, tables, strict=True):
            rows = PostRows(table["tallies"], table["embedding"], table["urgent"])
            yield self._cut(History(written, rows, person.end or 0, written.days))

    def _cut(self, history: History) -> History:
        if self.plan.without_season:
            kept = [not SEASON.search(prose(post.text)) for post in history.written.posts]
            history = history.keeping(np.array(kept, np.bool_))
        return history.packed() if self.plan.protocol is Protocol.DEPCOV else history


@contextmanager
def open_cohort(
    archive: Archive, table: Sequence[AccountRow], plan: Plan, settings: Settings
) -> Iterator[Cohort]:
    labels = {row.account: plan.label(row) for row in table}
    rows = sorted((r for r in table if labels[r.account] is not None), key=lambda r: r.account)
    if not rows:
        raise LowtideError(
            "No account has a label. Give the table a `label` column of 1 and 0, or name a column "
            "of questionnaire totals with --total and --cutoff."
        )
    places = {row.account: n.to_bytes(4) for n, row in enumerate(rows)}
    if archive.accounts.isdisjoint(places):
        raise LowtideError(
            "No labelled account has posts in the archive. Check that both name accounts alike."
        )
    records = (
        b"".join((places[event.account], n.to_bytes(5), _encode(event)))
        for n, event in enumerate(archive)
        if event.account in places
    )
    with sorting.scratch_file(settings.scratch) as file:
        people = []
        with closing(sorting.sort(records, settings.scratch)) as run:
            groups = groupby(run, lambda record: record[:4])
            for row in rows:
                own = next(groups)[1] if row.account in archive.accounts else iter(())
                events = [_decode_event(r[9:]) for r in islice(own, MAX_EVENTS_AN_ACCOUNT + 1)]
                if len(events) > MAX_EVENTS_AN_ACCOUNT:
                    raise LowtideError(
                        f"The account on line {row.line} of the table has more than "
                        f"{MAX_EVENTS_AN_ACCOUNT:,} events. Leave it out, or shorten its archive."
                    )
                days = _post_days(effective(_account(row), events))
                last = row.onset.toordinal() - 1 if row.onset else max(days, default=None)
                end = None if last is None else last - plan.gap
                place = file.tell(), file.write(_encode(events))
                people.append(Person(row, labels[row.account] or 0, end, len(days), *place))
        file.flush()
        yield Cohort(people, file, plan, settings)


def _account(row: AccountRow) -> Account:
    consent = row.consent_from or EARLIEST, row.consent_until
    return Account(0, row.account, row.timezone, *consent, None, None, b"")


def _post_days(items: Sequence[Item]) -> list[int]:
    return [i.date.toordinal() for i in items if i.date and isinstance(i.event, Post)]


def _key(post: Post, seconds: int) -> bytes:
    return hashlib.blake2b(_encode((post, seconds)), digest_size=16).digest()
