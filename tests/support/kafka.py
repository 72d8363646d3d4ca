"""A real Apache Kafka on loopback, fetched with Maven, or the broker in LOWTIDE_TEST_KAFKA.

`python -m tests.support.kafka` runs one to use across runs.
"""

import base64
import fcntl
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from kafka import KafkaProducer

from stream.kafka.options import BrokerUnavailable, KafkaOptions
from stream.kafka.topic import Topic

VERSION = "4.2.0"
USER, PASSWORD = "monitor", "a-password-for-tests"
_ARTIFACTS = (
    ("org.apache.kafka", "kafka_2.13", VERSION),
    ("org.apache.logging.log4j", "log4j-core", "2.25.3"),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", "2.25.3"),
)
_JAVA = ("java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")


def missing():
    """What to do before the Kafka tests can run, or None."""
    if os.environ.get("LOWTIDE_TEST_KAFKA"):
        return None
    if shutil.which("java") and (_cache().exists() or shutil.which("mvn")):
        return None
    return (
        "needs Kafka: install Java 17 or later and Maven (on Debian, default-jre-headless and "
        "maven), or set LOWTIDE_TEST_KAFKA=host:port"
    )


def _cache():
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "lowtide-tests" / f"kafka-{VERSION}"


def _libraries():
    cache = _cache()
    cache.parent.mkdir(parents=True, exist_ok=True)
    with (cache.parent / "fetch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not cache.exists():
            with tempfile.TemporaryDirectory(dir=cache.parent) as work:
                dependencies = "".join(
                    f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
                    f"<version>{version}</version></dependency>"
                    for group, name, version in _ARTIFACTS
                )
                Path(work, "pom.xml").write_text(
                    "<project><modelVersion>4.0.0</modelVersion><groupId>lowtide</groupId>"
                    "<artifactId>broker</artifactId><version>1</version>"
                    f"<dependencies>{dependencies}</dependencies></project>"
                )
                goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
                _run(["mvn", "-B", "-q", *goal, "-DoutputDirectory=jars"], cwd=work)
                Path(work, "jars").rename(cache)
    return f"{cache}/*"


def _run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Broker:
    """A broker that someone else runs."""

    def __init__(self, address):
        self.address = address

    def options(self, partitions=4):
        """For a topic and a group that no other test uses."""
        name = f"test-{uuid.uuid4().hex[:12]}"
        return KafkaOptions(
            brokers=tuple(self.address.split(",")),
            topic=name,
            group=name,
            partitions=partitions,
            replication=None,
            retention_hours=72,
        )

    def producer(self, **settings):
        """Another program's producer, which checks nothing."""
        return KafkaProducer(bootstrap_servers=self.address.split(","), **settings)


def environment(options):
    return {
        "LOWTIDE_KAFKA": ",".join(options.brokers),
        "LOWTIDE_KAFKA_TOPIC": options.topic,
        "LOWTIDE_KAFKA_GROUP": options.group,
        "LOWTIDE_KAFKA_PARTITIONS": str(options.partitions),
    }


class OwnBroker(Broker):
    """One node. `secure_address` takes only TLS with a client certificate, and SCRAM."""

    def __init__(self, folder):
        plain, secure, controller = (f"127.0.0.1:{port}" for port in free_ports(3))
        super().__init__(plain)
        self.secure_address = secure
        self.certificate, self.key = folder / "certificate.pem", folder / "key.pem"
        self._folder = folder
        self._command = [*_JAVA, "-cp", _libraries()]
        self._process = None
        _run(
            [
                *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"),
                *("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
                *("-keyout", self.key, "-out", self.certificate),
            ]
        )
        (folder / "store.pem").write_text(self.key.read_text() + self.certificate.read_text())
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{plain},SASL_SSL://{secure},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{plain},SASL_SSL://{secure}",
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
            ),
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "listener.name.sasl_ssl.ssl.client.auth": "required",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "store.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificate,
            "log.dirs": folder / "data",
            "log.cleaner.dedupe.buffer.size": 2**22,
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "share.coordinator.state.topic.replication.factor": 1,
        }
        self._settings = folder / "server.properties"
        self._settings.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        cluster = base64.urlsafe_b64encode(b"lowtide-test-one").decode().rstrip("=")
        user = f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"
        tool = [*self._command, "kafka.tools.StorageTool", "format"]
        _run([*tool, "-t", cluster, "-c", self._settings, "--add-scram", user])

    def start(self):
        log = self._folder / "kafka.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [*self._command, "kafka.Kafka", self._settings], stdout=output, stderr=output
            )
        deadline = time.monotonic() + 180
        while True:
            assert self._process.poll() is None and time.monotonic() < deadline, log.read_text()
            try:
                host, port = self.address.split(":")
                socket.create_connection((host, int(port)), 1).close()
                with Topic(self.options()) as topic:
                    topic.offsets()
                return
            except (OSError, BrokerUnavailable):
                time.sleep(0.2)

    def stop(self, *, kill=False):
        if self._process:
            self._process.kill() if kill else self._process.terminate()
            self._process.wait()


@contextmanager
def running():
    if address := os.environ.get("LOWTIDE_TEST_KAFKA"):
        yield Broker(address)
        return
    with tempfile.TemporaryDirectory(prefix="lowtide-kafka-") as folder:
        broker = OwnBroker(Path(folder))
        try:
            broker.start()
            yield broker
        finally:
            broker.stop(kill=True)


@pytest.fixture(scope="session")
def broker():
    """One broker for every test that is marked `kafka`."""
    if advice := missing():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(advice)
    with running() as started:
        yield started


if __name__ == "__main__":
    with running() as started:
        print(f"export LOWTIDE_TEST_KAFKA={started.address}", flush=True)
        input("Press Enter to stop it.\n")
