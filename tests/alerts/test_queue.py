from datetime import timedelta

import pytest
from sqlalchemy.exc import DBAPIError

from alerts import cases, queue
from alerts.desk import Desk, Refused
from store import audit, coverage, people
from store.casework import Selection
from store.consent import NoSuchAccount
from store.coverage import Outcome
from store.standing import Standing
from tests.support.cases import raise_alert, score
from tests.support.people import at, enrol, query

NOW = at(100)
HOUR = timedelta(hours=1)


def listed(database, now=NOW, groups=None, limit=50, offset=0, **selection):
    with database.transaction() as connection:
        paging = {"groups": groups, "limit": limit, "offset": offset}
        page = queue.page(connection, Selection(**selection), now, **paging)
    return [item.person.account for item in page.items]


def do(database, action, *arguments, now=NOW, groups=None, **options):
    with database.transaction() as connection:
        return getattr(Desk(connection, "amina", now, groups), action)(*arguments, **options)


@pytest.fixture
def alert(database):
    enrol(database, "s1", group_name="north")
    score(database, "s1", [0.2, 0.7, 0.8], NOW)
    return raise_alert(database, "s1", NOW)


def test_urgent_comes_first_then_risk_and_silence_moves_no_one_down(database):
    enrol(database, "better", "worse", "silent", "seen", "new", "waiting")
    for ref, then, now in [("better", 0.95, 0.2), ("worse", 0.6, 0.9), ("silent", 0.8, None)]:
        score(database, ref, [then, now], NOW, state="scored" if now else "quiet")
        raise_alert(database, ref, NOW, risk=then)
    for hours, ref in enumerate(["new", "waiting", "seen"]):
        raise_alert(database, ref, NOW - hours * HOUR, severity="urgent", risk=0.5)
    do(database, "acknowledge", "alr_seen_urgent")
    order = ["waiting", "new", "seen", "worse", "silent", "better"]
    assert listed(database) == order
    assert listed(database, limit=2, offset=3) == order[3:5]
    do(database, "assign", "alr_worse_elevated", "ben")
    assert listed(database, assignee="ben") == ["worse"]
    assert listed(database, unassigned=True, severity="elevated") == ["silent", "better"]


def test_only_someone_scored_just_now_has_a_risk(database):
    enrol(
        database, "scored", "quiet", "other_language", "warming_up", "stale", "unlinked", "paused"
    )
    enrol(database, "consent_ended", consent_until=NOW - HOUR)
    enrol(database, "not_started", consent_from=NOW + HOUR, consent_until=NOW + 24 * HOUR)
    for ref in ("scored", "paused", "consent_ended"):
        score(database, ref, [0.1, 0.125], NOW)
    score(database, "stale", [0.1, 0.1], NOW - timedelta(3))
    score(database, "quiet", [None, None], NOW - timedelta(30), state="quiet")
    score(database, "other_language", [None], NOW, state="unsupported_language")
    score(database, "warming_up", [None], NOW, state="too_little_data")
    query(database, "UPDATE accounts SET pauses = '{[2025-01-01,)}' WHERE ref = 'paused'")
    with database.transaction() as connection:
        everyone = people.roster(connection, NOW)
        covered = coverage.coverage(connection, NOW)
        (quiet,) = people.roster(connection, NOW, standing=Standing.QUIET)
        (ending,) = people.roster(connection, NOW, ending_days=14)
        assert people.roster(connection, NOW, limit=2, offset=1) == everyone[1:3]
        stale = cases.profile(connection, "stale", actor="a", now=NOW)
    assert all(person.standing == person.account for person in everyone)
    assert {p.account: p.risk for p in everyone if p.risk is not None} == {"scored": 0.125}
    assert (quiet.account, ending.account) == ("quiet", "not_started")
    assert set(covered.standings.values()) == {1}
    assert (covered.accounts, covered.consent_ending) == (9, 1)
    assert [point.risk for point in stale.risks[-4:]] == [None] * 4
    assert [day.watched for day in stale.days[-4:]] == [True, False, False, False]


