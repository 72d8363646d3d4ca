"""Settings for the live sources."""

from pydantic import BaseModel


class SourceSettings(BaseModel):
    pass
