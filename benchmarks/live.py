"""A throwaway monitor on a real broker, for the benchmarks that run the service's own commands."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from detectors.records.events import Event
from lowtide.feeds.feeding import new_intake
from lowtide.settings import Settings
from store import health
from store.database import Database, open_embedded
from stream.batching import batched
from stream.kafka.options import KafkaOptions
from stream.kafka.publishing import KafkaSink
from stream.patience import Patience
from tests.support import kafka
from tests.support.command import Command
from tests.support.receiver import Receiver
from tests.support.service import Parts


@dataclass(frozen=True)
class Live:
    database: Database
    options: KafkaOptions
    sink: KafkaSink
    parts: Parts
    receiver: Receiver

    def publish(self, events: Sequence[Event]) -> None:
        for batch in batched(events, 2000):
            assert not self.sink.send(batch)

    def taken(self) -> int:
        """How many events the workers have committed."""
        with self.database.transaction() as connection:
            return int(health.totals(connection).get("done", {}).get("events", 0))


@contextmanager
def live(broker: kafka.Broker) -> Iterator[Live]:
    options = broker.options(partitions=12)
    with (
        tempfile.TemporaryDirectory() as home,
        open_embedded(Path(home, "database")) as database,
        closing(KafkaSink(new_intake(Settings(), database, Patience(120)), options)) as sink,
        Receiver() as receiver,
        Parts(Command(LOWTIDE_HOME=home, **kafka.environment(options)), Path(home, "log")) as parts,
    ):
        receiver.register(database)
        yield Live(database, options, sink, parts, receiver)
