"""How to reach the topic, said once for both clients."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from kafka import errors

from detectors.records.errors import LowtideError
from store.database import Unavailable

TIMEOUT_SECONDS = 10


class BrokerUnavailable(Unavailable):
    """Kafka cannot be used just now. What was being done may be tried again."""


@dataclass(frozen=True, kw_only=True)
class Sasl:
    mechanism: str
    username: str
    password: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class KafkaOptions:
    brokers: tuple[str, ...]
    topic: str
    group: str
    partitions: int
    replication: int | None
    retention_hours: int
    tls: ssl.SSLContext | None = None
    sasl: Sasl | None = None

    def client(self) -> dict[str, object]:
        """The arguments that every kafka-python client takes."""
        protocol = ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")
        return {
            "bootstrap_servers": list(self.brokers),
            "client_id": "lowtide",
            "bootstrap_timeout_ms": TIMEOUT_SECONDS * 500,
            "request_timeout_ms": TIMEOUT_SECONDS * 1000,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": protocol,
            "ssl_context": self.tls,
            "sasl_mechanism": self.sasl and self.sasl.mechanism,
            "sasl_plain_username": self.sasl and self.sasl.username,
            "sasl_plain_password": self.sasl and self.sasl.password,
        }

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a client's errors into ours, by name only: their messages can quote a record."""
        try:
            yield
        except (errors.KafkaError, OSError) as error:
            where, name = ",".join(self.brokers), type(error).__name__
            if isinstance(error, errors.AuthorizationError):
                raise LowtideError(
                    f"Kafka at {where} refused ({name}). Allow this user to read and write the "
                    f"topic {self.topic}, and to read the group {self.group}."
                ) from None
            raise BrokerUnavailable(
                f"Kafka at {where} is unavailable ({name}). Check that it is running, and "
                "LOWTIDE_KAFKA with its TLS and SASL settings."
            ) from None
