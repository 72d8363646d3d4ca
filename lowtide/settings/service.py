"""Settings for Kafka, the scheduled jobs and health."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator

_BROKER = re.compile(r"(?:kafka://)?([\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?", re.ASCII)
_KAFKA_NAME = r"^[a-zA-Z0-9._-]{1,200}$"


class ServiceSettings(BaseModel):
    kafka: str | None = Field(
        None, description="Kafka brokers, as `host:port,host:port`. Unset, no broker is used."
    )
    kafka_topic: str = Field(
        "lowtide.events", pattern=_KAFKA_NAME, description="The topic that carries the events."
    )
    kafka_group: str = Field(
        "lowtide", pattern=_KAFKA_NAME, description="The workers' consumer group."
    )
    kafka_partitions: int = Field(
        12, ge=1, le=1000, description="Partitions of a new topic: the most workers that can help."
    )
    kafka_replication: int | None = Field(
        None, ge=1, description="Replicas of a new topic. By default the broker's own setting."
    )
    kafka_retention_hours: int = Field(
        72, ge=1, le=28 * 24, description="How long a new topic keeps events, post text included."
    )
    kafka_tls: bool = Field(
        False, description="Use TLS, and check the brokers' names. A CA or client file implies it."
    )
    kafka_ca_file: Path | None = Field(
        None, description="PEM certificates to trust for Kafka, in place of the system's."
    )
    kafka_cert_file: Path | None = Field(None, description="A PEM client certificate for Kafka.")
    kafka_key_file: Path | None = Field(
        None, description="That certificate's key, if it is in a file of its own."
    )
    kafka_key_password: SecretStr | None = Field(None, description="That key's password.")
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = Field(
        None, description="`PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`."
    )
    kafka_username: str | None = Field(None, description="The SASL user.")
    kafka_password: SecretStr | None = Field(None, description="The SASL password.")

    workers: int = Field(
        1, ge=0, le=64, description="Kafka workers that `lowtide run` starts; 0 if they run apart."
    )
    batch_size: int = Field(
        2000, ge=1, le=100_000, description="The most events in one live transaction."
    )
    tick_seconds: float = Field(
        15, ge=0.5, le=3600, description="How often the scheduler looks for days that have ended."
    )
    keep_days: int = Field(
        365, ge=28, le=36_500, description="How long scores and closed alerts are kept."
    )
    stall_seconds: float = Field(
        300,
        ge=10,
        le=86_400,
        description="A part that makes no progress for this long restarts, and lag this old is "
        "unhealthy.",
    )
    once_minutes: int = Field(
        90, ge=1, le=10_080, description="How long the monitor is healthy after `run --once`."
    )
    metrics_host: str = Field("127.0.0.1", description="Where `/healthz` and `/metrics` listen.")
    metrics_port: int = Field(
        9464, ge=0, le=65535, description="Their port under `lowtide run`; 0 takes a free one."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="`debug`, `info`, `warning` or `error`."
    )

    @field_validator("kafka")
    @classmethod
    def _brokers(cls, value: str | None) -> str | None:
        if not value:
            return None
        brokers = []
        for part in re.split(r"[,;\s]+", value.strip(",; ")):
            found = _BROKER.fullmatch(part)
            if not found or not 0 < int(found[2] or 9092) < 65536:
                raise ValueError("give the brokers as host:port,host:port")
            brokers.append(f"{found[1]}:{found[2] or 9092}")
        return ",".join(brokers)

    @model_validator(mode="after")
    def _whole_credentials(self) -> Self:
        sasl = (self.kafka_sasl_mechanism, self.kafka_username, self.kafka_password)
        if any(sasl) and not all(sasl):
            raise ValueError(
                "kafka_sasl_mechanism, kafka_username and kafka_password must be set together"
            )
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ValueError("kafka_key_file needs kafka_cert_file")
        return self
