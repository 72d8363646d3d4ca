"""Settings for routing and delivery."""

from pydantic import BaseModel


class AlertSettings(BaseModel):
    pass
