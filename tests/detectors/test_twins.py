"""The bundled risk on twin timelines of invented text that it was neither fitted nor tuned on."""

import numpy as np
import pytest

from detectors.fitting.risk import twins
from detectors.fitting.risk.material import read_additions, read_texts
from detectors.fitting.written import written
from detectors.records.tallies import COLUMN

PACES = (1, 2, 4, 10, 40)
"""Posts a day."""


@pytest.fixture(scope="module")
def material(model):
    sentences = [one for one in written() if one.split == "test"]
    everyday = read_texts([one.text for one in sentences if one.kind == "everyday"], model.read)
    everyday.rows.tallies[:, COLUMN["hours_12"]] = 1
    everyday.rows.tallies[::3, COLUMN["replies"]] = 1
    return everyday, read_additions(sentences, model.read)


@pytest.fixture(scope="module")
def people(material):
    everyday, additions = material
    random = np.random.default_rng(0)
    backgrounds = [twins.paced(everyday, twins.DAYS, pace, random) for pace in PACES * 16]
    return [twins.twins(background, additions, random) for background in backgrounds]


@pytest.fixture(scope="module")
def courses(model, people):
    return [twins.follow(made, model.score, model.thresholds.hold_days) for made in people]


def alerted(model, courses, name):
    return np.mean([course[name].level >= model.thresholds.open for course in courses])


def test_symptom_posts_alert_within_21_days(model, courses):
    assert alerted(model, courses, "symptoms") >= 0.85


@pytest.mark.parametrize("name", ["nothing", "decoys", "holiday", "dialect", "reposts"])
def test_other_posts_rarely_alert(model, courses, name):
    assert alerted(model, courses, name) <= 0.1


def test_a_change_of_behaviour_alone_never_alerts(model, courses):
    assert alerted(model, courses, "behaviour") == 0


def test_posting_a_lot_never_alerts(model, material):
    background = twins.paced(material[0], twins.DAYS, 300, np.random.default_rng(0))
    assert model.score(background.windows(range(twins.DAYS))).risk.max() < model.thresholds.close


@pytest.mark.parametrize("name", ["holiday", "dialect", "reposts"])
def test_season_dialect_and_reposts_do_not_move_risk(courses, name):
    moves = [course[name].mean_risk - course["nothing"].mean_risk for course in courses]
    assert abs(np.mean(moves)) < 0.03


def test_risk_days_are_faithful(model, people):
    random = np.random.default_rng(0)
    windows = [made["symptoms"].windows([twins.ONSET + 14]) for made in people]
    falls = [twins.falls(one, model.explain(one)[0], model.score, random) for one in windows]
    top, chance = np.mean(falls, axis=0)
    assert top >= 3 * abs(chance)
    assert top > 0.1


@pytest.mark.parametrize("pace", [3, 10])
def test_an_episode_can_resolve_within_five_weeks_of_the_last_symptom(model, material, pace):
    everyday, additions = material
    random = np.random.default_rng(0)
    background = twins.paced(everyday, 100, pace, random)
    timeline = twins.with_added(background, additions["symptoms"], 0.4, range(30, 60), random)
    risk = model.score(timeline.windows(range(95))).risk
    assert risk[59] >= model.thresholds.open
    assert risk[-12:].max() < model.thresholds.close
