"""A platform's stream, in a thread of its own that connects again whatever happens."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from queue import Empty, Full, Queue

from stream import faults
from stream.sources.platform import Clock, Failure, Found

_QUEUED = 10_000
_STEADY = timedelta(minutes=1)
"""A connection that lasts this long starts the backoff afresh."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Said:
    found: Found
    position: int | None = None


@dataclass(frozen=True)
class Changed:
    """The platform changed an account's standing."""

    stable_id: str
    deleted: bool
    position: int


@dataclass(frozen=True)
class Connected:
    """Anything may have been missed before this."""


@dataclass(frozen=True)
class Fault:
    reason: str


Heard = Said | Changed | Connected | Fault


class Listener(ABC):
    platform: str

    def __init__(self, clock: Clock) -> None:
        self.problem: str | None = None
        self._clock = clock
        self._wanted: frozenset[str] = frozenset()
        self._position: int | None = None
        self._heard: Queue[Heard] = Queue(_QUEUED)
        self._closed = threading.Event()
        self._changed = threading.Event()
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name=self.platform, daemon=True)

    def start(self, wanted: Collection[str], position: int | None, wake: threading.Event) -> None:
        """`wake` is set whenever there is something to `take`."""
        self._wanted, self._position, self._wake = frozenset(wanted), position, wake
        self._thread.start()

    def want(self, stable_ids: Collection[str]) -> None:
        """With no one wanted there is no connection."""
        if (wanted := frozenset(stable_ids)) != self._wanted:
            self._wanted = wanted
            self._changed.set()
            if not wanted:
                self._interrupt()

    def take(self) -> Iterator[Heard]:
        with suppress(Empty):
            for _ in range(_QUEUED):
                yield self._heard.get_nowait()

    def close(self) -> None:
        self._closed.set()
        self._changed.set()
        self._interrupt()
        self._thread.join(5)

    @abstractmethod
    def _listen(self) -> None:
        """Hold one connection while `_needed`. Raises `Failure` if it ends before that."""

    @abstractmethod
    def _interrupt(self) -> None:
        """Make `_listen` look at `_needed` now. Called from another thread."""

    @abstractmethod
    def _forget(self) -> None:
        """Leave nothing about anyone with the platform."""

    def _needed(self) -> bool:
        return bool(self._wanted) and not self._closed.is_set()

    def _connected(self) -> None:
        self.problem = None
        _log.info("stream_connected", extra={"source": self.platform})
        self._hear(Connected())

    def _hear(self, heard: Heard) -> None:
        """While the queue is full the socket is not read, and the platform may hang up."""
        while not self._closed.is_set():
            with suppress(Full):
                self._heard.put(heard, timeout=0.2)
                self._wake.set()
                return

    def _run(self) -> None:
        pause = 0.0
        while not self._closed.is_set():
            began = self._clock.now()
            self._changed.clear()
            try:
                if self._wanted:
                    self._listen()
                else:
                    self._forget()
                    self.problem = None
                    if not self._closed.is_set():
                        self._changed.wait()
            except Exception as error:
                if self._closed.is_set():
                    return
                pause = _backoff(error, pause if self._clock.now() - began < _STEADY else 0)
                cause = faults.describe(error)
                self.problem = f"Its stream is down, so posts come by polling alone. {cause}"
                fields = {"source": self.platform, "cause": cause, "pause_seconds": pause}
                _log.warning("stream_lost", extra=fields)
                self._hear(Fault("stream_lost"))
                self._clock.sleep(self._closed, pause)


def stalled(seconds: float) -> Failure:
    return Failure(f"It was silent for {seconds:g} s, with no keep-alive.")


def _backoff(error: Exception, last: float) -> float:
    """X's schedule, but doubling after a network error too: X allows 50 connects in 15 minutes."""
    status = error.status if isinstance(error, Failure) else None
    first, longest = (1, 32) if status is None else (60, 320) if status == 429 else (5, 320)
    return min(max(first, 2 * last), longest)