@pytest.mark.parametrize("groups", [["south"], []])
def test_another_groups_people_cannot_be_seen_or_touched(database, alert, groups):
    enrol(database, "ungrouped")
    raise_alert(database, "ungrouped", NOW)
    assert listed(database, groups=["north"]) == ["s1"]
    assert listed(database, groups=groups) == []
    actions = [("acknowledge",), ("assign", "b"), ("note", "n"), ("snooze", HOUR, "r"), ("wake",)]
    for action, *arguments in [*actions, ("close", Outcome.FALSE_ALARM)]:
        with pytest.raises(queue.NoSuchAlert):
            do(database, action, alert, *arguments, groups=groups)
    with database.transaction() as connection:
        for look in (cases.case, cases.evidence):
            with pytest.raises(queue.NoSuchAlert):
                look(connection, alert, actor="a", now=NOW, groups=groups)
        with pytest.raises(NoSuchAccount):
            cases.profile(connection, "s1", actor="a", now=NOW, groups=groups)
        assert people.roster(connection, NOW, groups=groups) == []
        cases.case(connection, alert, actor="a", now=NOW, groups=["north"])
        assert len(audit.entries(connection, groups=["north"])) == 1
        assert audit.entries(connection, groups=groups) == []
        covered = coverage.coverage(connection, NOW, groups=groups)
        assert covered.accounts == covered.unacknowledged == 0
        assert coverage.workload(connection, NOW, groups=groups).handling[-1].alerts == 0


def test_a_snooze_ends_by_itself_or_on_escalation_and_never_mutes_urgent(database, alert):
    for span, reason in [(HOUR, " "), (timedelta(31), "away"), (-HOUR, "away")]:
        with pytest.raises(Refused):
            do(database, "snooze", alert, span, reason)
    do(database, "snooze", alert, 2 * HOUR, "seeing them at three")
    assert (listed(database), listed(database, view="snoozed")) == ([], ["s1"])
    assert listed(database, now=NOW + 2 * HOUR) == ["s1"]
    urgent = raise_alert(database, "s1", NOW, severity="urgent")
    with pytest.raises(Refused, match="urgent"):
        do(database, "snooze", urgent, HOUR, "busy")
    assert listed(database) == ["s1"]
    raise_alert(database, "s1", NOW, severity="high", id_=alert)
    assert listed(database) == ["s1", "s1"]


def test_no_one_closes_an_alert_that_escalated_after_they_looked(database, alert):
    raise_alert(database, "s1", NOW + HOUR, severity="high", id_=alert)
    with pytest.raises(Refused, match="escalated"):
        do(database, "close", alert, Outcome.FALSE_ALARM, seen=NOW)
    do(database, "close", alert, Outcome.NEEDED_SUPPORT, seen=NOW + HOUR)
    with pytest.raises(Refused, match="amina closed"):
        do(database, "close", alert, Outcome.FALSE_ALARM)
    assert (listed(database), listed(database, view="closed")) == ([], ["s1"])


def test_actions_are_audited_without_their_words_and_the_log_cannot_be_changed(database, alert):
    do(database, "acknowledge", alert)
    assert do(database, "acknowledge", alert, now=NOW + HOUR).acknowledged_at == NOW
    do(database, "note", alert, "private words")
    do(database, "close", alert, Outcome.UNREACHABLE, "private words")
    with database.transaction() as connection:
        case = cases.case(connection, alert, actor="ben", now=NOW)
        entries = audit.entries(connection, account="s1")
    assert [note.kind for note in case.profile.notes] == ["note", "close"]
    assert [(each.actor, each.action) for each in entries] == [
        ("amina", "alert.acknowledged"),
        ("amina", "alert.noted"),
        ("amina", "alert.closed"),
        ("ben", "alert.viewed"),
    ]
    assert "private" not in str(entries)
    for change in ("UPDATE audit SET account_id = NULL", "DELETE FROM audit", "TRUNCATE audit"):
        with pytest.raises(DBAPIError, match="append-only"):
            query(database, change)


def test_outcomes_give_a_precision_and_waits_a_median(database):
    enrol(database, "s1")
    outcomes = ["needed_support"] * 5 + ["already_supported"] * 3 + ["false_alarm"] * 2
    for n, outcome in enumerate([*outcomes, "unreachable"]):
        raised = NOW - timedelta(7 if n < 4 else 0)
        alert = raise_alert(database, "s1", raised, id_=f"alr_{n}")
        do(database, "close", alert, Outcome(outcome), now=raised + n * HOUR)
    with database.transaction() as connection:
        work = coverage.workload(connection, NOW + timedelta(1), weeks=3)
    assert [week.alerts["elevated"] for week in work.weeks] == [0, 4, 7]
    urgent, *_, together = work.handling
    assert (together.median_wait_seconds, together.p90_wait_seconds) == (5 * 3600, 9 * 3600)
    right = together.precision
    assert (right.judged, right.share) == (10, 0.8)
    # (8 + 1.92 -+ 1.96 sqrt(1.6 + 0.96)) / 13.84
    assert (right.low, right.high) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert urgent.precision is urgent.median_wait_seconds is None
