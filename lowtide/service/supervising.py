"""`lowtide run`: each part in a process of its own, started again when it dies.

Run as a module, this is the command with one addition: it stops when its supervisor is gone.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lowtide.service.parts import Part
    from lowtide.settings import Settings

_STOP_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 60
_STEADY_SECONDS = 60
"""A part that has run for this long was not failing to start."""
_log = logging.getLogger(__name__)


@dataclass
class _Child:
    command: tuple[str, ...]
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0.0
    start_at: float = 0.0
    quick_deaths: int = 0

    def start(self) -> None:
        # Its input closes when this process ends, however it ends. It has a session of its own so
        # that Ctrl-C reaches it once, from here.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *self.command],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        self.started_at = time.monotonic()
        _log.info("part_started", extra={"child": self.command[0], "child_pid": self.process.pid})

    def reap(self) -> int | None:
        """If the process has ended, plan its next start and return its id."""
        if time.monotonic() - self.started_at > _STEADY_SECONDS and self.process:
            self.quick_deaths = 0
        if not (process := self.process) or process.poll() is None:
            return None
        process.communicate()
        pause = min(2**self.quick_deaths - 1, _LONGEST_PAUSE_SECONDS)
        self.process, self.start_at = None, time.monotonic() + pause
        self.quick_deaths = min(self.quick_deaths + 1, 10)
        fields = {"child": self.command[0], "status": process.returncode, "pause_seconds": pause}
        _log.error("part_died", extra=fields)
        return process.pid


def commands(settings: "Settings") -> list[tuple[str, ...]]:
    workers = [("worker",)] * settings.workers if settings.kafka else []
    return [("scheduler",), ("dispatcher",), *workers, ("sources", "run"), ("console", "--wait")]


def supervise(part: "Part", wanted: list[tuple[str, ...]]) -> None:
    """Keep the commands running until `part` is stopped, and then stop them."""
    children = [_Child(command) for command in wanted]
    try:
        while not part.stop.is_set():
            for child in children:
                if pid := child.reap():
                    part.mourn(child.command[0], pid)
                if not child.process and time.monotonic() >= child.start_at:
                    child.start()
            failing = sorted({child.command[0] for child in children if child.quick_deaths >= 3})
            part.problem = f"Keeps dying: {', '.join(failing)}. See the log." if failing else None
            part.beat()
            part.stop.wait(0.2)
    finally:
        part.rest()
        running = [child.process for child in children if child.process]
        for process in running:
            process.terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        for process in running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
            process.kill()
            process.communicate()


def _stop_with_supervisor() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_STOP_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    from lowtide.cli import main

    threading.Thread(target=_stop_with_supervisor, daemon=True).start()
    main()
