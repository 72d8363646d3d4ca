"""Status, doctor, set-aside messages, logs and the watchdog."""

import json
import os
import subprocess
import sys
import textwrap
from datetime import timedelta

import pytest
from pydantic import ValidationError

from detectors.records.events import Post
from lowtide.feeds import feeding
from lowtide.service import doctor
from lowtide.service.health import KAFKA, check
from lowtide.settings import Settings
from store import feeds, health
from store.database import Database
from stream import ingest, rejects
from stream.decoding import encode
from stream.pipeline import Pipeline
from tests.support.people import STATEMENT, at, enrol, query
from tests.support.receiver import Receiver
from tests.support.service import count, now

NOW = at(20)
MARKER = "zq-marker-7731"


def report(database, part, *arguments, at=NOW, **options):
    with database.transaction() as connection:
        health.report(connection, part, at, *arguments, **options)


@pytest.fixture
def problems(database):
    """The problems of a monitor whose parts all run, for the next hour."""
    for part in ("scheduler", "dispatcher", "worker"):
        report(database, part, instance="host:1", within=timedelta(hours=1))

    def find(minutes=0, **settings):
        found = check(Settings(**settings), database, NOW + timedelta(minutes=minutes))
        assert found.healthy == (not found.problems)
        return " ".join(found.problems)

    assert not find()
    return find


def test_silent_parts_are_a_problem_and_workers_only_with_kafka(problems):
    assert "No scheduler is running (last seen 60 min ago)" in problems(60)
    assert "worker" not in problems(60) and "No worker" in problems(60, kafka="broker")


def test_a_source_that_fails_or_falls_silent_is_a_problem(database, problems):
    report(database, "source:bluesky", "It cannot connect.")
    assert problems() == "The bluesky source: It cannot connect."
    report(database, "source:bluesky")
    assert not problems(4) and "not reported for 5 min" in problems(5)


def test_old_lag_and_jobs_that_fail_or_stop_are_problems(database, problems):
    report(database, KAFKA, detail={"lag": 7, "waiting_since": NOW - timedelta(minutes=4)})
    assert not problems(kafka="broker")
    report(database, KAFKA, detail={"waiting_since": NOW - timedelta(minutes=6)})
    assert "6 min behind, with 7 messages" in problems(kafka="broker")
    report(database, "job:retention")
    assert "retention job last ran 5 min ago" in problems(5)
    report(database, "job:retention", "Why.")
    assert problems() == "The retention job failed: Why."


def test_an_alert_that_does_not_arrive_is_a_problem(database, model, problems):
    enrol(database, "a")
    Pipeline(database, model).process([Post("a", "1", NOW, STATEMENT, lang="en")], NOW)
    assert "nowhere to go" in problems()
    with Receiver() as receiver:
        receiver.register(database, now=NOW)
    assert not problems(14) and "An alert has waited 20 min" in problems(20)


def test_an_ingest_that_died_is_a_problem(database, problems):
    enrol(database, "a")
    with database.transaction() as connection:
        feeds.mark(connection, "ingest:1", at(0), account_ids=[1], expires_at=NOW + ingest.HOLD)
    assert not problems(9) and "An ingest did not finish" in problems(11)


def test_garbage_is_a_warning_and_a_lost_post_a_problem(database, problems):
    rejects.record(database, [rejects.Reject(b"?", "bad_json", "why")], NOW)
    assert not problems()
    rejects.record(database, [rejects.Reject(b"?", "failed", "why")], NOW)
    assert "could not be processed: 1" in problems()


def test_status_warns_of_consent_that_is_about_to_end(staff, database, problems, monkeypatch):
    monkeypatch.setattr("lowtide.service.logs.silence", lambda: None)
    for days in (-1, 1, 13, 15):
        enrol(database, f"in {days}", consent_until=staff.now + timedelta(days=days))
    for part in ("scheduler", "dispatcher"):
        report(database, part, at=staff.now, instance="host:1")
    assert "Warning: Consent ends within 14 days for 2 accounts." in staff("status").stdout
    assert staff.json("status")["consent_ending"] == 2


def test_a_database_outage_is_reported_and_not_raised(tmp_path):
    found = check(Settings(), Database(f"host={tmp_path}"), NOW)
    assert not found.healthy and "database is unavailable" in found.problems[0]


