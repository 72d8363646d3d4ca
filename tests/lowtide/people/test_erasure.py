"""A withdrawn person leaves no trace, and nothing brings them back."""

import json
import logging
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from alerts import cases
from detectors.records.errors import LowtideError
from detectors.records.events import Post
from lowtide.people import consent, withdrawal
from lowtide.research.cache import FOLDER, Cache
from lowtide.service.dispatching import dispatcher
from store import backups, holdings
from stream.pipeline import Pipeline
from tests.support.cases import link
from tests.support.people import enrol, query
from tests.support.receiver import Receiver
from tests.support.traces import (
    FORM,
    HANDLE,
    MARKER,
    REF,
    TRACES,
    events_of,
    files_naming,
    tables_naming,
)

IMPERSONAL = {
    "activations",
    "alembic_version",
    "attempts",
    "endpoints",
    "heartbeats",
    "model_files",
    "model_service",
    "models",
    "password_tries",
    "routes",
    "streams",
    "staff",
    "staff_tokens",
    "totals",
    "trial",
    "withdrawals",
}
"""Tables that never hold anything about a participant. Every other must lead to `accounts`."""


def data_folder(database):
    ((oid,),) = query(database, "SELECT oid FROM pg_database WHERE datname = current_database()")
    with database.transaction() as connection:
        socket = connection.connection.driver_connection.info.host
    return Path(socket) / "base" / str(oid)


def test_every_table_is_erased_with_the_account_or_holds_no_one(database):
    enrol(database, "s1")
    with database.transaction() as connection:
        personal = holdings.export(connection, 1).keys()
        assert backups.layout(connection).keys() - personal == IMPERSONAL


def test_after_withdrawal_nothing_names_the_person(staff, database, model, caplog):
    caplog.set_level(logging.DEBUG)
    enrol(database, REF, consent_ref=FORM)
    enrol(database, "stays")
    link(database, REF, HANDLE, staff.now)
    staff("accounts", "update", REF, "--group", "north")
    cache = Cache(staff.settings.folder(FOLDER))
    cache.save("reader", REF, np.zeros(1))
    pipeline, events = Pipeline(database, model), events_of(REF, staff.now)
    sender = dispatcher(staff.settings, database)
    with Receiver() as receiver:
        receiver.register(database)
        pipeline.process([*events, Post("stays", "1", staff.now, "Nice day.")], staff.now)
        pipeline.tick(staff.now)
        sender.drain()
        urgent, episode = (item["alert"]["id"] for item in staff.json("alerts", "list"))
        assert MARKER in staff("alerts", "show", urgent, "--posts").stdout
        staff("alerts", "close", episode, "--outcome", "duplicate", "--note", f"{HANDLE} {REF}")
        query(database, "ANALYZE")
        query(database, "CHECKPOINT")
        assert tables_naming(database, MARKER) == {"posts"}
        assert files_naming(data_folder(database), MARKER)

        held = json.loads(staff("accounts", "export", REF).stdout)
        assert sum(MARKER in (post["text"] or "") for post in held["posts"]) == 100
        assert "Nice day" not in json.dumps(held)
        assert all(held[table] for table in ("edges", "scores", "notes", "deliveries", "audit"))

        receipt = staff.json("accounts", "withdraw", REF, "--yes")
        assert (receipt["told"], receipt["open_alerts"]) == ([receiver.name], ["urgent"])
        assert receipt["erased"]["posts"] == len(held["posts"])
        sender.drain()
    assert {"account": REF} in [body["data"] for body in receiver.bodies]
    assert pipeline.process(events, staff.now).skipped == {"no_consent": len(events)}

    for trace in (*TRACES, urgent, episode):
        assert tables_naming(database, trace) == set()
        assert files_naming(staff.settings.home, trace) == []
    query(database, "CHECKPOINT")
    assert files_naming(data_folder(database), MARKER) == []
    assert cache.load("reader", REF) is None
    assert query(database, "SELECT text FROM posts") == [("Nice day.",)]
    assert "evidence.viewed" in [entry["action"] for entry in staff.json("audit")]
    sent = b"".join(request.content for request in receiver.requests).decode()
    for outlet in (sent, caplog.text):
        assert MARKER not in outlet and HANDLE not in outlet


