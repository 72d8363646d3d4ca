"""One stream through real workers, while one thing after another goes wrong."""

import os
import signal
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from msgspec.structs import replace
from sqlalchemy import text

from detectors.records.events import Delete, Post, Reply
from store import accounts, embedded, feeds
from store.database import Database
from stream.archives import open_archives
from stream.kafka.publishing import KafkaSink
from stream.kafka.topic import Topic, partition_of
from stream.patience import Patience
from stream.pipeline import Pipeline
from stream.replay import replay
from stream.tables import AccountRow
from tests.support import kafka
from tests.support.command import Command
from tests.support.people import STATEMENT, at, enrol, query, timeline
from tests.support.receiver import Receiver
from tests.support.service import (
    Parts,
    assert_same_windows,
    count,
    days_ago,
    eventually,
    new_intake,
    now,
    write_events,
)

pytestmark = pytest.mark.kafka

DAYS = 64
MARKER = "zq-marker-7731"
ZONES = {
    f"p{number}": ("UTC", "Pacific/Auckland", "America/Los_Angeles")[number % 3]
    for number in range(8)
}


def cohort(start):
    """Some decline, one recovers, one goes quiet while unwell, and one states self-harm."""
    unwell = {"p0": range(40, DAYS), "p1": range(4, 16), "p2": range(25, 50), "p3": range(45, DAYS)}
    events = []
    for ref in ZONES:
        posting = range(46) if ref == "p2" else range(DAYS)
        posts = timeline(ref, posting, unwell=unwell.get(ref, ()), start=start)
        edited, deleted = posts[-40], posts[-30]
        events += [
            *posts,
            replace(edited, text=f"Edited {MARKER}", edited_at=edited.at + timedelta(hours=30)),
            Delete(ref, deleted.id, deleted.at + timedelta(hours=31)),
            Reply(ref, "reply", posts[-20].at, "someone", ref),
        ]
    events.append(Post("p4", "statement", at(DAYS - 1, 23, start), STATEMENT, lang="en"))
    return sorted(events, key=lambda event: (event.at, event.id))


class Feeder:
    """Publishes as a live source does, with one partition ten days behind the others."""

    def __init__(self, database, model, options, events, start):
        self.database, self.start, self.left = database, start, events
        self.sink = KafkaSink(new_intake(database, model, patience=Patience(150)), options)
        partition = {ref: partition_of(ref, 4) for ref in ZONES}
        self.behind = {ref: 10 * (partition[ref] == partition["p0"]) for ref in ZONES}
        assert set(self.behind.values()) == {0, 10}
        self.day = -1
        self._mark()

    def publish(self, days):
        self.day += days
        due = [event for event in self.left if event.at < self._reached(event.account)]
        self.left = [event for event in self.left if event.at >= self._reached(event.account)]
        assert due and not self.sink.send(due)

    def feed(self, days):
        self.publish(days)
        self._mark()

    def _reached(self, ref):
        return at(self.day - self.behind[ref], 0, self.start)

    def _mark(self):
        with self.database.transaction() as connection:
            for ref, account in accounts.find(connection, ZONES).items():
                feeds.mark(connection, "source", self._reached(ref), account_ids=[account.id])


@contextmanager
def mid_batch(feeder, workers):
    """Hold so many workers inside the transactions of their batches."""
    busy = "SELECT DISTINCT worker FROM attempts WHERE began_at > :since"
    since = now()
    with feeder.database.transaction() as connection:
        connection.execute(text("LOCK TABLE days IN SHARE MODE"))
        feeder.publish(5)
        eventually(lambda: len(query(feeder.database, busy, since=since)) >= workers)
        yield connection


