"""What every long-running part has: JSON logs, a clean stop, a heartbeat and a watchdog."""

import faulthandler
import logging
import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from typing import NoReturn

from lowtide.database.connection import connect
from lowtide.feeds.feeding import wall_clock
from lowtide.service import logs
from lowtide.settings import Settings
from store import health
from store.database import Database, Unavailable
from stream.patience import Patience

_REPORT_SECONDS = 3
_MISSED = timedelta(seconds=30)
_log = logging.getLogger(__name__)


class Part:
    database: Database

    def __init__(self, name: str, stall_seconds: float) -> None:
        self.name = name
        self.instance = _instance(os.getpid())
        self.stop = threading.Event()
        """Set by SIGTERM or Ctrl-C."""
        self.patience = Patience(math.inf, stop=self.stop, on_outage=self._note_outage)
        """Waits out any outage, which the watchdog does not take for a stall."""
        self.problem: str | None = None
        self.detail: dict[str, object] = {}
        """Both go out with each heartbeat."""
        self._stall_seconds = stall_seconds
        self._beats: dict[str, float] = {}
        self._ended = threading.Event()

    def beat(self, activity: str = "main") -> None:
        """Say that the activity is making progress. It must go on saying so until it `rest`s."""
        self._beats[activity] = time.monotonic()

    def rest(self, activity: str = "main") -> None:
        self._beats.pop(activity, None)

    def mourn(self, name: str, pid: int) -> None:
        """Take back the heartbeat of a part on this machine that has died."""
        with suppress(Unavailable), self.database.transaction() as connection:
            health.leave(connection, name, _instance(pid))

    def _note_outage(self, cause: str | None) -> None:
        self.problem = cause
        for activity in list(self._beats):
            self.beat(activity)

    def _watch(self) -> None:
        while not self._ended.wait(1):
            # This thread needs the interpreter's lock. The fault handler's does not.
            faulthandler.dump_traceback_later(2 * self._stall_seconds, exit=True)
            for activity, last in list(self._beats.items()):
                if time.monotonic() - last > self._stall_seconds:
                    if self.stop.is_set():
                        os._exit(1)
                    start_afresh(f"{activity}_stalled")
        faulthandler.cancel_dump_traceback_later()

    def _report(self) -> None:
        while True:
            with suppress(Unavailable), self.database.transaction() as connection:
                health.leave(connection, self.name, health.ONCE)
                health.report(
                    connection,
                    self.name,
                    wall_clock(),
                    self.problem,
                    instance=self.instance,
                    within=_MISSED,
                    detail=dict(self.detail),
                )
            if self._ended.wait(_REPORT_SECONDS):
                break
        with suppress(Unavailable), self.database.transaction() as connection:
            health.leave(connection, self.name, self.instance)


def _instance(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def start_afresh(reason: str) -> NoReturn:
    """Replace this process with a new run of its command, so that it needs no supervisor."""
    _log.error("restarting", extra={"reason": reason})
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


@contextmanager
def running(
    settings: Settings, name: str, *, port: int | None = None, wait: bool = True
) -> Iterator[Part]:
    """Run the block as the part `name`, in the main thread. It should end once `stop` is set.

    With `port`, health and metrics are served there. With `wait`, a database that is not up yet
    is waited for.
    """
    logs.configure(name, settings.log_level)
    part = Part(name, settings.stall_seconds)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: part.stop.set())
    try:
        with ExitStack() as stack:
            patience = part.patience if wait else Patience(0)
            part.database = patience(lambda: stack.enter_context(connect(settings)))
            if port is not None:
                from lowtide.service.metrics import serving

                stack.enter_context(serving(settings, part.database, port))
            for target in (part._watch, part._report):
                thread = threading.Thread(target=target, daemon=True)
                thread.start()
                stack.callback(thread.join, 5)
            stack.callback(part._ended.set)
            _log.info("started")
            yield part
    except Exception as error:
        if not (isinstance(error, Unavailable) and part.stop.is_set()):
            _log.error("failed", exc_info=error)
            raise
        _log.info("stopped")  # during an outage
        sys.exit(0)
    _log.info("stopped")
