"""Parts of the service as real processes, and the live pipeline in this one."""

import json
import subprocess
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from store import days
from stream.decoding import encode
from stream.intake import Intake
from stream.patience import Patience
from stream.pipeline import Pipeline
from tests.support.people import query


def now():
    return datetime.now(UTC)


def days_ago(count):
    """The midnight in UTC that began the day so many days ago."""
    return now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=count)


def new_intake(database, model, clock=now, patience=None):
    def refresh(current):
        return current or Pipeline(database, model)

    return Intake(database, refresh, clock, patience or Patience(0))


def write_events(path, events):
    path.write_bytes(b"".join(encode(event) + b"\n" for event in events))
    return path


def eventually(condition, seconds=150):
    """Return the condition's first true value. The limit is only there to end a hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value


def count(database, table):
    return query(database, f"SELECT count(*) FROM {table}")[0][0]


def assert_same_windows(one, other):
    """Posts, day rows, scores, alerts and notices, for accounts that were enrolled in one order."""
    for rows in (
        "SELECT account_id, id, text FROM posts WHERE text IS NOT NULL ORDER BY 1, 2",
        "SELECT account_id, day, state FROM scores ORDER BY 1, 2",
        "SELECT id, severity, opened_at, resolved_at, statements FROM alerts ORDER BY 1",
        "SELECT id, type, happened_at FROM outbox WHERE alert_id IS NOT NULL ORDER BY 1",
    ):
        assert query(one, rows) == query(other, rows)
    risks = "SELECT coalesce(risk, -1) FROM scores ORDER BY account_id, day"
    mine, theirs = ([row[0] for row in query(each, risks)] for each in (one, other))
    assert mine == pytest.approx(theirs, abs=0.005)
    mine, theirs = _day_rows(one), _day_rows(other)
    assert mine.keys() == theirs.keys()
    for key, (counts, sums) in mine.items():
        assert counts == theirs[key][0]
        assert sums == pytest.approx(theirs[key][1], abs=10)


def _day_rows(database):
    with database.transaction() as connection:
        keys, packed = days.load(connection, range(1, 1000))
    rows = days.unpack(packed)
    return {
        key: (rows.tallies[i, :7].tolist(), rows.embedding[i].tolist())
        for i, key in enumerate(keys)
    }


class Parts(ExitStack):
    """Starts commands that log to one file, and leaves none of their processes behind."""

    def __init__(self, command, log):
        super().__init__()
        self._command = command
        command.environment |= {"LOWTIDE_METRICS_PORT": "0", "LOWTIDE_CONSOLE_PORT": "0"}
        self.log = log

    def start(self, *arguments):
        with self.log.open("a") as output:
            process = self._command.start(
                *arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        self.callback(self._end, process)
        return process

    def events(self, name=None):
        """The log's lines, every one of which must be JSON."""
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [line for line in lines if name in (None, line["event"])]

    def _end(self, process):
        if process.poll() is None:
            children = psutil.Process(process.pid).children()
            process.kill()
            process.wait()
            psutil.wait_procs(children, 60)

    def __exit__(self, kind, *rest):
        if kind and self.log.exists():
            print(self.log.read_text()[-20_000:])
        return super().__exit__(kind, *rest)
