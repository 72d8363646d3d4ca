"""Dispatchers that keep running: side by side, killed, and through an outage."""

import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from alerts import dispatcher
from alerts.policy import Severity, Turn


@contextmanager
def running(service):
    stop, beat = threading.Event(), threading.Event()
    thread = threading.Thread(target=service.dispatcher().run, args=(stop, beat.set))
    thread.start()
    try:
        assert beat.wait(30)
        yield beat
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()


def test_a_commit_wakes_it_and_a_hung_endpoint_delays_no_other(service, monkeypatch):
    monkeypatch.setattr(dispatcher, "LOOK_EVERY_S", 3600)
    service.settings = {"delivery_timeout_s": 60}
    release = threading.Event()
    hung = [service.receiver(lambda _: release.wait() and 204) for _ in range(16)]
    healthy = service.receiver()
    with running(service):
        try:
            for number in (1, 2, 3):
                service.turn(f"a{number}")
                healthy.wait(number, timeout=30)
            assert not any(each.accepted for each in hung)
        finally:
            release.set()
        assert all(each.wait(3) == healthy.bodies for each in hung)


def test_several_dispatchers_send_each_event_once_and_in_order(service):
    receivers = [service.receiver(), service.receiver()]
    refs = [f"a{number}" for number in range(8)]
    with running(service), running(service), running(service):
        for ref in refs:
            service.turn(ref)
            service.turn(ref, Turn.ESCALATED, Severity.HIGH)
            service.turn(ref, Turn.RESOLVED, Severity.HIGH)
        for receiver in receivers:
            receiver.wait(24)
    for receiver in receivers:
        assert len(receiver.requests) == 24
        for ref in refs:
            types = [body["type"] for body in receiver.bodies if body["data"]["account"] == ref]
            assert types == ["alert.opened", "alert.escalated", "alert.resolved"]


def test_a_database_outage_pauses_and_resumes(service, monkeypatch, caplog):
    monkeypatch.setattr(dispatcher, "LOOK_EVERY_S", 0.05)
    conninfo = service.database.conninfo
    name = conninfo_to_dict(conninfo)["dbname"]
    admin = psycopg.connect(make_conninfo(conninfo, dbname="template1"), autocommit=True)

    def outage(_):
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        ending = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s"
        admin.execute(ending, [name])
        return 204

    receiver = service.receiver(outage)
    service.turn("a1")
    service.turn("a2")
    with admin:
        stop, beats = threading.Event(), []

        def beat():
            if "dispatcher.paused" in caplog.text:
                beats.append(len(receiver.requests))
                if len(beats) == 3:
                    admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
            if len(receiver.bodies) == 2:
                stop.set()

        service.dispatcher().run(stop, beat)
    assert beats[:3] == [1, 1, 1]
    assert receiver.requests[0].id == receiver.requests[1].id  # its answer was never written down
    assert service.states() == [("delivered", None)] * 2


KILLED = """
import os, signal, sys
from datetime import datetime
from importlib import import_module
from lowtide.service.dispatching import dispatcher
from lowtide.settings import Settings
from store.database import Database

conninfo, now, *steps = sys.argv[1:]
for step in steps:
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    module, name = step.split(":")
    real = getattr(import_module(module), name)
    def die(*arguments):
        real(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)
    setattr(import_module(module), name, die)
    it = dispatcher(Settings(), Database(conninfo), lambda: datetime.fromisoformat(now))
    while True:
        it.drain()
"""


@pytest.mark.timeout(120)
def test_a_kill_at_any_step_loses_nothing(service):
    receiver = service.receiver()
    service.urgent()
    steps = [
        *("store.deliveries:queue", "store.outbox:settle", "store.pages:save"),
        *("store.deliveries:count_attempt", "alerts.sending:_sign"),
        *("store.endpoints:note_success", "store.deliveries:end"),
    ]
    arguments = [service.database.conninfo, service.now.isoformat(), *steps]
    killed = subprocess.run([sys.executable, "-c", KILLED, *arguments], capture_output=True)
    assert killed.stdout.split() == [b"%d" % -signal.SIGKILL] * len(steps), killed.stderr
    assert service.states() == [("pending", None)]
    with running(service):
        receiver.wait_until(lambda: len(receiver.accepted) == 3)
    assert len(receiver.bodies) == 1
    assert service.states() == [("delivered", None)]
