"""One account's posts as they stood on the day it is scored, and the windows made of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from detectors import network
from detectors.fitting.systems.system import WindowPosts
from detectors.records.days import WINDOW_DAYS, Days, PostRows, Windows, Words
from detectors.records.events import Delete, Event, Post, Reply
from detectors.timelines import daily_windows
from store.accounts import Account
from stream.pipeline import rounds
from stream.pipeline.rounds import Item

Numbers = NDArray[np.int64]


def effective(account: Account, events: Sequence[Event]) -> list[Item]:
    """The events that the pipeline would act on, in order."""
    allowed = [
        rounds.place(account, event)
        for event in events
        if isinstance(event, Delete) or not account.refusal(event, event.at)
    ]
    return [item for round_ in rounds.plan(allowed, {}, {}, Counter()) for item in round_.items]


@dataclass(frozen=True)
class Written:
    """Posts in the order they were written. Days are ordinals of local days."""

    posts: Sequence[Post]
    days: Numbers
    seconds: NDArray[np.int32]
    graphs: dict[int, NDArray[np.float32]]
    first_day: int | None
    """Of any post, even one deleted since."""

    @classmethod
    def as_of(cls, items: Sequence[Item], end: int) -> "Written":
        """No post, edit or deletion from after the day `end` is applied."""
        seen = [item for item in items if item.clock is None or item.clock <= end]
        standing = {item.event.id: item for item in seen}.values()
        replies, watched = defaultdict(list), set()
        for item in standing:
            if item.nodes:
                replies[_day(item)].append(item.nodes)
            if isinstance(item.event, Reply):
                watched.add(_day(item))
        kept = sorted(
            ((item.event, item) for item in standing if isinstance(item.event, Post)),
            key=lambda pair: (_day(pair[1]), pair[0].created_at, pair[0].id),
        )
        return cls(
            [post for post, _ in kept],
            np.array([_day(item) for _, item in kept], np.int64),
            np.array([item.seconds for _, item in kept], np.int32),
            {day: network.measure(replies[day]) for day in watched},
            min((_day(item) for item in seen if isinstance(item.event, Post)), default=None),
        )


def _day(item: Item) -> int:
    assert item.date
    return item.date.toordinal()


@dataclass(frozen=True)
class History:
    written: Written
    rows: PostRows
    end: int
    """The day on which the account is scored."""
    dates: Numbers
    """The day on which each post was written, even once the history is packed."""

    def keeping(self, kept: NDArray[np.bool_]) -> "History":
        """As if the other posts had never been written."""
        if kept.all():
            return self
        old, days = self.written, self.written.days[kept]
        first_day = int(days[0]) if len(days) else None
        written = Written(
            list(compress(old.posts, kept)), days, old.seconds[kept], old.graphs, first_day
        )
        return History(written, _take(self.rows, kept), self.end, self.dates[kept])

    def packed(self) -> "History":
        """With the silent days taken out, so that a window holds the last 28 posting days."""
        old = self.written
        posting, rank = np.unique(old.days, return_inverse=True)
        first = self.end - len(posting) + 1
        graphs = {
            first + n: old.graphs[day]
            for n, day in enumerate(posting.tolist())
            if day in old.graphs
        }
        first_day = first if len(posting) else None
        return replace(
            self, written=replace(old, days=first + rank, graphs=graphs, first_day=first_day)
        )

    def windows(self, ends: Sequence[int] | Numbers) -> Windows:
        """The windows that close on each of `ends`."""
        words = [partial(self.words, int(end), len(self.written.posts)) for end in ends]
        return replace(daily_windows(*self._by_day, ends, self.written.graphs), words=words)

    @cached_property
    def _by_day(self) -> tuple[PostRows, Numbers]:
        """A row for each day. Following an account asks for its windows many times over."""
        days, starts = np.unique(self.written.days, return_index=True)
        sums = [np.add.reduceat(part, starts, dtype=np.int32) for part in vars(self.rows).values()]
        if (first := self.written.first_day) is not None and first not in days[:1]:
            # A deleted post leaves an empty row, because a window's length still counts from it.
            sums, days = [np.insert(part, 0, 0, axis=0) for part in sums], np.insert(days, 0, first)
        return PostRows(*sums), days

    def windows_after(self, posts: slice) -> Windows:
        """The open day's window just after each of these posts, which knows no later one."""
        days = self.written.days
        closed = self.windows(days[posts]).take(slice(None))
        start = int(np.searchsorted(days, days[posts][0]))
        own = np.arange(len(days))[posts] - start
        day_starts = np.searchsorted(days, days[posts]) - start

        def so_far(values: NDArray[np.int16] | NDArray[np.int8]) -> NDArray[np.int32]:
            sums = np.insert(values[start : posts.stop].cumsum(0, np.int64), 0, 0, axis=0)
            return np.asarray(sums[own + 1] - sums[day_starts], np.int32)

        table = closed.days
        rows = closed.rows.copy()
        rows[:, -1] = len(table.tallies) + np.arange(len(own))
        opened = Days(
            np.concatenate([table.tallies, so_far(self.rows.tallies)]),
            np.concatenate([table.embedding, so_far(self.rows.embedding)]),
            np.concatenate([table.network, table.network[np.zeros(len(own), np.intp)]]),
        )
        words = [partial(self.words, int(days[n]), int(n) + 1) for n in own + start]
        return replace(closed, days=opened, rows=rows, words=words)

    def words(self, end: int, read: int) -> Words:
        """Of the window that ends on `end`, among the first `read` posts."""
        first, days = end - WINDOW_DAYS + 1, self.written.days
        start, stop = np.searchsorted(days[:read], [first, end + 1]).tolist()
        texts = [post.text for post in self.written.posts[start:stop]]
        return Words.among(texts, days[start:stop] - first, self.rows.embedding[start:stop])

    def window_posts(self) -> WindowPosts:
        places = self.written.days - (self.end - WINDOW_DAYS + 1)
        inside = places >= 0
        posts = list(compress(self.written.posts, inside))
        return WindowPosts(posts, places[inside], _take(self.rows, inside))


def _take(rows: PostRows, which: NDArray[np.bool_]) -> PostRows:
    return PostRows(rows.tallies[which], rows.embedding[which], rows.urgent[which])
