"""The way into the live monitor, as the settings say: through Kafka, or directly."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from detectors.records.errors import LowtideError
from lowtide.models.loading import live_pipeline
from lowtide.settings import Settings
from store.database import Database
from stream.ingest import DirectSink, Sink
from stream.intake import Intake
from stream.patience import Patience

if TYPE_CHECKING:
    from stream.kafka.options import KafkaOptions


def wall_clock() -> datetime:
    return datetime.now(UTC)


@contextmanager
def open_sink(
    settings: Settings, database: Database, patience: Patience | None = None
) -> Iterator[Sink]:
    """Neither the model nor the broker is touched before the first `send`.

    Without `patience`, an outage of the database or the broker raises `Unavailable` from `send`.
    """
    intake = new_intake(settings, database, patience or Patience(0))
    if not settings.kafka:
        yield DirectSink(intake)
        return
    from stream.kafka.publishing import KafkaSink

    with closing(KafkaSink(intake, kafka_options(settings))) as sink:
        yield sink


def new_intake(
    settings: Settings,
    database: Database,
    patience: Patience,
    beat: Callable[[], None] = lambda: None,
) -> Intake:
    refresh = partial(live_pipeline, settings, database)
    return Intake(database, refresh, wall_clock, patience, beat)


def ensure_topic(settings: Settings) -> None:
    from stream.kafka.topic import Topic

    with Topic(kafka_options(settings)) as topic:
        topic.ensure()


def kafka_options(settings: Settings) -> "KafkaOptions":
    from stream.kafka.options import KafkaOptions, Sasl

    if not settings.kafka:
        raise LowtideError(
            "Set LOWTIDE_KAFKA to the brokers' host:port. Without Kafka, `lowtide run` needs no "
            "workers."
        )
    sasl = None
    if settings.kafka_sasl_mechanism and settings.kafka_username and settings.kafka_password:
        sasl = Sasl(
            mechanism=settings.kafka_sasl_mechanism,
            username=settings.kafka_username,
            password=settings.kafka_password.get_secret_value(),
        )
    return KafkaOptions(
        brokers=tuple(settings.kafka.split(",")),
        topic=settings.kafka_topic,
        group=settings.kafka_group,
        partitions=settings.kafka_partitions,
        replication=settings.kafka_replication,
        retention_hours=settings.kafka_retention_hours,
        tls=_tls(settings),
        sasl=sasl,
    )


def _tls(settings: Settings) -> ssl.SSLContext | None:
    if not (settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file):
        return None
    password = settings.kafka_key_password
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            # With no password at all, OpenSSL would stop to ask the terminal for one.
            secret = password.get_secret_value() if password else ""
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, secret)
    except OSError as error:
        raise LowtideError(
            f"Cannot load Kafka's certificates: {error.strerror}. Check kafka_ca_file, "
            "kafka_cert_file, kafka_key_file and kafka_key_password."
        ) from None
    return context
