"""Takes raw messages into the pipeline, whichever client fetched them.

    note the attempt -> decode, or set aside -> commit -> clear the attempt -> acknowledge

A worker that dies leaves its attempt behind. Messages that were in two such attempts are taken one
at a time, and one that then kills two more workers is set aside.
"""

import logging
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import NamedTuple

from detectors.records.events import Event
from store import attempts, health
from store.database import Unavailable
from stream import decoding, faults, rejects
from stream.intake import Intake
from stream.kafka.topic import Message, Offsets, Topic, partition_of
from stream.rejects import Reject
from stream.unreadable import Unreadable

MISPLACED = "misplaced"
"""The family of totals that names each partition which has held another partition's account."""

_ALONE_AFTER = 2
_SET_ASIDE_AFTER = 4
_log = logging.getLogger(__name__)


class Batch(NamedTuple):
    messages: Sequence[Message]
    acknowledge: Callable[[], object]


class Consumer:
    """For one thread."""

    def __init__(self, intake: Intake, topic: Topic, batch_size: int) -> None:
        self.intake = intake
        self.batch_size = batch_size
        self._topic = topic
        self._name = topic.options.topic
        self._id = secrets.token_hex(8)
        self._open: deque[list[int]] = deque()
        self._next: dict[int, int] = {}
        self._partitions = 0
        self._mixed: set[int] = set()

    def take(self, batch: Batch) -> None:
        """Commit one batch and acknowledge it."""
        self._fill_gaps(batch.messages)
        self._take(batch.messages)
        batch.acknowledge()

    def take_all(self, batches: Iterable[Batch]) -> None:
        """The same for a backlog, reading each batch while the one before is being committed."""
        source = iter(batches)
        begun: deque[Batch] = deque()
        odd: list[Batch] = []

        def plain() -> Iterator[list[Event]]:
            for batch in source:
                if self._gaps(batch.messages) or max(self._deaths(batch.messages)) >= _ALONE_AFTER:
                    odd.append(batch)
                    return
                self._begin(batch.messages)
                begun.append(batch)
                yield self._decode(batch.messages)

        with self._attempting():
            while True:
                for _ in self.intake.feed(plain()):
                    self._finish()
                    begun.popleft().acknowledge()
                if not odd:
                    return
                self.take(odd.pop())

    def drain(self) -> int:
        """Take all that the topic holds now, without joining the group, and say how much it was.

        Workers may be taking the same messages: each goes through them in order, which is safe.
        """
        offsets = self.note_expired()
        spans = {partition: each.waiting for partition, each in offsets.items() if each.waiting}

        def batch(messages: list[Message]) -> Batch:
            ends = {message.partition: message.offset + 1 for message in messages}
            return Batch(messages, lambda: self._topic.commit(ends))

        if spans:
            self.take_all(map(batch, self._topic.read(spans, self.batch_size)))
            self._topic.commit({partition: span.stop for partition, span in spans.items()})
        return sum(map(len, spans.values()))

    def note_expired(self) -> dict[int, Offsets]:
        """Record what the broker deleted unread, and return the offsets."""
        offsets = self.intake.patience(self._topic.offsets)
        moved = {}
        for partition, each in offsets.items():
            lost = range(max(each.expired.start, self._next.get(partition, 0)), each.start)
            if lost:
                detail = f"the broker deleted {len(lost):,} messages before any worker read them"
                first = Message(partition, lost.start, None, b"", 0)
                self._set_aside([self._reject(first, rejects.EXPIRED, detail)])
                moved[partition] = each.start
            done = max(each.waiting.start, self._next.get(partition, 0))
            self._next[partition] = min(done, each.end)
        if moved:
            self.intake.patience(lambda: self._topic.commit(moved))
        return offsets

    def _gaps(self, messages: Sequence[Message]) -> dict[int, range]:
        """For each partition, the offsets up to the last one that these messages would jump."""
        expected, gaps = dict(self._next), {}
        for partition, offset, *_ in messages:
            if offset > (wanted := expected.get(partition, 0)):
                gaps[partition] = range(self._next.get(partition, 0), offset)
            expected[partition] = max(wanted, offset + 1)
        return gaps

    def _fill_gaps(self, messages: Sequence[Message]) -> None:
        """Read for ourselves what the client skipped and the group has not committed.

        Faust drops fetched messages in a rebalance, and seeks back only to an offset that has been
        committed. Most gaps are harmless: another worker's share, or a transaction's marker.
        """
        if not self._gaps(messages):
            return
        self.note_expired()
        if not (gaps := self._gaps(messages)):
            return

        def fill() -> None:
            for skipped in self._topic.read(gaps, self.batch_size):
                _log.info("gap_filled", extra={"messages": len(skipped)})
                self._take(skipped)

        self.intake.patience(fill)

    def _take(self, messages: Sequence[Message]) -> None:
        with self._attempting():
            counted = zip(self._deaths(messages), messages, strict=True)
            for suspect, run in groupby(counted, lambda pair: pair[0] >= _ALONE_AFTER):
                pairs = list(run)
                for some in [[pair] for pair in pairs] if suspect else [pairs]:
                    self._take_run([message for _, message in some], deaths=some[0][0])

    def _take_run(self, messages: Sequence[Message], deaths: int) -> None:
        self._begin(messages)
        if deaths < _SET_ASIDE_AFTER:
            self.intake.take(self._decode(messages))
        else:
            (message,) = messages
            if deaths > _SET_ASIDE_AFTER:  # even telling whose it is kills a worker
                message = message._replace(key=None, value=b"")
            detail = f"{deaths} workers died while processing it"
            self._set_aside([self._reject(message, rejects.CRASHED, detail)])
        self._finish()

    def _decode(self, messages: Sequence[Message]) -> list[Event]:
        now = self.intake.clock()
        events, unread, placed = [], [], set()
        for message in messages:
            try:
                events.append(decoding.decode(message.value, now))
                placed.add((message.partition, events[-1].account))
            except Unreadable as error:
                unread.append(self._reject(message, error.reason, error.message))
            except Exception as error:
                unread.append(self._reject(message, rejects.FAILED, faults.describe(error)))
        self._set_aside(unread)
        self._note_misplaced(placed)
        return events

    def _note_misplaced(self, placed: set[tuple[int, str]]) -> None:
        """A producer may partition in its own way. Every account's tick must then wait for it."""

        def mixed() -> set[int]:
            found = {at for at, ref in placed if partition_of(ref, self._partitions) != at}
            return found - self._mixed

        if self._partitions and not mixed():
            return
        self._partitions = len(self.intake.patience(self._topic.offsets))  # it may have grown
        if self._partitions and (new := mixed()):
            amounts = {(MISPLACED, str(partition)): 1 for partition in new}
            self.intake.transact(lambda connection: health.add_totals(connection, amounts))
            _log.warning("misplaced", extra={"partitions": sorted(new)})
            self._mixed |= new

    def _reject(self, message: Message, reason: str, detail: str) -> Reject:
        origin = f"{self._name}/{message.partition}/{message.offset}"
        return Reject(message.value, reason, detail, origin, message.key, message.timestamp)

    def _set_aside(self, unread: Sequence[Reject]) -> None:
        intake = self.intake
        intake.patience(lambda: rejects.record(intake.database, unread, intake.clock()))

    def _deaths(self, messages: Sequence[Message]) -> list[int]:
        """How many other workers began each message and did not finish."""
        left = self.intake.transact(lambda c: attempts.unfinished(c, self._id, self._name))
        return [
            sum(message.offset in span for span in left.get(message.partition, ()))
            for message in messages
        ]

    def _begin(self, messages: Sequence[Message]) -> None:
        offsets: dict[int, list[int]] = {}
        for message in messages:
            offsets.setdefault(message.partition, []).append(message.offset)
        spans = {partition: range(min(at), max(at) + 1) for partition, at in offsets.items()}
        now = self.intake.clock()
        self._open.append(
            self.intake.transact(lambda c: attempts.begin(c, self._id, self._name, spans, now))
        )
        for partition, span in spans.items():
            self._next[partition] = max(span.stop, self._next.get(partition, 0))

    def _finish(self) -> None:
        self.intake.transact(lambda connection: attempts.finish(connection, self._open[0]))
        self._open.popleft()

    @contextmanager
    def _attempting(self) -> Iterator[None]:
        """A worker that stops in good order is no evidence against its messages."""
        try:
            yield
        except BaseException:
            with suppress(Unavailable), self.intake.database.transaction() as connection:
                attempts.finish(connection, [id_ for ids in self._open for id_ in ids])
            self._open.clear()
            raise
