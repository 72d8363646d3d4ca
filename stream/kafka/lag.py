"""Follows the group's progress through the topic from one look to the next."""

import time
from dataclasses import replace

from stream.kafka.topic import Offsets, Topic

_MOST_MARKERS = 100


class LagWatch:
    def __init__(self, topic: Topic) -> None:
        self.topic = topic
        self._standing: dict[int, tuple[int, float]] = {}
        self._markers: dict[int, range] = {}

    def look(self) -> dict[int, Offsets]:
        """The offsets now. The markers that end a producer's transaction count as consumed.

        They take up offsets but reach no consumer, so the group would seem to lag for ever.
        """
        try:
            found = self.topic.offsets()
        except Exception:
            self.start_over()
            raise
        standing = {}
        for partition, offsets in found.items():
            if not (waiting := offsets.waiting):
                continue
            at, since = self._standing.get(partition, (None, 0.0))
            if at != waiting.start:
                since = time.monotonic()
            elif self._only_markers(partition, waiting):
                found[partition], since = replace(offsets, committed=offsets.end), time.monotonic()
            standing[partition] = (waiting.start, since)
        self._standing = standing
        return found

    def stuck(self, seconds: float) -> set[int]:
        """The partitions with messages waiting that the group has not moved in for so long."""
        return {
            partition
            for partition, (_, since) in self._standing.items()
            if time.monotonic() - since >= seconds
        }

    def start_over(self) -> None:
        """Forget the waiting so far: there was a good reason for it."""
        self._standing = {}

    def _only_markers(self, partition: int, waiting: range) -> bool:
        if self._markers.get(partition) != waiting:
            if len(waiting) > _MOST_MARKERS or any(self.topic.read({partition: waiting}, 1)):
                return False
            self._markers[partition] = waiting
        return True
