"""Keeps requests under a rate limit, before the server has to say so."""

import threading
from datetime import timedelta

from stream.sources.platform import Clock


class Pace:
    """Lets `burst` requests through at once, and then one `every_s` seconds."""

    def __init__(self, clock: Clock, stop: threading.Event, *, burst: int, every_s: float) -> None:
        self._clock = clock
        self._stop = stop
        self._step = timedelta(seconds=every_s)
        self._credit = burst * self._step
        self._paid_through = clock.now()

    def wait(self) -> None:
        now = self._clock.now()
        # The upper bound is for a clock that was set back.
        self._paid_through = min(max(self._paid_through, now), now + self._credit) + self._step
        if (early := (self._paid_through - self._credit - now).total_seconds()) > 0:
            self._clock.sleep(self._stop, early)
