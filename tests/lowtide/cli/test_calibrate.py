from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alerts import calibration, policy
from detectors.records.scores import State, Thresholds
from store import models
from store.history import Course
from tests.support.cases import MODEL, THRESHOLDS, raise_alert, score
from tests.support.people import enrol, query


@pytest.fixture
def cohort(staff, database):
    """Four weeks of five people. Four have an episode each, and one makes an urgent statement."""
    for n, peak in enumerate([0.1, 0.555, 0.655, 0.755, 0.95]):
        enrol(database, f"s{n}")
        score(database, f"s{n}", [0.1] * 10 + [peak] * 5 + [0.1] * 14, staff.now)
    raise_alert(database, "s0", staff.now - timedelta(3), severity="urgent")


def in_force(database):
    with database.transaction() as connection:
        return models.thresholds(connection, MODEL)


def test_the_forecast_is_alerts_a_week_by_severity(staff, cohort):
    current = staff.json("calibrate")["forecasts"]["current"]
    rates = [current[name] for name in ("elevated", "high", "urgent", "total")]
    assert rates == [2 / 4, 1 / 4, 1 / 4, 1]
    assert "rough guide" in staff("calibrate").stderr


@pytest.mark.parametrize(("capacity", "opens"), [(0.5, 0.76), (0.75, 0.66), (1, 0.56), (99, 0.5)])
def test_capacity_gives_the_lowest_threshold_that_fits(staff, database, cohort, capacity, opens):
    proposed = staff.json("calibrate", "--capacity", capacity)["forecasts"]["proposed"]
    assert proposed["thresholds"]["open"] == opens
    assert in_force(database) == THRESHOLDS
    staff("calibrate", "--capacity", capacity, "--apply")
    assert in_force(database) == Thresholds(**proposed["thresholds"])
    (entry,) = staff.json("audit", "--action", "thresholds")
    assert (entry["actor"], entry["detail"]["to"]["open"]) == ("amina", opens)


def test_a_model_in_shadow_is_calibrated_on_its_own_scores(staff, database, cohort):
    assert "No model runs in shadow" in staff.fails("calibrate", "--shadow")
    with database.transaction() as connection:
        models.register(connection, "other", "other", [], THRESHOLDS)
        models.set_shadow(connection, "other")
    halved = "SELECT account_id, day, risk / 2, state, 'other', detectors FROM scores"
    query(database, f"INSERT INTO shadow_scores {halved}")
    result = staff.json("calibrate", "--shadow", "--open", 0.4, "--apply")
    assert [each["seen"] for each in result["forecasts"].values()] == [0, 1]
    assert (result["model"], in_force(database)) == ("other", THRESHOLDS)


def test_what_cannot_be_done_is_refused(staff, database, cohort):
    assert "urgent ones" in staff.fails("calibrate", "--capacity", 0.1, "--apply")
    for option, level in [("--close", 0.7), ("--open", 0), ("--open", 7), ("--open", "nan")]:
        assert "close < open" in staff.fails("calibrate", option, level, "--apply")
    assert "Say what to apply" in staff.fails("calibrate", "--apply")
    assert in_force(database) == THRESHOLDS


def test_a_short_history_gives_no_forecast(staff, database):
    assert "No day has been scored" in staff.fails("calibrate")
    enrol(database, "s1")
    score(database, "s1", [0.1] * 5, staff.now)
    assert "needs 14" in staff.fails("calibrate", "--capacity", 3, "--apply")
    staff("calibrate", "--open", 0.7, "--apply")
    assert in_force(database).open == 0.7


def test_an_episode_already_under_way_is_not_a_new_alert(staff, database):
    enrol(database, "s1")
    score(database, "s1", [0.7] * 60, staff.now)
    assert staff.json("calibrate", "--weeks", 4)["forecasts"]["current"]["total"] == 0


@given(st.lists(st.tuples(st.sampled_from([None, 0.1, 0.5, 0.7, 0.95]), st.integers(1, 9))))
def test_the_forecast_counts_what_the_policy_raises(stretches):
    risks = [risk for risk, days in stretches for _ in range(days)]
    episode, raised = policy.Episode(), 0
    for day, risk in enumerate(risks, 1):
        state = State.QUIET if risk is None else State.SCORED
        episode, turn = policy.step(episode, day, state, risk or 0, True, THRESHOLDS)
        raised += turn in (policy.Turn.OPENED, policy.Turn.ESCALATED)
    courses = [Course(list(range(1, len(risks) + 1)), risks)]
    sample = calibration.Sample(date.min, date.fromordinal(999), 1, 999, 0, courses)
    assert sample.forecast(THRESHOLDS).seen == raised
