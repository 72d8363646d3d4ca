"""Feeds an archive to the live monitor, and keeps ticks off its accounts meanwhile."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Protocol

from detectors.records.events import Event
from store import accounts, feeds
from store.database import Database
from stream.archives import Archive
from stream.batching import batched
from stream.intake import Intake
from stream.patience import Patience
from stream.times import EARLIEST

HOLD = timedelta(hours=24)
"""How long ticks wait for an ingest that died to be run again."""
ABANDONED = timedelta(minutes=10)
"""An ingest that has not renewed its hold for this long has died."""
_RENEW_SECONDS = 30


class Sink(Protocol):
    """Where events go: to Kafka, or straight into the pipeline. For one thread at a time."""

    intake: Intake
    """The pipeline in this process, for what cannot wait its turn."""

    def send(self, events: Sequence[Event]) -> Counter[str]:
        """Return once the events are safe, with a count by reason of those that were dropped.

        Each account's events go in the order they happened. After `Unavailable`, send them again.
        """

    def send_each(self, batches: Iterable[Sequence[Event]]) -> Iterator[Counter[str]]:
        """`send` each batch in turn, as fast as can be."""


class DirectSink:
    def __init__(self, intake: Intake) -> None:
        self.intake = intake

    def send(self, events: Sequence[Event]) -> Counter[str]:
        return self.intake.take(events).skipped if events else Counter()

    def send_each(self, batches: Iterable[Sequence[Event]]) -> Iterator[Counter[str]]:
        return (outcome.skipped for outcome in self.intake.feed(batches))


def ingest(
    database: Database,
    sink: Sink,
    archive: Archive,
    *,
    name: str,
    batch_size: int,
    clock: Callable[[], datetime],
    patience: Patience,
    on_progress: Callable[[int], None] = lambda _: None,
) -> Counter[str]:
    """Send the whole archive, and count the events that were dropped by reason.

    A tick in the middle of a history would close its remaining days empty. So its accounts are
    held under `name` until the end, and a rerun under that name takes over a hold that was left.
    """
    feed = feeds.INGEST_PREFIX + name

    def hold() -> list[int]:
        with database.transaction() as connection:
            ids = [account.id for account in accounts.find(connection, archive.accounts).values()]
            feeds.mark(connection, feed, EARLIEST, account_ids=ids, expires_at=clock() + HOLD)
        return ids

    def release() -> None:
        with database.transaction() as connection:
            dead = abandoned(feeds.holding(connection, clock()), clock())
            for each in [feed, *(left.name for left in dead)]:
                feeds.remove(connection, each, held)

    held, renewed = patience(hold), time.monotonic()
    skipped: Counter[str] = Counter()
    for number, dropped in enumerate(sink.send_each(batched(archive, batch_size)), 1):
        skipped.update(dropped)
        on_progress(min(number * batch_size, archive.count))
        if time.monotonic() - renewed > _RENEW_SECONDS:
            held, renewed = patience(hold), time.monotonic()
    patience(release)
    return skipped


def abandoned(holding: Iterable[feeds.Feed], now: datetime) -> list[feeds.Feed]:
    """The holds of ingests that died."""
    return [
        feed
        for feed in holding
        if feed.name.startswith(feeds.INGEST_PREFIX)
        and feed.expires_at
        and feed.expires_at - HOLD < now - ABANDONED
    ]
