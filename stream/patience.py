"""Waiting out an outage of the database or the broker."""

import logging
import time
from collections.abc import Callable
from threading import Event
from typing import TypeVar

from store.database import Unavailable

_LONGEST_PAUSE_SECONDS = 5.0
_log = logging.getLogger(__name__)
T = TypeVar("T")


class Patience:
    """Repeats an action that raises `Unavailable`, for `seconds` or until `stop` is set."""

    def __init__(
        self,
        seconds: float,
        *,
        stop: Event | None = None,
        on_outage: Callable[[str | None], None] = lambda _: None,
    ) -> None:
        """`on_outage` hears the cause before each pause, and None once it is over."""
        self._seconds = seconds
        self._stop = stop or Event()
        self._on_outage = on_outage

    def __call__(self, action: Callable[[], T]) -> T:
        deadline, pause = None, 0.1
        while True:
            try:
                result = action()
            except Unavailable as error:
                first = deadline is None
                deadline = deadline or time.monotonic() + self._seconds
                if time.monotonic() >= deadline:
                    raise
                if first:
                    _log.warning("outage_began", extra={"cause": str(error)})
                self._on_outage(str(error))
                if self._stop.wait(pause):
                    raise
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            else:
                if deadline is not None:
                    _log.info("outage_ended")
                    self._on_outage(None)
                return result
