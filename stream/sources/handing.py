"""Hands events to the sink, and only then moves the cursors and the feed marks."""

from collections.abc import Callable, Sequence

from detectors.records.events import Delete, Post
from store import accounts, consent, cursors
from store.cursors import Fetched
from store.database import Database
from stream.batching import batched
from stream.ingest import Sink
from stream.sources import people
from stream.sources.people import Followed
from stream.sources.platform import Found


def send(
    database: Database,
    sink: Sink,
    ready: Sequence[list[Followed]],
    *,
    batch_size: int,
    beat: Callable[[], None],
) -> int:
    """Send these people's pending events, and count them. After a failure they still wait."""
    fresh: dict[Followed, list[Found]] = {}
    with database.transaction() as connection:
        terms = accounts.find(connection, [person[0].account.ref for person in ready])
        # If consent has just changed, the sink could drop what the cursor would then pass over.
        ready = [p for p in ready if terms.get(p[0].account.ref) == p[0].account]
        for each in (each for person in ready for each in person):
            if each.waits:
                fresh[each] = list(each.fresh(cursors.fetched(connection, each.handle)))
    events = [event for person in ready for event in people.in_order(person, fresh)]
    for batch in batched(events, batch_size):
        sink.send(batch)
        beat()
    with database.transaction() as connection:
        consent.take_turn(connection)
        for each, found in fresh.items():
            deleted = [event.id for event, _ in found if isinstance(event, Delete)]
            cursors.note_fetched(connection, each.handle, _versions(found), deleted)
    for each in fresh:
        each.handed_on()
    return len(events)


def record(database: Database, handles: Sequence[Followed]) -> None:
    """Store how each poll went, and its progress once none of its events waits."""
    states = {
        each: (each.stored[0] if each.waits else each.progress, each.attempt) for each in handles
    }
    if changed := {each: state for each, state in states.items() if state != each.stored}:
        with database.transaction() as connection:
            consent.take_turn(connection)
            for each, state in changed.items():
                cursors.save(connection, each.handle, *state)
            cursors.hold_days(connection, {each.account.id for each in changed})
        for each, state in changed.items():
            each.stored = state


def _versions(found: list[Found]) -> list[Fetched]:
    """Oldest first, so that the latest version of a post is the one kept."""
    versions = [
        Fetched(
            event.id, key, event.created_at, event.edited_at if isinstance(event, Post) else None
        )
        for event, key in found
        if not isinstance(event, Delete)
    ]
    return sorted(versions, key=lambda each: each.edited_at or each.created_at)
