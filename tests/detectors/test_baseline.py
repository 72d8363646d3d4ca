from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.baseline import contributions, forget_reader
from detectors.batch import Batch
from detectors.change import MOVES, moves
from detectors.records.baseline import BASELINE_SIZE, baseline_days, usual_hours
from tests.detectors.made import window_of

STEADY = np.repeat(np.arange(70), 4)
LATE = STEADY >= 56


def moved(window, name):
    found = moves(Batch(window, "cpu"))
    return [float(part[0, MOVES.index(name)]) for part in vars(found).values()]


def change(model, window):
    return model.score(window).detectors[0, model.columns.index("change")]


@settings(max_examples=40)
@given(st.lists(st.integers(0, 90), min_size=1, max_size=60), st.integers(0, 130))
def test_a_baseline_is_the_sum_of_the_days_that_left_the_window(days, end):
    expected = np.zeros(BASELINE_SIZE)
    for day in range(min(days), end - 27):
        alone = window_of([0] * days.count(day), 0, hours_09=1)
        expected += contributions(alone.days)[alone.rows[0, -1]]
    found = window_of(days, end, hours_09=1).baseline[0]
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert baseline_days(found) == max(0, end - 27 - min(days))


def test_nothing_is_usual_until_14_days_have_joined(model):
    young, old = (window_of(STEADY, end, hours_09=1) for end in (40, 41))
    assert np.isnan(change(model, young))
    assert usual_hours(young.baseline[0]) is None
    assert change(model, old) == 0
    assert usual_hours(old.baseline[0]).tolist() == [0, 0, 0, 1, 0, 0, 0, 0]


def test_a_move_to_the_night_is_measured_and_explained(model):
    window = window_of(STEADY, 69, hours_00=LATE, hours_12=~LATE)
    assert moved(window, "insomnia_index")[:2] == [-1, 1]
    assert moved(window, "insomnia_index_momentum")[2] > 2
    assert change(model, window) > 0.3
    assert model.explain(window)[0].changes[0].measure == "insomnia_index"


def test_a_move_for_the_better_adds_nothing(model):
    assert change(model, window_of(STEADY, 69, hours_00=~LATE, hours_12=LATE)) == 0


def test_erratic_posting_lowers_entropy():
    days = np.append(STEADY[STEADY < 42], np.repeat([45, 55, 60, 69], 28))
    usual, recent, deviations = moved(window_of(days, 69), "volume_entropy")
    assert (usual, recent) == pytest.approx((np.log(28), np.log(4)))
    assert deviations < -5


def test_a_new_reader_keeps_habits_and_forgets_readings():
    window = window_of(STEADY, 69, hours_09=1, words=10, first_person=1, symptomatic=5000)
    fresh = replace(window, baseline=forget_reader(window.baseline))
    for name in ("symptom_share", "first_person"):
        assert moved(window, name)[2] == pytest.approx(0, abs=1e-9)
        assert np.isnan(moved(fresh, name)[2])
    for name in ("volume", "insomnia_index", "volume_entropy"):
        assert moved(fresh, name) == moved(window, name)