def test_workers_match_replay_through_every_fault(broker, model, database, tmp_path):
    start = days_ago(DAYS)
    events, options = cohort(start), broker.options()
    with (
        embedded.Server(tmp_path / "database", durable=True) as server,
        Topic(options) as topic,
        closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin,
        Receiver(status=503) as receiver,
    ):
        live = Database(server.conninfo)
        live.migrate()
        for ref, zone in ZONES.items():
            enrol(live, ref, timezone=zone, now=now())
        receiver.register(live)
        topic.ensure()
        admin.alter_configs(
            [ConfigResource("topic", options.topic, {"max.message.bytes": "30000000"})]
        )
        lowtide = Command(
            **kafka.environment(options),
            LOWTIDE_HOME=str(tmp_path / "home"),
            LOWTIDE_DATABASE_URL=server.conninfo,
            LOWTIDE_TICK_SECONDS="1",
            LOWTIDE_BATCH_SIZE="25",
            LOWTIDE_LOG_LEVEL="debug",
        )
        feeder = Feeder(live, model, options, events, start)

        def group_has(workers):
            group = admin.describe_groups([options.group])[options.group]
            return (group["group_state"], len(group["members"])) == ("Stable", workers)

        def caught_up():
            return not any(each.waiting for each in topic.offsets().values())

        with Parts(lowtide, tmp_path / "log") as parts, closing(feeder.sink):
            feeder.feed(15)
            killed, stopped = parts.start("worker"), parts.start("worker")
            others = [parts.start("scheduler"), parts.start("dispatcher")]
            eventually(lambda: caught_up() and group_has(2))

            with mid_batch(feeder, workers=2):
                killed.kill()
                killed.wait()
            last = parts.start("worker")
            while feeder.day < 26:
                feeder.feed(1)
            eventually(lambda: caught_up() and group_has(2))
            assert count(live, "attempts") > 0  # what the killed worker left

            with mid_batch(feeder, workers=2):
                stopped.terminate()
            assert stopped.wait() == 0

            garbage = [b"\xff\x00", b"", None, b"[" * 100_000, f'{{"text":"{MARKER}'.encode()]
            garbage.append(f'{{"account":"p1","id":"x","text":"{MARKER * 1_300_000}"}}'.encode())
            with closing(broker.producer(max_request_size=30_000_000)) as producer:
                for value in garbage:
                    producer.send(options.topic, value, b"p1").get()
            feeder.feed(4)
            eventually(lambda: caught_up() and group_has(1))
            assert count(live, "set_aside") == len(garbage)

            with mid_batch(feeder, workers=1) as connection:
                pid_file = tmp_path / "database" / "postgres" / "postmaster.pid"
                os.kill(int(pid_file.read_text().split()[0]), signal.SIGQUIT)
                eventually(lambda: any(e["pid"] == last.pid for e in parts.events("outage_began")))
                connection.invalidate()
                connection.rollback()
            server.start()
            feeder.feed(4)
            eventually(caught_up)

            if isinstance(broker, kafka.OwnBroker):
                with mid_batch(feeder, workers=1):
                    broker.stop(kill=True)
                broker.start()

            feeder.feed(DAYS)
            assert not feeder.left
            query(live, "DELETE FROM feeds")
            eventually(lambda: not query(live, "SELECT 1 FROM timelines WHERE live_since IS NULL"))
            receiver.wait_until(lambda: receiver.requests)
            receiver.status = 204
            eventually(lambda: not query(live, "SELECT 1 FROM outbox WHERE state = 'ready'"))
            eventually(lambda: not query(live, "SELECT 1 FROM deliveries WHERE state = 'pending'"))

            for process in (last, *others):
                process.terminate()
            assert [process.wait() for process in (last, *others)] == [0, 0, 0]
            assert caught_up()
            assert parts.events("job_done") and MARKER not in parts.log.read_text()

        path = write_events(tmp_path / "events.jsonl", events)
        pipeline = Pipeline(database, model)
        with open_archives([path], now=now(), scratch=tmp_path) as archive:
            replay(archive, pipeline, [AccountRow(0, r, z) for r, z in ZONES.items()])
        for each in (pipeline, Pipeline(live, model)):
            each.tick(now(), including_today=True)
        assert_same_windows(live, database)
        assert count(live, "set_aside") == len(garbage)
        alerts = [body for body in receiver.bodies if body["type"] == "alert.opened"]
        assert sorted(body["data"]["account"] for body in alerts) == ["p0", "p2", "p3", "p4"]
        live.engine.dispose()
