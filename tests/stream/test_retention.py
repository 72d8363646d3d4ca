"""What the wall clock erases, and what it must leave."""

from datetime import timedelta

import pytest

from detectors.records.events import Delete, Post, Reply
from store import feeds
from stream import rejects, retention
from stream.decoding import encode
from stream.pipeline import Pipeline
from tests.support.people import STATEMENT, at, enrol, query, timeline
from tests.support.service import count

KEEP = timedelta(days=365)


@pytest.fixture
def pipeline(database, model):
    """One account with posts and edges on days 0 to 9, as it stands on day 9."""
    enrol(database, "a")
    edges = [Reply("a", f"r{day}", at(day, 18), "someone", "a") for day in range(10)]
    pipeline = Pipeline(database, model)
    pipeline.process(sorted(timeline("a", range(10)) + edges, key=lambda e: e.at), at(9, 20))
    return pipeline


def oldest_days(database):
    """The first day that is left in each table of the window."""
    firsts = (
        query(database, f"SELECT min(day) FROM {t}")[0][0] for t in ("posts", "edges", "days")
    )
    return {first and (first - at(0).date()).days for first in firsts}


@pytest.mark.parametrize(
    "lapse", ["consent_until = :at", "pauses = tstzmultirange(tstzrange(:at, NULL))"]
)
def test_a_paused_or_expired_account_keeps_exactly_the_window(database, pipeline, lapse):
    query(database, f"UPDATE accounts SET {lapse}", at=at(10))
    for today, oldest in ((27, 0), (28, 1), (33, 6), (37, None)):
        retention.enforce(database, at(today), KEEP)
        assert oldest_days(database) == {oldest}
    assert count(database, "scores") == 9


def test_the_window_is_the_accounts_own_days(database, model):
    enrol(database, "a", timezone="Pacific/Kiritimati", consent_until=at(5))
    Pipeline(database, model).process([Post("a", "1", at(0, 9), "Late at night.")], at(0, 9))
    retention.enforce(database, at(27, 9.9), KEEP)
    assert count(database, "posts") == 1
    retention.enforce(database, at(27, 10), KEEP)  # midnight at UTC+14
    assert count(database, "posts") == 0


def test_a_stalled_account_is_cut_back_once_it_has_stood_still_for_the_grace(database, pipeline):
    retention.enforce(database, at(30), KEEP)
    pipeline.process(timeline("a", [10]), at(32))  # it is being fed after all
    for today, oldest in ((32, 0), (32.4, 0), (33, 6)):
        retention.enforce(database, at(today), KEEP)
        assert oldest_days(database) == {oldest}


def test_a_monitor_that_was_off_may_catch_up_first(database, pipeline):
    pipeline.process(timeline("a", range(10, 28)), at(27, 20))
    for today in (27.4, 40):
        retention.enforce(database, at(today), KEEP)
    assert oldest_days(database) == {0}


def test_a_history_that_is_being_ingested_is_left_whole(database, pipeline):
    with database.transaction() as connection:
        feeds.mark(connection, "ingest:1", at(0), account_ids=[1], expires_at=at(110))
    for today, oldest in ((100, 0), (109, 0), (110, None)):
        retention.enforce(database, at(today), KEEP)
        assert oldest_days(database) == {oldest}
    assert count(database, "feeds") == 0


def test_edges_go_on_time_after_the_accounts_own_window_has_emptied(database, pipeline):
    pipeline.process([Reply("a", "late", at(50), "someone", "a")], at(50))
    retention.enforce(database, at(77), KEEP)
    assert count(database, "edges") == 1
    retention.enforce(database, at(78), KEEP)
    assert oldest_days(database) == {None}


def test_tombstones_and_set_aside_messages_last_one_window(database, model):
    enrol(database, "a")
    Pipeline(database, model).process([Delete("a", "never-seen")], at(10))
    reject = rejects.Reject(encode(Post("a", "1", at(0), "Words.")), "failed", "why")
    rejects.record(database, [reject], at(10))
    for today, tombstones, payloads in ((27, 1, [True]), (28, 1, [False]), (39, 0, [])):
        retention.enforce(database, at(today), KEEP)
        assert count(database, "posts") == tombstones
        kept = query(database, "SELECT payload IS NOT NULL FROM set_aside")
        assert [row[0] for row in kept] == payloads


def test_a_message_from_before_consent_keeps_no_bytes_even_if_it_gives_no_time(database):
    enrol(database, "a", consent_from=at(5))
    sent = [rejects.Reject(b"?", "bad_json", "", None, b"a", at(day).timestamp()) for day in (4, 6)]
    rejects.record(database, sent, at(10))
    assert query(database, "SELECT payload FROM set_aside ORDER BY id") == [(None,), (b"?",)]


def test_scores_and_finished_alerts_go_after_the_stated_time(database, model):
    enrol(database, "a", "b")
    enrol(database, "new", now=at(300))
    events = timeline("a", range(20), unwell=range(20)) + timeline("new", range(5))
    events += [Post(ref, "s", at(19, 23), STATEMENT, lang="en") for ref in "ab"]
    Pipeline(database, model).process(events, at(20))
    query(database, "UPDATE alerts SET closed_at = :at WHERE account_id = 1", at=at(21))

    assert retention.enforce(database, at(375), KEEP)["scores"] == 10
    assert count(database, "alerts") == 3
    retention.enforce(database, at(400), KEEP)
    assert query(database, "SELECT DISTINCT account_id FROM scores") == [(3,)]
    # An episode that is still open stays, and so does an alert that no one has closed.
    left = "SELECT account_id, severity = 'urgent' FROM alerts ORDER BY 1"
    assert query(database, left) == [(1, False), (2, True)]
