"""Settings for consent and erasure."""

from pydantic import BaseModel


class ConsentSettings(BaseModel):
    pass