@pytest.mark.parametrize("moment", ["read", "score"])
def test_withdrawal_wins_against_a_batch_in_flight(staff, database, model, monkeypatch, moment):
    """Posts are read before the account is locked, and scored while it is."""
    enrol(database, REF)
    work, started = getattr(model, moment), []

    def interrupted(*arguments):
        if not started:
            details = {"actor": "amina", "now": staff.now}
            started.append(
                pool.submit(withdrawal.withdraw, staff.settings, database, REF, **details)
            )
            waiting = "SELECT 1 FROM pg_locks WHERE NOT granted"
            while not started[0].done() and not query(database, waiting):
                time.sleep(0.01)
        return work(*arguments)

    monkeypatch.setattr(model, moment, interrupted)
    with ThreadPoolExecutor(1) as pool:
        Pipeline(database, model).process(events_of(REF, staff.now)[-5:], staff.now)
    assert ("posts" in started[0].result().erased) == (moment == "score")
    assert tables_naming(database, MARKER) | tables_naming(database, REF) == set()


@pytest.mark.parametrize("look", [cases.profile, consent.export])
def test_a_look_that_meets_a_withdrawal_finds_no_such_account(staff, database, look):
    def looking():
        with database.transaction() as connection:
            look(connection, REF, actor="amina", now=staff.now)

    enrol(database, REF)
    with ThreadPoolExecutor(1) as pool, database.transaction() as connection:
        holdings.erase(connection, 1)
        looked = pool.submit(looking)
        while not looked.done() and not query(database, "SELECT 1 FROM pg_locks WHERE NOT granted"):
            time.sleep(0.01)
    with pytest.raises(LowtideError, match="No account"):
        looked.result()


def test_a_database_restored_by_other_means_is_mended_when_opened(staff, database):
    enrol(database, REF, "stays")
    staff("accounts", "withdraw", REF, "--yes")
    query(database, "DELETE FROM withdrawals")
    enrol(database, REF)
    assert [each["account"] for each in staff.json("accounts", "list")] == ["stays"]
    assert tables_naming(database, REF) == set()


def test_a_withdrawal_that_is_cut_short_is_finished_by_the_next_command(staff, database):
    enrol(database, REF)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(holdings, "erase", lambda *_: 1 / 0)
        staff("accounts", "withdraw", REF, "--yes")
    assert staff.json("accounts", "list") == []


def test_only_fresh_consent_brings_someone_back_and_never_their_old_posts(
    staff, database, model, tmp_path
):
    def table(*cells):
        path = tmp_path / "people.csv"
        path.write_text(f"account,consent_ref,consent_from\nother,f,\n{REF},{','.join(cells)}")
        return path

    today = str(staff.now.date())
    staff("accounts", "import", table(FORM, "2020-01-01"))
    staff("accounts", "withdraw", REF, "--yes")
    for stale in [(FORM, "2020-01-01"), (FORM, today), ("older", "2019-01-01"), ("older", "")]:
        assert f"line 3: {REF} withdrew" in staff.fails("accounts", "import", table(*stale))
    add = ("accounts", "add", REF, "--timezone", "UTC", "--consent-ref")
    assert "withdrew" in staff.fails(*add, FORM)

    assert "enrolled again" in staff("accounts", "import", table("fresh", today)).stderr
    assert staff.json("accounts", "import", table("fresh", today))["unchanged"] == 2
    assert "withdrew" in staff.fails("accounts", "import", table(FORM, "2020-01-01"))
    assert "withdrew" in staff.fails("accounts", "update", REF, "--consent-from", "2020-01-01")
    later = staff.now + timedelta(hours=1)
    replayed = [*events_of(REF, staff.now), Post(REF, "new", later, "Back again.")]
    Pipeline(database, model).process(replayed, later)
    assert query(database, "SELECT text FROM posts WHERE text IS NOT NULL") == [("Back again.",)]


def test_no_one_is_enrolled_without_the_key_that_tells_who_withdrew(staff, database, monkeypatch):
    enrol(database, REF)
    staff("accounts", "withdraw", REF, "--yes")
    moved = shutil.move(staff.settings.home / "withdrawals", staff.settings.home / "moved")
    add = ("accounts", "add", "new", "--timezone", "UTC", "--consent-ref", "f")
    assert "Cannot tell who has withdrawn" in staff.fails(*add)
    monkeypatch.setenv("LOWTIDE_WITHDRAWALS", f"{moved}-unmounted")
    assert "no folder" in staff.fails("accounts", "list")
    monkeypatch.setenv("LOWTIDE_WITHDRAWALS", str(moved))
    staff(*add)
