"""Cuts a long run of events into batches of bounded size."""

from collections.abc import Iterable, Iterator
from itertools import islice

from detectors.records.events import Event

_BATCH_CHARACTERS = 20_000_000


def batched(events: Iterable[Event], size: int) -> Iterator[list[Event]]:
    """Batches of `size` events, or fewer where the posts are very long."""
    remaining = iter(events)
    while True:
        batch: list[Event] = []
        characters = 0
        while len(batch) < size and characters < _BATCH_CHARACTERS:
            part = list(islice(remaining, min(size - len(batch), 100)))
            if not part:
                break
            batch += part
            characters += sum([len(getattr(event, "text", "")) for event in part])
        if not batch:
            return
        yield batch
