"""Publishing, consuming and ticking on a real broker, in this process."""

import asyncio
import dataclasses
import json
import threading
from contextlib import closing
from datetime import timedelta

import pytest
from faust.transport.consumer import Consumer as FaustConsumer
from kafka import KafkaAdminClient, TopicPartition

from detectors.records.events import Delete, Post
from store import attempts, feeds, set_aside
from stream import ticks
from stream.decoding import encode
from stream.kafka.consuming import Batch, Consumer
from stream.kafka.lag import LagWatch
from stream.kafka.options import BrokerUnavailable
from stream.kafka.publishing import KafkaSink
from stream.kafka.ticking import KafkaTicks
from stream.kafka.topic import Topic, partition_of
from stream.kafka.worker import Worker
from tests.support.kafka import free_ports
from tests.support.people import EVERYDAY, at, enrol, query, timeline
from tests.support.service import count, eventually, new_intake

pytestmark = pytest.mark.kafka

NOW = at(20)
MARKER = "zq-marker-7731"


@pytest.fixture
def sink(database, model, topic):
    enrol(database, "a", "c")  # of two partitions
    with closing(KafkaSink(new_intake(database, model, lambda: NOW), topic.options)) as sink:
        yield sink


@pytest.fixture
def consumer(database, model, topic):
    return Consumer(new_intake(database, model, lambda: NOW), topic, 10)


def everything(topic):
    spans = {partition: range(each.end) for partition, each in topic.offsets().items()}
    return [message for some in topic.read(spans) for message in some]


def lag(topic):
    return sum(len(each.waiting) for each in topic.offsets().values())


def closed_days(database):
    rows = query(database, "SELECT closed_through FROM timelines ORDER BY account_id")
    return [(day - at(0).date()).days for (day,) in rows]


def set_aside_entries(database):
    with database.transaction() as connection:
        return set_aside.entries(connection)


def test_only_what_consent_covers_is_published_by_account_and_in_order(database, topic, sink):
    enrol(database, "late", consent_from=at(1, 0))
    events = [*timeline("a", range(3)), *timeline("late", range(2)), *timeline("stranger", [0])]
    assert sink.send([*events, Delete("stranger", "0-9")]) == {"no_consent": 4, "before_consent": 3}

    messages = everything(topic)
    assert {message.key for message in messages} == {b"a", b"late"}
    own = [message for message in messages if message.key == b"a"]
    assert [message.value for message in own] == [encode(event) for event in events[:9]]
    assert {message.partition for message in own} == {partition_of("a", 4)}
    configuration = topic.configuration()
    assert configuration["retention.ms"] == str(72 * 3_600_000)
    assert configuration["cleanup.policy"] == "delete"


def test_a_tick_waits_for_its_own_partition_and_for_a_history_that_is_still_coming(
    database, topic, sink, consumer
):
    ticking = KafkaTicks(consumer.intake, LagWatch(topic))

    def steps(number):
        for _ in range(number):
            ticking.step(lambda: None)

    sink.send(timeline("a", range(3)) + timeline("c", range(3)))
    consumer.drain()
    sink.send(timeline("a", range(3, 6)))
    steps(1)
    first = ticking.waiting.made_at
    consumer.intake.clock = lambda: at(21)
    steps(3)
    assert closed_days(database) == [1, 20]
    assert (ticking.lag, ticking.waiting.made_at) == (9, first)

    consumer.drain()
    steps(1)
    assert closed_days(database) == [4, 20]  # a moved after the plan was made
    steps(1)
    assert closed_days(database) == [20, 20]


def test_every_tick_waits_for_a_partition_that_has_held_anothers_account(
    broker, database, topic, sink, consumer
):
    def produce(events):
        with closing(broker.producer()) as producer:
            for event in events:
                elsewhere = (partition_of("a", 4) + 1) % 4
                producer.send(topic.options.topic, encode(event), b"a", partition=elsewhere).get()

    ticking = KafkaTicks(consumer.intake, LagWatch(topic))
    produce(timeline("a", range(3)))
    consumer.drain()
    produce(timeline("a", [3]))
    assert [ticking.step(lambda: None) for _ in range(3)] == [None] * 3
    assert closed_days(database) == [1]
    consumer.drain()
    for _ in range(2):
        ticking.step(lambda: None)
    assert closed_days(database) == [19]


def test_a_source_mark_passes_only_once_its_events_are_through(database, topic, sink, consumer):
    def mark(day):
        with database.transaction() as connection:
            feeds.mark(connection, "source", at(day, 0))

    ticking = KafkaTicks(consumer.intake, LagWatch(topic))
    sink.send(timeline("a", [0]))
    mark(1)
    consumer.drain()
    ticking.step(lambda: None)
    sink.send(timeline("a", [1, 2]))
    mark(10)
    for _ in range(3):
        ticking.step(lambda: None)
    assert closed_days(database) == [0]
    consumer.drain()
    for _ in range(2):
        ticking.step(lambda: None)
    assert closed_days(database) == [9]


def test_a_broker_outage_holds_ticks(database, topic, sink, consumer):
    sink.send(timeline("a", range(3)))
    consumer.drain()
    away = dataclasses.replace(topic.options, brokers=(f"127.0.0.1:{free_ports(1)[0]}",))
    watch = LagWatch(topic)
    ticking = KafkaTicks(consumer.intake, watch)
    ticking.step(lambda: None)
    watch.topic = Topic(away)
    with pytest.raises(BrokerUnavailable, match="LOWTIDE_KAFKA"):
        ticking.step(lambda: None)
    watch.topic = topic
    ticking.step(lambda: None)
    assert closed_days(database) == [1]  # nor does a plan from before the outage count
    ticking.step(lambda: None)
    assert closed_days(database) == [19]


