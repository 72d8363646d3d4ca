"""A live source, through the real broker, to a Faust worker in this process."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from stream.kafka.consuming import Consumer
from stream.kafka.publishing import KafkaSink
from stream.kafka.worker import Worker
from tests.support.people import STATEMENT, query
from tests.support.platforms.world import NOON, World
from tests.support.service import eventually

pytestmark = pytest.mark.kafka


def test_history_a_statement_and_a_deletion_reach_the_worker(tmp_path, database, model, topic):
    stop = threading.Event()
    with (
        closing(World(tmp_path, database, model)) as world,
        closing(KafkaSink(world.intake, topic.options)) as world.sink,
        ThreadPoolExecutor(1) as thread,
    ):
        world.allow()
        world.link("s1", "bluesky", "kit")
        posts = [world.bluesky.post("kit", f"Day {n}", NOON - timedelta(n)) for n in (2, 1)]
        world.start()
        world.until(lambda: len(world.sent) == 2 and world.bluesky.streaming("kit"))
        world.bluesky.post("kit", STATEMENT)
        world.bluesky.delete("kit", posts[0], streamed=True)
        world.until(lambda: len(world.sent) == 4)
        assert world.texts() == []

        consumer = Consumer(world.intake, topic, 10)
        options = {"folder": tmp_path, "stall_seconds": 300, "stop": stop, "beat": lambda _: None}
        running = thread.submit(Worker(topic.options, consumer, **options).run)
        try:
            eventually(lambda: not any(each.waiting for each in topic.offsets().values()))
        finally:
            stop.set()
        assert running.result() is None
        assert world.texts() == ["Day 1", STATEMENT]
    assert query(database, "SELECT severity FROM alerts") == [("urgent",)]
    assert query(database, "SELECT DISTINCT source FROM posts WHERE text <> ''") == [("bluesky",)]
