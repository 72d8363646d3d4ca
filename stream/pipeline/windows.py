"""Applies a round's posts, edits, deletions and edges to the stored windows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, datetime

import numpy as np

from alerts import policy
from detectors import baseline
from detectors.model import Model
from detectors.records.days import WINDOW_DAYS, PostRows
from detectors.records.events import Delete, Post
from detectors.records.tallies import symptom_strength
from store import days, posts
from store.database import Connection
from store.posts import StoredEdge, StoredPost
from stream.pipeline.book import Book, DayKey, pack_readings, stack_readings, tallies_of
from stream.pipeline.closing import Subject
from stream.pipeline.rounds import Item, Round, place

_EVIDENCE = 0.5
"""Removing a post with a symptom this strong holds its episode open."""


class Readings:
    """The readings of a batch's posts, packed as they are stored."""

    def __init__(self, model: Model, items: Sequence[Item]) -> None:
        """Read the posts among `items`, and note in each item where its reading is."""
        found: list[Post] = []
        seconds: list[int] = []
        for item in items:
            if isinstance(item.event, Post):
                item.row = len(found)
                found.append(item.event)
                seconds.append(item.seconds)
        self.rows: PostRows = model.read(found, np.array(seconds, np.int32))
        self.packed = pack_readings(self.rows)
        self.urgent: list[bool] = self.rows.urgent.tolist()


class Update:
    """One round's change to the windows, written at once but for the day rows in `book`."""

    def __init__(
        self,
        connection: Connection,
        round_: Round,
        subjects: Mapping[int, Subject],
        readings: Readings,
        now: datetime,
    ) -> None:
        old_posts, old_edges = (
            posts.take(connection, round_.replaced) if round_.replaced else ([], [])
        )
        old_days = {old[:2]: old.day for old in old_posts} | {old[:2]: old.day for old in old_edges}
        was_urgent = {old[:2] for old in old_posts if old.urgent}

        self.post_days: dict[int, list[int]] = defaultdict(list)
        self.statements: list[Item] = []
        """Posts that state self-harm, and did not before."""
        new_posts: list[StoredPost] = []
        new_edges: list[StoredEdge] = []
        added: list[DayKey] = []
        rows: list[int] = []
        for item in round_.items:
            event, account_id = item.event, item.account.id
            if isinstance(event, Delete):
                day = old_days.get((account_id, event.id))
                new_posts.append(StoredPost(account_id, event.id, now, day))
                continue
            assert item.date
            if not isinstance(event, Post):
                assert item.nodes
                new_edges.append(
                    StoredEdge(account_id, event.id, event.created_at, item.date, *item.nodes)
                )
                continue
            urgent = readings.urgent[item.row]
            new_posts.append(_stored(item, event, urgent, readings.packed[item.row].tobytes()))
            ordinal = item.date.toordinal()
            added.append((account_id, ordinal))
            rows.append(item.row)
            self.post_days[account_id].append(ordinal)
            if urgent and (account_id, event.id) not in was_urgent:
                self.statements.append(item)
        posts.insert(connection, new_posts, new_edges)

        removed = [_day_key(old) for old in old_posts]
        self.posts = len(added) - sum(p[:2] in old_days for p in new_posts if p.text is not None)
        """How many of the posts are not edits of one already held."""
        rewired = {_day_key(edge) for edge in (*old_edges, *new_edges)}
        rewired |= {_day_key(p) for p in (*old_posts, *new_posts) if p.reply_to is not None}
        width = readings.rows.embedding.shape[1]
        self.book = Book(connection, round_.closes, {*added, *removed, *rewired}, width)
        if old_posts:
            old_readings = stack_readings([old.reading or b"" for old in old_posts], width)
            self.book.add(removed, old_readings, -1)
            strengths = symptom_strength(tallies_of(old_readings))
            for (account_id, day_number), strength in zip(removed, strengths, strict=True):
                if strength >= _EVIDENCE:
                    subject = subjects[account_id]
                    subject.episode = policy.hold(subject.episode, day_number + WINDOW_DAYS - 1)
        self.book.add(added, readings.packed[rows], 1)
        if rewired:
            self.book.set_graphs(list(rewired), posts.reply_graphs(connection, rewired))


def reread(connection: Connection, subjects: Mapping[int, Subject], model: Model) -> None:
    """Rebuild these accounts' windows from their posts, for another reader or time zone."""
    old_posts, old_edges = posts.take_all(connection, subjects)
    days.clear(connection, subjects)
    kept = [old for old in old_posts if old.text is not None]
    items = [place(subjects[old.account_id].account, _event(old)) for old in kept]
    readings = Readings(model, items)
    fresh = [
        old._replace(day=item.date, reading=readings.packed[item.row].tobytes())
        for old, item in zip(kept, items, strict=True)
    ]
    edges = [old._replace(day=_local_day(subjects[old.account_id], old)) for old in old_edges]
    posts.insert(connection, fresh + [old for old in old_posts if old.text is None], edges)

    added, rewired = [_day_key(post) for post in fresh], {_day_key(edge) for edge in edges}
    book = Book(connection, (), {*added, *rewired}, model.reader.width)
    book.add(added, readings.packed, 1)
    book.set_graphs(list(rewired), posts.reply_graphs(connection, rewired))
    book.save(connection, {})
    for subject in subjects.values():
        if subject.timeline.reading_id != model.reading_id:
            subject.baseline = baseline.forget_reader(subject.baseline)
        subject.timeline.reading_id = model.reading_id
        subject.timeline.timezone = subject.account.timezone


def _stored(item: Item, post: Post, urgent: bool, reading: bytes) -> StoredPost:
    return StoredPost(
        item.account.id,
        post.id,
        post.created_at,
        item.date,
        post.edited_at,
        item.nodes[1] if item.nodes else None,
        post.followers,
        post.following,
        post.repost,
        urgent,
        post.source,
        post.lang,
        post.text,
        reading,
    )


def _event(old: StoredPost) -> Post:
    return Post(
        account="",
        id=old.id,
        created_at=old.created_at,
        text=old.text or "",
        repost=old.repost,
        reply_to=None if old.reply_to is None else str(old.reply_to),
        lang=old.lang,
        followers=old.followers,
        following=old.following,
    )


def _local_day(subject: Subject, edge: StoredEdge) -> date:
    return edge.created_at.astimezone(subject.account.zone).date()


def _day_key(stored: StoredPost | StoredEdge) -> DayKey:
    assert stored.day
    return stored.account_id, stored.day.toordinal()
