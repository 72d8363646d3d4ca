"""The pipeline on real Postgres with the real model."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from detectors.records.events import Delete, Post, Reply
from detectors.records.tallies import COLUMN, HOUR_BINS, span
from store import days, feeds, timelines
from stream.batching import batched
from stream.pipeline import Pipeline
from tests.support.people import EVERYDAY, STATEMENT, SYMPTOMS, at, enrol, query, timeline

LATER = at(400)


@pytest.fixture
def pipeline(database, model):
    enrol(database, "a", "b")
    return Pipeline(database, model)


def post(id_, day, hour=12, text=EVERYDAY[0], account="a", **more):
    return Post(account, id_, at(day, hour), text, lang="en", **more)


def feed(pipeline, events, size=2000):
    """As a live service would: each batch arrives when its last event happens."""
    for batch in batched(events, size):
        pipeline.process(batch, max((event.at for event in batch if event.at), default=LATER))


def day_rows(database):
    with database.transaction() as connection:
        keys, packed = days.load(connection, range(1, 10))
    return dict(zip(keys, packed, strict=True))


def volumes(database):
    return {
        day - at(0).toordinal(): int(days.unpack(row[None]).tallies[0, COLUMN["posts"]])
        for (_, day), row in day_rows(database).items()
    }


def scores(database):
    return query(database, "SELECT account_id, day, state, risk FROM scores ORDER BY 1, 2")


def notices(database):
    return query(database, "SELECT type, severity, state FROM outbox ORDER BY position")


def assert_same_results(one, other):
    assert [row[:3] for row in scores(one)] == [row[:3] for row in scores(other)]
    for mine, theirs in zip(scores(one), scores(other), strict=True):
        assert mine[3] == pytest.approx(theirs[3], abs=0.005)
    for table in ("SELECT id FROM outbox", "SELECT (account_id, id, text)::text FROM posts"):
        assert sorted(query(one, table)) == sorted(query(other, table))
    mine, theirs = day_rows(one), day_rows(other)
    assert mine.keys() == theirs.keys()
    for key, row in mine.items():
        ours, others = days.unpack(row[None]), days.unpack(theirs[key][None])
        np.testing.assert_array_equal(ours.network, others.network)
        np.testing.assert_array_equal(ours.tallies[:, :7], others.tallies[:, :7])


def test_without_consent_nothing_is_encoded_or_stored(database, model, monkeypatch):
    enrol(database, "a", consent_from=at(1), consent_until=at(5), consent_sources=["bluesky"])
    query(
        database, "UPDATE accounts SET pauses = tstzmultirange(tstzrange(:a, :b))", a=at(2), b=at(3)
    )
    seen = []
    read = model.reader.read
    monkeypatch.setattr(model.reader, "read", lambda texts: seen.extend(texts) or read(texts))
    pipeline = Pipeline(database, model)
    events = [
        post("stranger", 1, 13, account="nobody", source="bluesky"),
        post("early", 0, source="bluesky"),
        post("elsewhere", 1, 13),
        post("paused", 2, 13, source="bluesky"),
        post("allowed", 3, 13, EVERYDAY[1], source="bluesky"),
    ]
    outcome = pipeline.process(events, at(4))
    assert outcome.skipped == dict.fromkeys(
        ("no_consent", "before_consent", "source_not_consented", "paused"), 1
    )
    late = pipeline.process([post("after expiry", 4, source="bluesky")], at(6))
    assert late.skipped == {"consent_expired": 1}
    assert seen == [EVERYDAY[1]]
    assert query(database, "SELECT id FROM posts") == [("allowed",)]

    pipeline.process([Delete("a", "allowed")], at(6))
    assert query(database, "SELECT text FROM posts") == [(None,)]


def test_a_post_closes_earlier_days_and_the_open_day_is_provisional(pipeline, database):
    feed(pipeline, timeline("a", range(5)))
    assert [row[1] for row in scores(database)] == [at(day).date() for day in range(4)]
    assert scores(database)[0][2:] == ("too_little_data", None)
    [(state, risk)] = query(database, "SELECT state, risk FROM timelines")
    assert state == "scored"
    assert 0 <= risk < pipeline.model.thresholds.close


def test_repeats_edits_and_deletions(pipeline, database):
    first, edit = post("p", 0), post("p", 0, text=EVERYDAY[1], edited_at=at(0, 13))
    assert pipeline.process([first, first], LATER).skipped == {"duplicate": 1}
    assert pipeline.process([edit, first], LATER).skipped == {"duplicate": 1}
    assert query(database, "SELECT text FROM posts") == [(EVERYDAY[1],)]
    assert volumes(database) == {0: 1}

    pipeline.process([Delete("a", "p"), Delete("a", "not yet seen")], LATER)
    again = pipeline.process([edit, post("not yet seen", 0)], LATER)
    assert again.skipped == {"deleted": 2}
    assert query(database, "SELECT DISTINCT text, reading FROM posts") == [(None, None)]
    [row] = day_rows(database).values()
    np.testing.assert_array_equal(row, days.blank(1, pipeline.model.reader.width)[0])


def test_a_late_post_corrects_its_day_but_no_closed_score(pipeline, database):
    feed(pipeline, timeline("a", range(31)))
    before = scores(database)
    late = [post("in", 3, text=SYMPTOMS[0]), post("out", 2, text=SYMPTOMS[0])]
    assert pipeline.process(late, at(30, 20)).skipped == {"too_old": 1}
    assert scores(database) == before
    assert volumes(database) == {3: 4} | dict.fromkeys(range(4, 31), 3)
    assert query(database, "SELECT min(day) FROM posts") == [(at(3).date(),)]


def test_ticks_stop_once_the_window_is_empty(pipeline, database):
    feed(pipeline, timeline("a", range(5)))
    assert pipeline.tick(at(5, 0) - timedelta(seconds=1)).done["days_closed"] == 0
    assert pipeline.tick(at(5, 0)).done["days_closed"] == 1
    pipeline.tick(LATER)
    assert scores(database)[-1][1:] == (at(4 + 27).date(), "quiet", None)
    assert query(database, "SELECT count(*) FROM posts") == [(0,)]
    assert volumes(database) == {}
    assert not pipeline.tick(at(500)).done


def test_a_feed_that_lags_is_not_silence(pipeline, database):
    feed(pipeline, timeline("a", [0]) + timeline("b", [0]))
    with database.transaction() as connection:
        feeds.mark(connection, "mastodon", at(2), account_ids=[1])
        feeds.mark(connection, "ingest", at(0), expires_at=at(9))
    closed = "SELECT closed_through FROM timelines ORDER BY account_id"
    pipeline.tick(at(8))
    assert query(database, closed) == [(at(-1).date(),)] * 2
    pipeline.tick(at(10))
    assert query(database, closed) == [(at(1).date(),), (at(9).date(),)]


def test_days_are_local_across_a_change_of_the_clocks(database, model):
    enrol(database, "a", timezone="Europe/Helsinki")
    times = ["2025-03-29T21:30Z", "2025-03-29T22:00Z", "2025-03-30T20:59Z", "2025-03-30T21:30Z"]
    events = [Post("a", time, datetime.fromisoformat(time), "tea") for time in times]
    Pipeline(database, model).process(events, LATER)
    hours = {
        date.fromordinal(day).day: days.unpack(row[None]).tallies[0, span(HOUR_BINS)].tolist()
        for (_, day), row in day_rows(database).items()
    }
    assert hours == {
        29: [0, 0, 0, 0, 0, 0, 0, 1],
        30: [1, 0, 0, 0, 0, 0, 0, 1],  # a day of 23 hours
        31: [1, 0, 0, 0, 0, 0, 0, 0],
    }


def test_the_reply_graph_follows_its_edges_and_names_no_one(pipeline, database):
    def two_hop_size():
        [row] = day_rows(database).values()
        return days.unpack(row[None]).network[0, 4]

    pipeline.process([post("p", 0, reply_to="friend")], LATER)
    assert np.isnan(two_hop_size())
    pipeline.process([Reply("a", "r", at(0, 13), "friend", "a")], LATER)
    assert two_hop_size() == 1
    assert "friend" not in str(query(database, "SELECT * FROM posts, edges"))
    pipeline.process([Delete("a", "r")], LATER)
    assert np.isnan(two_hop_size())


@pytest.mark.parametrize("change", ["UPDATE timelines SET reading_id = 'another'", "zone"])
def test_a_new_reader_or_zone_reads_the_window_again(new_database, model, change):
    events = [*timeline("a", range(4)), Reply("a", "r", at(3, 23), "friend", "a")]
    last = [post("last", 4, reply_to="friend")]
    fresh, changed = new_database(), new_database()
    enrol(fresh, "a", timezone="Asia/Tokyo")
    feed(Pipeline(fresh, model), events + last)

    enrol(changed, "a", timezone="UTC" if change == "zone" else "Asia/Tokyo")
    feed(Pipeline(changed, model), events)
    query(changed, "UPDATE days SET sums = ''")
    query(changed, "UPDATE accounts SET timezone = 'Asia/Tokyo'" if change == "zone" else change)
    feed(Pipeline(changed, model), last)
    assert volumes(changed) == volumes(fresh) == {0: 2, 1: 3, 2: 3, 3: 3, 4: 2}
    for key, row in day_rows(fresh).items():
        np.testing.assert_allclose(day_rows(changed)[key][7:], row[7:], atol=3)
        np.testing.assert_array_equal(day_rows(changed)[key][:7], row[:7])


@st.composite
def messy_streams(draw):
    """Events as a live service might get them: late, repeated, edited and deleted."""
    events, day = [], 0
    for _ in range(draw(st.integers(10, 45))):
        day += draw(st.sampled_from([0, 0, 0, 1, 1, 1, 3, 31]))
        account, id_ = draw(st.sampled_from("aab")), str(draw(st.integers(0, 25)))
        written = day - draw(st.sampled_from([0, 0, 0, 0, 1, 5, 27, 28]))
        text = draw(st.sampled_from([*EVERYDAY[:2], *SYMPTOMS[:2], STATEMENT]))
        hour = draw(st.integers(0, 23))
        new = post(id_, written, hour, text, account, reply_to=draw(st.sampled_from([None, "x"])))
        options = [new] * 4 + [
            replace(new, edited_at=at(day, 23.5)),
            Delete(account, id_, draw(st.sampled_from([None, at(day)]))),
            Reply(account, f"r{id_}", at(written, hour), "x", account),
            Delete(account, f"r{id_}"),
        ]
        events.append(draw(st.sampled_from(options)))
    return events


@settings(max_examples=15, phases=[Phase.generate])
@given(messy_streams(), st.integers(2, 50))
def test_any_batching_equals_one_event_at_a_time(new_database, model, events, size):
    databases = [new_database(), new_database()]
    for database, each in zip(databases, (1, size), strict=True):
        enrol(database, "a", "b", timezone="America/St_Johns")
        for _ in Pipeline(database, model).stream(batched(events, each), lambda _: at(2000)):
            pass
        database.engine.dispose()
    assert_same_results(*databases)
    counted = "SELECT account_id, day, count(*) FROM posts WHERE text IS NOT NULL GROUP BY 1, 2"
    assert {(id_, day.toordinal()): n for id_, day, n in query(databases[1], counted)} == {
        key: n for key, row in day_rows(databases[1]).items() if (n := row[7 + COLUMN["posts"]])
    }
    for database in databases:
        database.engine.dispose()


def test_the_baseline_is_the_same_in_any_batches_and_takes_no_day_during_an_alert(
    new_database, model
):
    events = timeline("a", range(170), unwell=range(50, 75))
    databases = [new_database(), new_database()]
    for database, size in zip(databases, (11, 2000), strict=True):
        enrol(database, "a")
        feed(Pipeline(database, model), events, size)
    assert_same_results(*databases)
    small, large = (
        np.frombuffer(query(database, "SELECT baseline FROM timelines")[0][0])
        for database in databases
    )
    np.testing.assert_allclose(small, large, rtol=1e-3, atol=1e-3)
    [(open_for,)] = query(databases[0], "SELECT resolved_at - opened_at FROM alerts")
    assert small[0] == 169 - 27 - open_for.days


def test_two_workers_with_the_same_batch_store_it_once(pipeline, database, model):
    events = timeline("a", range(20), unwell=range(20)) + timeline("b", range(20))
    with ThreadPoolExecutor() as pool:
        workers = [pipeline, Pipeline(database, model)]
        outcomes = list(pool.map(lambda worker: worker.process(events, at(19, 23)), workers))
    assert sum(outcome.done["posts"] for outcome in outcomes) == len(events)
    assert query(database, "SELECT count(*) FROM alerts") == [(1,)]


def test_a_failure_before_the_commit_leaves_nothing(pipeline, database, monkeypatch):
    events = [*timeline("a", range(20), unwell=range(20)), post("u", 19, 23, STATEMENT)]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(timelines, "save", lambda *_: 1 / 0)
        pipeline.process(events, at(20))
    for table in ("posts", "days", "scores", "alerts", "outbox"):
        assert query(database, f"SELECT count(*) FROM {table}") == [(0,)]
    assert pipeline.process(events, at(20)).done["posts"] == len(events)
    assert [type_ for type_, *_ in notices(database)].count("alert.opened") == 2


@pytest.mark.parametrize(
    ("change", "stored"),
    [
        ("DELETE FROM accounts", []),
        ("UPDATE accounts SET pauses = '{[2020-01-01,)}'", []),
        ("UPDATE accounts SET timezone = 'Asia/Tokyo'", [(at(1).date(),)]),
    ],
)
def test_a_change_while_a_batch_is_being_read_wins(pipeline, database, monkeypatch, change, stored):
    read, changed = pipeline.model.read, threading.Event()

    def read_and_change(*arguments):
        if not changed.is_set():
            changed.set()
            query(database, change)
        return read(*arguments)

    monkeypatch.setattr(pipeline.model, "read", read_and_change)
    pipeline.process([post("p", 0, 20)], LATER)
    assert query(database, "SELECT day FROM posts") == stored


class TestEpisodes:
    def test_one_alert_with_its_risk_days_and_no_text(self, pipeline, database):
        feed(pipeline, timeline("a", range(60), unwell=range(30, 60)) + timeline("b", range(60)))
        [(body,)] = query(database, "SELECT body FROM outbox WHERE type = 'alert.opened'")
        data = json.loads(body)["data"]
        assert data["account"] == "a"
        assert json.loads(body)["timestamp"] == f"{data['day']}T23:59:59Z"
        assert all(f"{at(30):%F}" <= risky["day"] <= data["day"] for risky in data["risk_days"])
        assert data["risk_days"] and data["themes"]
        assert not any(text in body for text in SYMPTOMS)

    def test_silence_is_told_and_never_resolves(self, pipeline, database):
        feed(pipeline, timeline("a", range(20), unwell=range(20)), size=5)
        pipeline.tick(at(30))
        pipeline.tick(LATER)
        assert notices(database)[-1][::2] == ("alert.quiet", "ready")
        assert query(database, "SELECT resolved_at FROM alerts") == [(None,)]

    def test_a_silence_that_is_already_over_is_not_told(self, pipeline, database):
        feed(pipeline, timeline("a", [*range(20), 40], unwell=range(20)), size=5)
        assert notices(database)[-1][::2] == ("alert.quiet", "history")

    def test_deleting_the_evidence_does_not_resolve(self, pipeline, database):
        events = timeline("a", range(20), unwell=range(20))
        feed(pipeline, events)
        feed(pipeline, [Delete("a", e.id, at(19, 23)) for e in events if e.text in SYMPTOMS])
        feed(pipeline, timeline("a", range(20, 45)))
        assert query(database, "SELECT resolved_at FROM alerts") == [(None,)]
        feed(pipeline, timeline("a", range(45, 60)))
        assert notices(database)[-1][0] == "alert.resolved"

    def test_history_is_held_and_then_only_what_is_still_open_is_sent(self, pipeline, database):
        unwell = {*range(10, 30), *range(100, 120)}
        events = timeline("a", range(120), unwell=unwell)
        events += [post("old", 119, 23, STATEMENT, "b"), post("new", 122, 23, STATEMENT, "b")]
        now = at(124)
        for batch in batched(events, 150):
            pipeline.process(batch, now)
        urgent = [state for _, severity, state in notices(database) if severity == "urgent"]
        assert urgent == ["history", "ready"]
        episodes = """
            SELECT DISTINCT resolved_at IS NULL, state FROM alerts
            JOIN outbox ON alert_id = alerts.id WHERE alerts.severity <> 'urgent' ORDER BY 1
        """
        assert query(database, episodes) == [(False, "held"), (True, "held")]
        pipeline.tick(now)
        assert query(database, episodes) == [(False, "history"), (True, "ready")]


class TestUrgent:
    def test_raised_at_once_whatever_the_state_and_kept_after_deletion(self, pipeline, database):
        pipeline.process([post("u", 0, 9, STATEMENT), Delete("a", "u")], at(0, 10))
        [(body, state)] = query(database, "SELECT body, state FROM outbox")
        assert state == "ready"
        assert json.loads(body)["timestamp"] == "2025-01-06T09:00:00Z"
        assert json.loads(body)["data"]["risk_days"] == [{"day": "2025-01-06", "weight": 1.0}]
        assert query(database, "SELECT severity, closed_at FROM alerts") == [("urgent", None)]

    def test_a_repost_or_an_edit_is_no_new_statement(self, pipeline, database):
        statement = post("u", 0, 9, STATEMENT)
        repost = post("r", 0, 9, STATEMENT, "b", repost=True)
        feed(pipeline, [repost, statement, replace(statement, edited_at=at(0, 20))])
        assert query(database, "SELECT statements FROM alerts") == [(1,)]

    def test_each_statement_notifies_again_grouped_over_hours(self, pipeline, database):
        feed(pipeline, [post(str(hour), 0, hour, STATEMENT) for hour in (1, 2, 3.5, 4, 12)])
        counts = "SELECT statements FROM alerts ORDER BY opened_at"
        assert query(database, counts) == [(3,), (1,), (1,)]
        query(database, "UPDATE alerts SET acknowledged_at = :now", now=datetime.now(UTC))
        feed(pipeline, [post("after it was seen", 0, 12.5, STATEMENT)])
        assert len(notices(database)) == 4

    def test_a_recent_statement_never_hides_behind_one_in_history(self, pipeline, database):
        pipeline.process([post(str(hour), 0, hour, STATEMENT) for hour in (11, 13)], at(3, 12))
        assert [state for *_, state in notices(database)] == ["history", "ready"]

    def test_an_outage_does_not_turn_a_statement_into_history(self, pipeline, database):
        feed(pipeline, [post("p", 0)])
        pipeline.process([post("u", 1, 9, STATEMENT)], at(9))
        assert notices(database) == [("alert.opened", "urgent", "ready")]