def test_bad_messages_keep_bytes_only_under_consent_and_go_with_the_account(
    broker, database, topic, sink, consumer
):
    enrol(database, "late", consent_from=at(10))

    def no_id(account, **more):
        return json.dumps({"account": account, "text": MARKER, **more}).encode()

    sink.send([Post("a", "1", at(19), MARKER)])
    with closing(broker.producer(compression_type="snappy")) as producer:
        for key, value in (
            (None, no_id("a")),
            (b"a", MARKER.encode()),
            (b"a", no_id("stranger")),
            (None, MARKER.encode()),
            (b"late", no_id("late", created_at=at(5).isoformat())),
            (b"stranger", encode(Post("stranger", "1", at(19), MARKER))),
        ):
            producer.send(topic.options.topic, value, key, partition=0).get()
    consumer.drain()

    assert [(each.account, each.can_retry) for each in set_aside_entries(database)] == [
        ("a", True),
        ("a", True),
        (None, False),
        (None, False),
        ("late", False),
    ]
    assert (count(database, "posts"), lag(topic)) == (1, 0)

    query(database, "DELETE FROM accounts WHERE ref = 'a'")
    topic.commit(dict.fromkeys(topic.offsets(), 0))
    assert Consumer(consumer.intake, topic, 10).drain() == 7
    assert count(database, "posts") == 0
    assert not any(each.can_retry for each in set_aside_entries(database))
    assert MARKER not in str(query(database, "SELECT * FROM set_aside"))


def test_a_message_that_kills_workers_is_set_aside_alone(database, model, topic, sink, monkeypatch):
    class Killed(BaseException):
        pass

    read, finish = model.read, attempts.finish

    def deadly(posts, seconds):
        if any(post.text == MARKER for post in posts):
            monkeypatch.setattr(attempts, "finish", lambda *_: None)  # the dead clear up nothing
            raise Killed
        return read(posts, seconds)

    monkeypatch.setattr(model, "read", deadly)
    posts = timeline("a", range(4))
    sink.send([*posts[:5], Post("a", "deadly", posts[5].at, MARKER), *posts[5:]])
    for _ in range(4):
        with pytest.raises(Killed):
            Consumer(new_intake(database, model, lambda: NOW), topic, 100).drain()
        monkeypatch.setattr(attempts, "finish", finish)
    Consumer(new_intake(database, model, lambda: NOW), topic, 100).drain()

    assert (count(database, "posts"), lag(topic)) == (len(posts), 0)
    assert [(e.reason, e.can_retry) for e in set_aside_entries(database)] == [("crashed", True)]


def test_messages_that_the_client_skips_are_read_before_later_ones(database, topic, sink, consumer):
    sink.send(timeline("a", range(5)))
    messages = everything(topic)
    acknowledged = []
    consumer.take(Batch(messages[3:6], lambda: acknowledged.append(count(database, "posts"))))
    consumer.take_all([Batch(messages[12:], lambda: acknowledged.append(count(database, "posts")))])
    assert acknowledged == [6, 15]


def test_messages_that_expired_unread_hold_ticks_until_the_operator_knows(
    broker, database, topic, sink, consumer
):
    sink.send(timeline("a", range(3)))
    partition = TopicPartition(topic.options.topic, everything(topic)[0].partition)
    with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
        admin.delete_records({partition: 4})
    consumer.drain()

    (entry,) = set_aside_entries(database)
    assert (entry.reason, count(database, "posts")) == ("expired", 5)
    assert "4 messages" in entry.detail and not ticks.plan(database, NOW).due
    query(database, "DELETE FROM set_aside")
    Consumer(consumer.intake, topic, 10).drain()
    assert not set_aside_entries(database) and ticks.plan(database, NOW).due


def test_a_transaction_marker_is_not_lag(broker, topic):
    with closing(broker.producer(transactional_id=topic.options.topic)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        post = Post("a", "1", NOW - timedelta(hours=1), EVERYDAY[0])
        producer.send(topic.options.topic, encode(post), partition=0)
        producer.commit_transaction()
    eventually(lambda: lag(topic) == 2)
    watch = LagWatch(topic)
    assert [len(watch.look()[0].waiting) for _ in range(2)] == [2, 2] and watch.stuck(0) == {0}
    topic.commit({0: 1})
    assert [len(watch.look()[0].waiting) for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("trouble", ["partitions_stuck", "faust_crashed"])
def test_a_worker_notices_when_faust_stops_fetching(
    topic, sink, consumer, tmp_path, monkeypatch, trouble
):
    async def fetch(*_, **__):
        if trouble == "faust_crashed":
            raise RuntimeError
        await asyncio.sleep(0.1)
        return None, None

    monkeypatch.setattr(FaustConsumer, "_wait_next_records", fetch)
    sink.send(timeline("a", [0]))
    worker = Worker(
        topic.options,
        consumer,
        folder=tmp_path,
        stall_seconds=2 if trouble == "partitions_stuck" else 300,
        stop=threading.Event(),
        beat=lambda _: None,
    )
    assert (worker.run(), lag(topic)) == (trouble, 3)
