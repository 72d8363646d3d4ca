"""JSON logs on standard error, one object a line, that cannot carry a post or a secret.

Our own loggers give a stable event name as the message, and their fields as `extra`. A library's
message may quote a Kafka message, a URL or a statement, so only its place and error are logged.
"""

import json
import logging
import sys
import threading
from datetime import UTC, datetime

from stream import faults

_OURS = ("alerts", "detectors", "lowtide", "store", "stream")
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_REPEAT_SECONDS = 30
_log = logging.getLogger(__name__)


def configure(part: str, level: str = "info") -> None:
    """Send every log record, warning and uncaught exception of this process through one filter."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json(part))
    handler.addFilter(_Seldom())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.raiseExceptions = False  # a failed log call would print its arguments
    logging.captureWarnings(True)
    for name in _OURS:
        logging.getLogger(name).setLevel(level.upper())
    threading.excepthook = lambda hook: _log.error("thread_died", exc_info=hook.exc_value)
    sys.unraisablehook = lambda hook: _log.debug("ignored_error", exc_info=hook.exc_value)


def silence() -> None:
    """For a command that speaks for itself: left alone, libraries print their warnings whole."""
    configure("command")
    logging.disable()


def _is_ours(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] in _OURS


class _Json(logging.Formatter):
    def __init__(self, part: str) -> None:
        super().__init__()
        self._part = part

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "part": self._part,
            "pid": record.process,
        }
        if _is_ours(record):
            line["event"] = record.getMessage()
            line |= {name: value for name, value in vars(record).items() if name not in _STANDARD}
        else:
            place = f"{record.filename}:{record.lineno}"
            line |= {"event": "library", "logger": record.name, "place": place}
        raised = record.exc_info[1] if record.exc_info else None
        for error in (raised, *(record.args if isinstance(record.args, tuple) else ())):
            if isinstance(error, BaseException):
                line.setdefault("error", faults.describe(error))
        return json.dumps(line, default=str)


class _Seldom(logging.Filter):
    """Lets each line of a library's code speak twice a minute: in an outage some never stop."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if _is_ours(record):
            return True
        place = (record.pathname, record.lineno)
        if record.created - self._last.get(place, 0) < _REPEAT_SECONDS:
            return False
        self._last[place] = record.created
        return True
