"""Outages, events that break the pipeline, and holds on ticks."""

from contextlib import contextmanager
from datetime import timedelta

import pytest

from detectors.records.events import Post
from store import health, set_aside
from store.database import Unavailable
from stream import ingest, ticks
from stream.archives import open_archives
from stream.batching import batched
from stream.patience import Patience
from tests.support.people import at, enrol, query, timeline
from tests.support.service import count, new_intake, write_events

NOW = at(20)
MARKER = "zq-marker-7731"


@pytest.fixture
def intake(database, model):
    enrol(database, "a", "b")
    return new_intake(database, model, lambda: NOW, Patience(60))


def test_only_the_event_that_breaks_a_batch_is_set_aside(database, intake):
    query(database, f"ALTER TABLE posts ADD CHECK (text <> '{MARKER}')")
    posts = timeline("a", range(6))
    events = [*posts[:7], Post("a", "bad", posts[7].at, MARKER), *posts[7:]]

    outcomes = list(intake.feed(batched(events, 5)))

    assert [outcome.skipped["failed"] for outcome in outcomes] == [0, 1, 0, 0]
    assert count(database, "posts") == len(posts)
    with database.transaction() as connection:
        (entry,) = set_aside.entries(connection)
        assert MARKER.encode() in set_aside.payload(connection, entry.id)
        assert health.totals(connection)["done"]["posts"] == len(posts)
    assert (entry.account, entry.reason) == ("a", "failed")
    assert entry.detail.startswith("CheckViolation at ") and MARKER not in entry.detail


def test_a_broken_model_is_not_blamed_on_the_events(database, model, intake, monkeypatch):
    def broken(_):
        raise RuntimeError("the device is gone")

    monkeypatch.setattr(model.reader, "read", broken)
    with pytest.raises(RuntimeError, match="device"):
        list(intake.feed(batched(timeline("a", range(2)), 3)))
    assert count(database, "set_aside") == 0


def test_an_outage_pauses_and_sets_nothing_aside(database, intake, monkeypatch):
    transaction, calls = database.transaction, iter(range(1000))

    @contextmanager
    def flaky():
        if next(calls) in (2, 3, 9, 15):
            raise Unavailable("away")
        with transaction() as connection:
            yield connection

    monkeypatch.setattr(database, "transaction", flaky)
    assert len(list(intake.feed(batched(timeline("a", range(6)), 3)))) == 6
    assert next(calls) > 15
    assert (count(database, "posts"), count(database, "set_aside")) == (18, 0)


def test_a_failure_of_the_source_is_raised_after_what_it_gave(database, intake):
    def source():
        yield timeline("a", [0])
        raise OSError("the disk")

    with pytest.raises(OSError, match="disk"):
        list(intake.feed(source()))
    assert count(database, "posts") == 3


def test_a_source_name_that_is_free_text_stays_out_of_the_totals(database, intake):
    intake.take(
        [Post("a", "1", at(1), "Hi", source=MARKER), Post("a", "2", at(2), "Hi", source="x")]
    )
    with database.transaction() as connection:
        newest = health.totals(connection)[health.NEWEST_POST]
    assert newest == {"other": at(1).timestamp(), "x": at(2).timestamp()}


def test_a_plan_leaves_out_an_account_that_has_moved_since(database, intake):
    intake.take(timeline("a", [0]) + timeline("b", [0]))
    planned = ticks.plan(database, NOW)
    intake.take(timeline("a", [1]))
    assert ticks.carry_out(intake, planned, lambda: None)["days_closed"] == 20
    assert [due.account_id for due in ticks.plan(database, NOW).due] == [1]


@pytest.mark.parametrize("rerun_as", ["first", "renamed"])
def test_an_ingest_holds_its_accounts_until_it_or_a_rerun_ends(
    database, intake, tmp_path, rerun_as
):
    intake.take(timeline("b", [0]))
    path = write_events(tmp_path / "history.jsonl", timeline("a", range(4)))

    def due(moment=NOW):
        return [each.account_id for each in ticks.plan(database, moment).due]

    def run(name, moment, on_progress):
        with open_archives([path], now=NOW, scratch=tmp_path) as archive:
            options = {"batch_size": 3, "clock": lambda: moment, "patience": Patience(0)}
            sink = ingest.DirectSink(intake)
            ingest.ingest(database, sink, archive, name=name, on_progress=on_progress, **options)

    def interrupt(_):
        assert due() == [2]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("first", NOW, interrupt)
    assert due(NOW + ingest.HOLD - timedelta(seconds=1)) == [2]
    assert due(NOW + ingest.HOLD) == [1, 2]
    run(rerun_as, NOW + timedelta(hours=rerun_as == "renamed"), lambda _: None)
    assert due() == [1, 2] and count(database, "posts") == 15
