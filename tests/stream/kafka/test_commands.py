"""The commands on Kafka, over TLS with a client certificate and SASL."""

import json
from contextlib import closing

import psutil
import pytest

from detectors.records.events import Post
from stream.decoding import encode
from tests.support import kafka
from tests.support.people import STATEMENT, enrol, timeline
from tests.support.receiver import Receiver
from tests.support.service import Parts, days_ago, eventually, now, write_events

pytestmark = pytest.mark.kafka


def test_history_then_live_posts_alert_over_a_secured_broker(
    own_broker, lowtide, database, tmp_path
):
    options = own_broker.options()
    lowtide.environment |= kafka.environment(options) | {
        "LOWTIDE_KAFKA": own_broker.secure_address,
        "LOWTIDE_KAFKA_CA_FILE": str(own_broker.certificate),
        "LOWTIDE_KAFKA_CERT_FILE": str(own_broker.certificate),
        "LOWTIDE_KAFKA_KEY_FILE": str(own_broker.key),
        "LOWTIDE_KAFKA_SASL_MECHANISM": "SCRAM-SHA-512",
        "LOWTIDE_KAFKA_USERNAME": kafka.USER,
        "LOWTIDE_KAFKA_PASSWORD": "not-the-password",
    }
    enrol(database, "a", "b", now=now())
    posts = timeline("a", range(28), unwell=range(10, 28), start=days_ago(30))
    history = write_events(tmp_path / "history.jsonl", posts)
    refused = lowtide("ingest", history, ok=False).stderr
    assert "SASL" in refused and "not-the-password" not in refused

    lowtide.environment["LOWTIDE_KAFKA_PASSWORD"] = kafka.PASSWORD
    assert options.topic in lowtide("migrate").stderr
    lowtide("ingest", history)
    assert json.loads(lowtide("status", "--json", ok=False).stdout)["lag"] == len(posts)
    with Receiver() as receiver, Parts(lowtide, tmp_path / "log") as parts:
        receiver.register(database)
        lowtide("run", "--once")
        assert receiver.types[0] == "alert.opened"
        assert json.loads(lowtide("status", "--json").stdout)["lag"] == 0

        assert f"read {len(posts)} messages" in lowtide("rewind").stderr
        seen = len(receiver.bodies)
        run = parts.start("run")
        with closing(own_broker.producer()) as producer:
            post = Post("b", "1", now(), STATEMENT, lang="en")
            producer.send(options.topic, encode(post), b"b").get()
        data = receiver.wait(seen + 1, 150)[-1]["data"]
        assert (data["account"], data["severity"]) == ("b", "urgent")
        assert "Stop them" in lowtide("rewind", ok=False).stderr

        children = psutil.Process(run.pid).children()
        run.terminate()
        assert run.wait() == 0
        eventually(lambda: not any(child.is_running() for child in children))
        assert not parts.events("part_died") and kafka.PASSWORD not in parts.log.read_text()
