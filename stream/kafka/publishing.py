"""Publishes the events that consent covers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from kafka import KafkaProducer
from kafka.errors import KafkaError

from detectors.records.events import Event
from store import accounts
from stream import decoding
from stream.intake import Intake
from stream.kafka.options import TIMEOUT_SECONDS, KafkaOptions
from stream.kafka.topic import Topic

_DELIVERY_SECONDS = 3 * TIMEOUT_SECONDS


class KafkaSink:
    """Keyed by account, acknowledged by every in-sync replica, and idempotent."""

    def __init__(self, intake: Intake, options: KafkaOptions) -> None:
        """Publishing uses the database, clock and patience of `intake`, and never its model."""
        self.intake = intake
        self._options = options
        self._producer: KafkaProducer | None = None

    def send(self, events: Sequence[Event]) -> Counter[str]:
        return self.intake.patience(lambda: self._publish(events))

    def send_each(self, batches: Iterable[Sequence[Event]]) -> Iterator[Counter[str]]:
        return map(self.send, batches)

    def close(self) -> None:
        if producer := self._producer:
            self._producer = None
            with suppress(KafkaError):  # what it still holds was never reported as sent
                producer.close(timeout=0.1)

    def connect(self) -> KafkaProducer:
        """Reach the broker and make the topic, unless that is done."""
        if self._producer is None:
            with Topic(self._options) as topic:
                topic.ensure()
            with self._options.explained():
                self._producer = KafkaProducer(
                    **self._options.client(),
                    acks="all",
                    enable_idempotence=True,
                    allow_auto_create_topics=False,
                    linger_ms=20,  # `flush` cuts it short
                    batch_size=2**18,
                    max_block_ms=TIMEOUT_SECONDS * 1000,
                    delivery_timeout_ms=_DELIVERY_SECONDS * 1000,
                )
        return self._producer

    def _publish(self, events: Sequence[Event]) -> Counter[str]:
        producer, now = self.connect(), self.intake.clock()
        with self.intake.database.transaction() as connection:
            enrolled = accounts.find(connection, {event.account for event in events})
        skipped: Counter[str] = Counter()
        receipts = []
        try:
            with self._options.explained():
                for event in events:
                    account = enrolled.get(event.account)
                    if refusal := account.refusal(event, now) if account else "no_consent":
                        skipped[refusal] += 1
                        continue
                    value, key = decoding.encode(event), event.account.encode()
                    receipts.append(producer.send(self._options.topic, value, key))
                    if receipts[-1].failed():
                        raise receipts[-1].exception
                producer.flush(_DELIVERY_SECONDS + TIMEOUT_SECONDS)
                for receipt in receipts:
                    receipt.get(TIMEOUT_SECONDS)
        except BaseException:
            self.close()  # so that nothing left in it can overtake the next try
            raise
        return skipped