def test_set_aside_messages_are_listed_retried_and_discarded(staff, database, model, monkeypatch):
    monkeypatch.setattr(feeding, "live_pipeline", lambda _, db, old: old or Pipeline(db, model))
    monkeypatch.setattr("lowtide.service.logs.silence", lambda: None)
    enrol(database, "a")
    sound = rejects.Reject(encode(Post("a", "1", now(), MARKER)), "failed", "why")
    garbage = rejects.Reject(MARKER.encode(), "bad_json", "why", key=b"a")
    rejects.record(database, [sound, garbage], now())

    listed = staff("set-aside", "list")
    assert "bad_json" in listed.stdout and MARKER not in listed.stdout
    assert "bad_json 1" in staff.fails("set-aside", "retry", "--all")
    assert query(database, "SELECT text FROM posts") == [(MARKER,)]
    assert query(database, "SELECT id, reason FROM set_aside") == [(2, "bad_json")]
    for which in ([], ["1"]):
        assert "set-aside list" in staff.fails("set-aside", "discard", *which)
    staff("set-aside", "discard", "2")
    assert count(database, "set_aside") == 0


def test_doctor_goes_on_after_a_check_that_fails(database, model, tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "load_model", lambda _: model)
    monkeypatch.setattr(doctor, "live_pipeline", lambda _, db: Pipeline(db, model))

    def results(**settings):
        return {each.check: each.result for each in doctor.examine(Settings(**settings))}

    sound = dict.fromkeys(("home", "database", "broker", "model", "device"), "ok")
    assert results(database_url=database.conninfo) == sound | {"endpoints": "warning"}
    assert results(
        database_url=f"host={tmp_path}", kafka="127.0.0.1:1", kafka_ca_file=tmp_path / "absent"
    ) == sound | {"database": "failed", "broker": "failed"}


def test_kafka_settings_are_checked():
    assert Settings(kafka="kafka://one, two:9093,[::1]:1").kafka == "one:9092,two:9093,[::1]:1"
    for wrong in ({"kafka": "https://one"}, {"kafka": "one:70000"}, {"kafka_username": "only"}):
        with pytest.raises(ValidationError):
            Settings(**wrong)


def run_python(script, lowtide):
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), MARKER],
        env=os.environ | lowtide.environment,
        capture_output=True,
        text=True,
        check=True,
    )


def test_no_library_or_exception_can_put_text_in_the_log(lowtide):
    script = """
        import logging, sys, threading, warnings
        from lowtide.service import logs

        text = sys.argv[1]
        logs.configure("test", "debug")
        for name in ("faust", "aiokafka.conn", "kafka", "httpx", "sqlalchemy.engine", "asyncio"):
            logging.getLogger(name).error(f"{text} %r", KeyError(text))
        warnings.warn(text)
        logging.getLogger("stream").error("ours", exc_info=ValueError(text), extra={"posts": 2})
        thread = threading.Thread(target=int, args=[text])
        thread.start()
        thread.join()
    """
    log = run_python(script, lowtide).stderr
    lines = [json.loads(line) for line in log.splitlines()]
    assert MARKER not in log
    assert [line["event"] for line in lines] == ["library", "library", "ours", "thread_died"]
    assert (lines[0]["error"], lines[2]["posts"]) == ("KeyError", 2)


def test_a_part_that_stalls_starts_afresh_but_one_that_waits_out_an_outage_does_not(lowtide):
    script = """
        import os, time
        from lowtide.service import parts
        from lowtide.settings import load_settings
        from store.database import Unavailable

        if os.environ.get("AGAIN"):
            raise SystemExit(print("afresh"))
        os.environ["AGAIN"] = "1"
        settings = load_settings().model_copy(update={"stall_seconds": 1.5})
        outage = iter(range(4))

        def action():
            if next(outage, None) is not None:
                raise Unavailable("away")

        with parts.running(settings, "test") as part:
            part.beat()
            part.patience(lambda: time.sleep(0.2) or action())
            print("waited", flush=True)
            time.sleep(100)
    """
    done = run_python(script, lowtide)
    assert done.stdout.split() == ["waited", "afresh"] and "main_stalled" in done.stderr
