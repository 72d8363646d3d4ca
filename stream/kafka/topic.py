"""The topic as kafka-python sees it: its making, its offsets, and reading a stretch of it."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from kafka import KafkaAdminClient, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.partitioner import murmur2

from stream.kafka.options import TIMEOUT_SECONDS, KafkaOptions
from stream.patience import T

_HOUR_MS = 3_600_000


class Message(NamedTuple):
    partition: int
    offset: int
    key: bytes | None
    value: bytes
    timestamp: float
    """When the broker received it, in Unix seconds."""

    def __repr__(self) -> str:
        return f"<Message {self.partition}/{self.offset}>"


@dataclass(frozen=True, slots=True)
class Offsets:
    """Where one partition stands."""

    start: int
    committed: int | None
    end: int

    @property
    def waiting(self) -> range:
        return range(max(self.start, self.committed or 0), self.end)

    @property
    def expired(self) -> range:
        """What the broker deleted before the group had read it."""
        return range(self.committed or 0, self.start)


@lru_cache(2**17)
def partition_of(account: str, partitions: int) -> int:
    """Where lowtide's publisher, like Java's client, puts an account's events."""
    return int(murmur2(account.encode()) & 0x7FFFFFFF) % partitions


class Topic:
    """Every method raises `BrokerUnavailable` in an outage, and connects afresh the next time."""

    def __init__(self, options: KafkaOptions) -> None:
        self.options = options
        self._client: KafkaAdminClient | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if client := self._client:
            self._client = None
            client.close()

    def ensure(self) -> None:
        """Make the topic unless it exists. One that exists is left as its operator set it up."""
        options = self.options
        if self._partitions():
            return
        settings = {
            "num_partitions": options.partitions,
            "replication_factor": options.replication or -1,
            "configs": {
                "cleanup.policy": "delete",
                "retention.ms": str(options.retention_hours * _HOUR_MS),
                "segment.ms": str(_HOUR_MS),  # only a whole segment is ever deleted
                # By arrival, whatever time a producer gives its messages.
                "message.timestamp.type": "LogAppendTime",
                # So that the limit on a message's size is on what a worker has to hold.
                "compression.type": "uncompressed",
            },
        }
        with self._admin() as admin:
            with suppress(errors.TopicAlreadyExistsError):
                admin.create_topics({options.topic: settings})
            admin.wait_for_topics([options.topic], TIMEOUT_SECONDS * 1000)

    def offsets(self) -> dict[int, Offsets]:
        """Each partition's offsets; none if the topic is not made yet."""
        partitions, group = self._partitions(), self.options.group
        if not partitions:
            return {}
        with self._admin() as admin:
            # In this order, no race shows more as consumed than was, or as expired than is.
            starts = admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.EARLIEST))
            committed = _settled(lambda: admin.list_group_offsets({group: partitions})[group])
            ends = admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.LATEST))
        found = {}
        for each in partitions:
            at, end = committed[each].offset if each in committed else -1, ends[each].offset
            # An offset past the end is from before the partition lost its messages.
            found[each.partition] = Offsets(
                starts[each].offset, at if 0 <= at <= end else None, end
            )
        return found

    def configuration(self) -> dict[str, str]:
        name = self.options.topic
        with self._admin() as admin:
            found = admin.describe_configs([ConfigResource("topic", name)], config_filter="all")
        return {key: entry["value"] for key, entry in found["topic"][name].items()}

    def read(self, spans: Mapping[int, range], most: int = 1000) -> Iterator[list[Message]]:
        """The messages at these offsets, in each partition's order, without joining the group."""
        left = {self._named(partition): span for partition, span in spans.items() if span}
        if not left:
            return
        with self._consumer() as consumer:
            consumer.assign(list(left))
            for partition, span in left.items():
                consumer.seek(partition, span.start)
            heard = time.monotonic()
            while left:
                polled = consumer.poll(200, max_records=most)
                messages = [
                    Message(r.partition, r.offset, r.key, r.value or b"", r.timestamp / 1000)
                    for partition, records in polled.items()
                    for r in records
                    if r.offset in left[partition]
                ]
                for partition, span in list(left.items()):
                    if (consumer.position(partition, TIMEOUT_SECONDS * 1000) or 0) >= span.stop:
                        consumer.pause(partition)
                        del left[partition]
                if messages:
                    yield messages
                    heard = time.monotonic()
                elif left and time.monotonic() - heard > TIMEOUT_SECONDS:
                    raise errors.KafkaTimeoutError

    def commit(self, offsets: Mapping[int, int]) -> bool:
        """Move the group to these offsets. False if it has workers: then only they can."""
        wanted = {self._named(p): OffsetAndMetadata(at, "", -1) for p, at in offsets.items()}
        with self._admin() as admin:
            results = _settled(lambda: admin.alter_group_offsets(self.options.group, wanted))
        return all(result is errors.NoError for result in results.values())

    def _partitions(self) -> list[TopicPartition]:
        with self._admin() as admin:
            (topic,) = admin.describe_topics([self.options.topic])
            error = errors.for_code(topic["error_code"])
            if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                raise error
        return [self._named(each["partition_index"]) for each in topic["partitions"]]

    def _named(self, partition: int) -> TopicPartition:
        return TopicPartition(self.options.topic, partition)

    @contextmanager
    def _admin(self) -> Iterator[KafkaAdminClient]:
        try:
            with self.options.explained():
                self._client = self._client or KafkaAdminClient(**self.options.client())
                yield self._client
        except Exception:
            self.close()
            raise

    @contextmanager
    def _consumer(self) -> Iterator[KafkaConsumer]:
        with (
            self.options.explained(),
            closing(
                KafkaConsumer(
                    **self.options.client(),
                    auto_offset_reset="earliest",
                    enable_auto_commit=False,
                    allow_auto_create_topics=False,
                    fetch_max_wait_ms=100,
                    fetch_max_bytes=2**24,
                )
            ) as consumer,
        ):
            yield consumer


def _settled(ask: Callable[[], T]) -> T:
    """A broker that has just started needs a moment before it can answer for a group."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(
            errors.CoordinatorNotAvailableError,
            errors.CoordinatorLoadInProgressError,
            errors.NotCoordinatorError,
        ):
            return ask()
        time.sleep(0.1)
    return ask()
