"""Settings for the staff console."""

from pydantic import BaseModel


class ConsoleSettings(BaseModel):
    pass
