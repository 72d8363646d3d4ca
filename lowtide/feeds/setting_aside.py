"""What an operator does with the messages that were set aside."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime

from detectors.records.errors import LowtideError
from lowtide.feeds.feeding import open_sink
from lowtide.settings import Settings
from store import audit, set_aside
from store.database import Database
from store.set_aside import Entry
from stream import decoding, rejects
from stream.unreadable import Unreadable


def choose(database: Database, ids: Collection[int] | None, reason: str | None) -> list[Entry]:
    with database.transaction() as connection:
        chosen = set_aside.entries(connection, ids=ids or None, reason=reason)
    if missing := set(ids or ()) - {each.id for each in chosen}:
        raise LowtideError(f"No message {min(missing)} is set aside. See `lowtide set-aside list`.")
    return chosen


def retry(
    settings: Settings, database: Database, chosen: Sequence[Entry], actor: str, now: datetime
) -> Counter[str]:
    """Count those that were `fed`, and the others by why they are still set aside."""
    counts: Counter[str] = Counter()
    with open_sink(settings, database) as sink:
        for entry in chosen:
            with database.transaction() as connection:
                payload = set_aside.payload(connection, entry.id)
            if payload is None:
                counts["not_kept"] += 1
                continue
            try:
                skipped = sink.send([decoding.decode(payload, now)])
            except Unreadable as error:
                counts[error.reason] += 1
                continue
            if skipped["paused"]:
                counts["paused"] += 1
                continue
            counts[rejects.FAILED if skipped[rejects.FAILED] else "fed"] += 1
            with database.transaction() as connection:
                set_aside.remove(connection, [entry.id])  # a new failure has a new entry
    with database.transaction() as connection:
        audit.record(connection, actor=actor, action="set_aside.retried", now=now, detail=counts)
    return counts


def discard(database: Database, chosen: Sequence[Entry], actor: str, now: datetime) -> None:
    reasons = Counter(each.reason for each in chosen)
    with database.transaction() as connection:
        set_aside.remove(connection, [each.id for each in chosen])
        audit.record(connection, actor=actor, action="set_aside.discarded", now=now, detail=reasons)
