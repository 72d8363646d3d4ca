"""Each account's posts, reduced to counts by day. No text is kept, in memory or on disk."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import msgspec

from detectors.records.events import Delete, Event, Post
from detectors.words.language import is_english
from detectors.words.tokens import prose, words_of
from lowtide.research.labelling import statements
from lowtide.research.labelling.statements import IndexEvent
from store.accounts import zone_of
from stream.archives import sorting
from stream.tables import AccountRow


@dataclass
class Track:
    """Of the account's own posts. Days are ordinals of local days."""

    account: str
    posts: Counter[int] = field(default_factory=Counter)
    reports: Counter[int] = field(default_factory=Counter)
    english: int = 0
    mentions: bool = False
    index: int | None = None
    """The day of the first index event that they tell of."""


class _Mark(msgspec.Struct, array_like=True):
    """One version of one post. A deletion has no day."""

    account: str
    id: str
    day: int | None = None
    english: bool = False
    reports: bool = False
    mentions: bool = False
    index: int | None = None


def tracks(
    events: Iterable[Event],
    table: Mapping[str, AccountRow],
    event: IndexEvent | None,
    scratch: Path,
) -> Iterator[Track]:
    """One account at a time. A deleted post is left out, and any version of an edit counts."""
    # A record begins with its account and id, so sorting brings each one's marks together.
    records = map(msgspec.msgpack.Encoder().encode, _marks(events, table, event))
    with closing(sorting.sort(records, scratch)) as run:
        marks = map(msgspec.msgpack.Decoder(_Mark).decode, run)
        for account, own in groupby(marks, lambda mark: mark.account):
            track = Track(account)
            for _, group in groupby(own, lambda mark: mark.id):
                _add(track, list(group))
            if track.posts:
                yield track


def _add(track: Track, versions: list[_Mark]) -> None:
    days = [version.day for version in versions if version.day]
    if len(days) < len(versions):
        return
    track.posts[min(days)] += 1
    if any(version.reports for version in versions):
        track.reports[min(days)] += 1
    track.english += any(version.english for version in versions)
    track.mentions |= any(version.mentions for version in versions)
    told = filter(None, (track.index, *(version.index for version in versions)))
    track.index = min(told, default=None)


def _marks(
    events: Iterable[Event], table: Mapping[str, AccountRow], event: IndexEvent | None
) -> Iterator[_Mark]:
    for post in events:
        if isinstance(post, Delete):
            yield _Mark(post.account, post.id)
        if not isinstance(post, Post) or post.repost:
            continue
        row = table.get(post.account)
        if row and not (
            (row.consent_from or post.created_at) <= post.created_at
            and post.at <= (row.consent_until or post.at)
        ):
            continue
        day = post.created_at.astimezone(zone_of(row.timezone if row else None))
        index = event.date_in(post.text, day.date()) if event else None
        yield _Mark(
            post.account,
            post.id,
            day.toordinal(),
            is_english(words_of(prose(post.text)), post.lang),
            statements.reports_depression(post.text),
            statements.mentions_depression(post.text),
            index.toordinal() if index else None,
        )
