"""`ingest`, `run` and `run --once` without Kafka."""

import json
import os
import signal
import socket
from contextlib import contextmanager, suppress
from itertools import count as counting

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from detectors.records.events import Post
from lowtide.feeds import feeding
from lowtide.service import scheduling
from lowtide.settings import Settings
from store.database import Database
from stream import ingest
from stream.archives import open_archives
from stream.patience import Patience
from stream.pipeline import Pipeline
from tests.support.people import STATEMENT, at, enrol, query, timeline
from tests.support.receiver import Receiver
from tests.support.service import (
    Parts,
    assert_same_windows,
    count,
    days_ago,
    eventually,
    now,
    write_events,
)

MARKER = "zq-marker-7731"


@pytest.fixture
def history():
    """Over 40 days up to three days ago, a declines; b states self-harm on the last."""
    start = days_ago(42)
    events = timeline("a", range(40), unwell=range(22, 40), start=start)
    events.append(Post("b", "1", at(41, 1, start), f"{STATEMENT} {MARKER}", lang="en"))
    return events


def opened(receiver):
    bodies = [body["data"] for body in receiver.bodies if body["type"] == "alert.opened"]
    return sorted((data["account"], data["severity"] == "urgent") for data in bodies)


class Killed(BaseException):
    pass


class Dying(Database):
    """Stands for a process that is killed at the end of its nth transaction, before the commit."""

    def __init__(self, conninfo, nth):
        super().__init__(conninfo)
        self._left = nth

    @contextmanager
    def transaction(self):
        with super().transaction() as connection:
            yield connection
            self._left -= 1
            if self._left <= 0:
                raise Killed


def test_dying_at_each_step_of_ingest_and_run_once_loses_no_alert(
    database, new_database, model, history, tmp_path, monkeypatch
):
    monkeypatch.setattr(feeding, "live_pipeline", lambda _, db, old: old or Pipeline(db, model))
    settings, calm = Settings(), new_database()
    path = write_events(tmp_path / "history.jsonl", history)

    def feed(db):
        with (
            open_archives([path], now=now(), scratch=tmp_path) as archive,
            feeding.open_sink(settings, db) as sink,
        ):
            options = {"batch_size": 50, "clock": now, "patience": Patience(0)}
            ingest.ingest(db, sink, archive, name="history", **options)

    def once(db):
        scheduling.run_once(settings, db)

    def survives(command, nth):
        dying = Dying(database.conninfo, nth)
        with suppress(Killed):
            command(dying)
            return True
        dying.engine.dispose()
        return False

    with Receiver() as receiver:
        for each in (database, calm):
            enrol(each, "a", "b", now=now())
        receiver.register(database)
        feed(calm)
        once(calm)
        for nth in counting(1):
            if survives(feed, nth):
                break
            if nth % 4 == 0:
                once(database)  # it must not close the days that are still to come
        assert nth > 10
        assert next(nth for nth in counting(1) if survives(once, nth)) > 10

    assert_same_windows(database, calm)
    calm.engine.dispose()
    assert opened(receiver) == [("a", False), ("b", True)]
    assert len({request.content for request in receiver.requests}) == len(receiver.bodies)


def test_kill_9_during_a_delivery_resends_it_with_its_id(lowtide, database, model, history):
    enrol(database, "a", "b", now=now())
    Pipeline(database, model).process(history[-1:], now())
    Pipeline(database, model).tick(now())

    def kill(_):
        process.kill()
        process.wait()

    with Receiver(kill) as receiver:
        receiver.register(database, operator=False)
        process = lowtide.start("run", "--once")
        assert process.wait() == -signal.SIGKILL
        lowtide("run", "--once")
    first, second = receiver.requests
    assert (first.id, first.content) == (second.id, second.content)
    assert opened(receiver) == [("b", True)]


def test_run_monitors_restarts_a_part_and_leaves_nothing_behind(
    lowtide, database, history, tmp_path
):
    enrol(database, "a", "b", now=now())
    lowtide.environment |= {"LOWTIDE_TICK_SECONDS": "0.5"}
    with Receiver() as receiver, Parts(lowtide, tmp_path / "log") as parts:
        receiver.register(database, operator=False)
        run = parts.start("run")
        events = [*history, Post("stranger", "1", now(), MARKER)]
        told = lowtide("ingest", write_events(tmp_path / "history.jsonl", events)).stderr
        assert f"Took in {len(history)} of {len(events)} events" in told and "no_consent 1" in told
        eventually(lambda: len(opened(receiver)) == 2)

        started = {each["child"]: each["child_pid"] for each in parts.events("part_started")}
        os.kill(started["dispatcher"], signal.SIGKILL)
        eventually(lambda: len(parts.events("part_started")) > len(started))
        (serving,) = parts.events("serving_metrics")
        assert serving["host"] == "127.0.0.1"
        with httpx.Client(base_url=f"http://127.0.0.1:{serving['port']}", trust_env=False) as web:
            eventually(lambda: web.get("/healthz").status_code == 200)
            page = web.get("/metrics").text
            assert web.get("/").status_code == 404
        samples = {
            (sample.name, *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(page)
            for sample in family.samples
        }
        assert samples["lowtide_done_total", "posts"] == len(history)
        assert samples["lowtide_skipped_total", "no_consent"] == 1
        assert samples["lowtide_parts_running", "dispatcher"] == 1
        status = json.loads(lowtide("status", "--json").stdout)
        assert status["last_tick"] and status["model"] and status["device"]

        children = psutil.Process(run.pid).children()
        run.kill()
        assert not psutil.wait_procs(children, 60)[1]
        assert "No scheduler is running" in lowtide("status", ok=False).stdout
        assert MARKER not in parts.log.read_text() + page


def test_a_port_in_use_is_a_clear_error_before_anything_starts(lowtide, database):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = lowtide("run", "--metrics-port", taken.getsockname()[1], ok=False).stderr
    assert "LOWTIDE_METRICS_PORT" in error and "part_started" not in error
    assert count(database, "heartbeats") == 0


def test_run_once_delivers_even_when_another_job_fails(database, model, history, monkeypatch):
    enrol(database, "a", "b", now=now())
    Pipeline(database, model).process(history, now())

    def broken(*_):
        raise RuntimeError(MARKER)

    monkeypatch.setattr(feeding, "live_pipeline", broken)
    with Receiver() as receiver, pytest.raises(RuntimeError):
        receiver.register(database)
        scheduling.run_once(Settings(), database)
    assert opened(receiver) == [("b", True)]
    ((problem,),) = query(database, "SELECT problem FROM heartbeats WHERE part = 'job:tick'")
    assert problem.startswith("RuntimeError at ") and MARKER not in problem
