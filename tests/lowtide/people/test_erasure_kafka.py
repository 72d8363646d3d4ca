"""Withdrawal against the whole running service, and a topic that still holds the person's posts."""

import json
from contextlib import closing

import httpx
import pytest

from detectors.records.events import Post
from stream.decoding import encode
from tests.support import kafka
from tests.support.cases import link
from tests.support.kafka import broker as broker
from tests.support.people import enrol, query
from tests.support.receiver import Receiver
from tests.support.service import Parts, count, eventually, now
from tests.support.traces import (
    FORM,
    HANDLE,
    MARKER,
    REF,
    TRACES,
    events_of,
    files_naming,
    tables_naming,
)

pytestmark = pytest.mark.kafka


def test_no_log_metric_or_replay_of_the_topic_gives_a_person_away(
    broker, lowtide, staff, database, tmp_path
):
    options = broker.options(partitions=1)
    lowtide.environment |= kafka.environment(options) | {"LOWTIDE_LOG_LEVEL": "debug"}
    lowtide("migrate")
    enrol(database, REF, consent_ref=FORM)
    link(database, REF, HANDLE, staff.now)

    def publish(*messages):
        with closing(broker.producer()) as producer:
            for message in messages:
                producer.send(options.topic, message, REF.encode())
            producer.flush()

    undated = json.dumps({"account": REF, "id": "undated", "text": MARKER}).encode()
    publish(undated, MARKER.encode(), *map(encode, events_of(REF, staff.now)[-12:]))
    with Receiver() as receiver, Parts(lowtide, tmp_path / "log") as parts:
        receiver.register(database)
        run = parts.start("run", "--metrics-port", "0")
        receiver.wait(1, 150)
        eventually(lambda: count(database, "set_aside") == 2)
        (serving,) = parts.events("serving_metrics")
        metrics = httpx.get(f"http://127.0.0.1:{serving['port']}/metrics", trust_env=False).text
        assert tables_naming(database, MARKER) == {"posts", "set_aside"}
        staff("accounts", "withdraw", REF, "--yes")
        receiver.wait_until(lambda: "account.withdrawn" in receiver.types)
        eventually(lambda: not tables_naming(database, REF))
        run.terminate()
        assert run.wait() == 0

    lowtide("rewind")
    replay = lowtide("run", "--once")
    assert query(database, "SELECT value FROM totals WHERE label = 'no_consent'") == [(12,)]
    for trace in TRACES:
        assert tables_naming(database, trace) == set()
        assert files_naming(tmp_path, trace) == []  # the home and the log
        assert trace not in metrics + replay.stdout + replay.stderr
    assert all(MARKER.encode() not in request.content for request in receiver.requests)

    staff("accounts", "add", REF, "--consent-ref", "fresh", "--timezone", "UTC")
    publish(encode(Post(REF, "new", now(), "Back again.")))
    lowtide("rewind")
    lowtide("run", "--once")
    assert query(database, "SELECT text FROM posts WHERE text IS NOT NULL") == [("Back again.",)]
    assert tables_naming(database, MARKER) == set()
