"""Why one record was not read."""

from detectors.records.errors import LowtideError


class Unreadable(LowtideError):
    """A record that cannot become an event. `reason` is a stable code for tallies and metrics.

    The message never repeats a value that could be post text, since a shifted column can put
    text in any field.
    """

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class LeftOut(Unreadable):
    """A sound record that is not to be read: a private post, someone else's, or a notice."""
