"""Settings for Kafka, the scheduled jobs and health."""

from pydantic import BaseModel


class ServiceSettings(BaseModel):
    pass
