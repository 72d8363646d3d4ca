"""The Faust shell: it fetches raw messages, and acknowledges each only once it is committed.

Faust's `take` acknowledges a batch whose body raised, its JSON codec stops at a bad message, and an
agent that raises loses messages. So the agent only queues raw bytes, and a thread does the rest.
"""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import faust

from store.database import Unavailable
from stream.kafka.consuming import Batch, Consumer
from stream.kafka.lag import LagWatch
from stream.kafka.options import KafkaOptions
from stream.kafka.topic import Message, Topic

_CHUNK = 100
_CHUNK_SECONDS = 0.04
_BATCH_BYTES = 2 * 2**20
_STOP_SECONDS = 8
_log = logging.getLogger(__name__)


class _Inbox:
    """Fetched events on their way from Faust's loop to the pipeline's thread."""

    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._events: deque[faust.EventT[bytes]] = deque()
        self._bytes = 0
        self._changed = threading.Condition()

    def __bool__(self) -> bool:
        return bool(self._events)

    def is_full(self) -> bool:
        return len(self._events) >= 2 * self._batch_size or self._bytes >= 2 * _BATCH_BYTES

    def put(self, events: list[faust.EventT[bytes]]) -> None:
        with self._changed:
            self._events += events
            self._bytes += sum(len(event.message.value or b"") for event in events)
            self._changed.notify()

    def take(self, seconds: float) -> list[faust.EventT[bytes]]:
        """All that waits, up to one batch: batches grow with the backlog by themselves."""
        with self._changed:
            self._changed.wait_for(self.__bool__, seconds)
            taken: list[faust.EventT[bytes]] = []
            size = 0
            while self._events and len(taken) < self._batch_size and size < _BATCH_BYTES:
                taken.append(self._events.popleft())
                size += len(taken[-1].message.value or b"")
            self._bytes -= size
            return taken


class Worker:
    def __init__(
        self,
        options: KafkaOptions,
        consumer: Consumer,
        *,
        folder: Path,
        stall_seconds: float,
        stop: threading.Event,
        beat: Callable[[str], None],
    ) -> None:
        """`beat` is given the name of the activity that has made progress."""
        self._options = options
        self._consumer = consumer
        self._folder = folder
        self._stall_seconds = stall_seconds
        self._stop = stop
        self._beat = beat
        self._inbox = _Inbox(consumer.batch_size)
        self._busy_since: float | None = None
        self._loop = asyncio.new_event_loop()

    def run(self) -> str | None:
        """Consume until `stop` is set, and set it on any failure.

        Returns why Faust needs a new process, if that is what ended it.
        """
        asyncio.set_event_loop(self._loop)
        return self._loop.run_until_complete(self._run())

    async def _run(self) -> str | None:
        app = self._app()
        processing = asyncio.ensure_future(asyncio.to_thread(self._process))
        watching = asyncio.ensure_future(asyncio.to_thread(self._watch, app))
        starting = asyncio.ensure_future(app.start())
        crashed = False
        while not (self._stop.is_set() or processing.done() or watching.done() or crashed):
            self._beat("faust")
            await asyncio.sleep(0.2)
            crashed = app.crashed or app.should_stop or (starting.done() and _failed(starting))
        asked = self._stop.is_set()
        self._stop.set()
        await asyncio.wait([processing])
        # What is still in the inbox will be delivered again, so Faust must not wait for it.
        app.conf.stream_wait_empty = False
        await asyncio.wait([asyncio.ensure_future(app.stop()), watching], timeout=_STOP_SECONDS)
        with suppress(Unavailable):  # stopped during an outage
            processing.result()
        if asked:
            return None
        return "faust_crashed" if crashed else watching.result()

    def _app(self) -> faust.App:
        options = self._options
        credentials: Any = None
        if sasl := options.sasl:
            credentials = faust.SASLCredentials(
                username=sasl.username,
                password=sasl.password,
                mechanism=sasl.mechanism,
                ssl_context=options.tls,
            )
        elif options.tls:
            credentials = faust.SSLCredentials(options.tls)
        app = faust.App(
            options.group,
            loop=self._loop,
            broker=[f"kafka://{broker}" for broker in options.brokers],
            broker_credentials=credentials,
            broker_client_id="lowtide",
            broker_commit_interval=0.5,
            broker_commit_every=None,
            broker_heartbeat_interval=1.0,
            broker_session_timeout=10.0,  # how long a dead worker's partitions wait
            broker_max_poll_records=10 * _CHUNK,
            consumer_auto_offset_reset="earliest",
            consumer_max_fetch_size=2**20,
            stream_buffer_maxsize=2 * _CHUNK,
            stream_recovery_delay=0,
            key_serializer="raw",
            value_serializer="raw",
            table_standby_replicas=0,  # no tables, so Kafka's own round-robin assignment
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            datadir=self._folder,
        )

        @app.agent(app.topic(options.topic))
        async def fetch(stream: Any) -> None:
            async for events in stream.noack_take(_CHUNK, within=_CHUNK_SECONDS):
                while self._inbox.is_full() and not self._stop.is_set():
                    await asyncio.sleep(0.02)
                self._inbox.put(events)

        return app

    def _process(self) -> None:
        while not self._stop.is_set():
            self._beat("pipeline")
            if not (first := self._inbox.take(0.2)):
                continue
            self._busy_since = time.monotonic()
            if self._inbox:
                self._consumer.take_all(map(self._batch, chain([first], self._backlog())))
            else:
                self._consumer.take(self._batch(first))
            self._busy_since = None

    def _backlog(self) -> Iterator[list[faust.EventT[bytes]]]:
        while not self._stop.is_set() and (events := self._inbox.take(0)):
            self._busy_since = time.monotonic()
            yield events

    def _batch(self, events: list[faust.EventT[bytes]]) -> Batch:
        def acknowledge() -> None:
            for event in events:
                event.ack()

        messages = [
            Message(raw.partition, raw.offset, raw.key, raw.value or b"", raw.timestamp)
            for raw in (event.message for event in events)
        ]
        return Batch(messages, partial(self._loop.call_soon_threadsafe, acknowledge))

    def _watch(self, app: faust.App) -> str | None:
        """A Faust worker can fall out of its group, or stop fetching, and say nothing."""
        interval = self._stall_seconds / 10
        with Topic(self._options) as topic:
            watch = LagWatch(topic)
            while not self._stop.wait(interval):
                if (since := self._busy_since) and time.monotonic() - since > interval:
                    watch.start_over()  # the pipeline is what is slow, or the database is away
                try:
                    watch.look()
                except Unavailable as error:
                    _log.warning("broker_unavailable", exc_info=error)
                if stuck := watch.stuck(self._stall_seconds):
                    mine = {each.partition for each in app.consumer.assignment()}
                    if not mine or mine & stuck:
                        return "partitions_stuck"
        return None


def _failed(task: asyncio.Future[None]) -> bool:
    return task.cancelled() or task.exception() is not None
