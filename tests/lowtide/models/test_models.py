import json
import shutil
from dataclasses import replace

import pytest
import torch

from detectors.detector import Settings as NoSettings
from detectors.model import Model
from detectors.reader import Reader
from detectors.records.errors import LowtideError
from detectors.systems.phq9 import SymptomRatios
from lowtide.models import switching
from lowtide.models.loading import live_pipeline
from lowtide.models.switching import Switch, listing
from lowtide.settings import Settings
from store import models
from tests.support.people import START, at, enrol, query, timeline


@pytest.fixture
def switch(database):
    return Switch(Settings(), database, "ada", START)


@pytest.fixture
def constant(model, tmp_path):
    """Saves a model that gives everyone the same log odds, and returns its folder."""

    def save(odds, reader=model.reader):
        detector = SymptomRatios(NoSettings())
        detector.regression.weight.data.zero_()
        detector.regression.bias.data.fill_(odds)
        changes = {"name": f"always {odds}", "detectors": {"phq9": detector}, "risk": "phq9"}
        design = replace(model.design, fitted_on=reader.id, **changes)
        Model(design, reader, model.device).save(tmp_path / str(odds))
        return str(tmp_path / str(odds))

    return save


def live(switch, current=None):
    return live_pipeline(switch.settings, switch.database, current)


def feed(pipeline, days, **details):
    pipeline.process(timeline("a", days, **details), at(days[-1], 23))


def test_workers_follow_activation_and_rollback_without_the_folder(
    switch, constant, model, monkeypatch
):
    monkeypatch.setattr(switching, "_PART_BYTES", 2**20)
    first = live(switch)
    assert first.model.id == model.id
    assert live(switch, first) is first

    folder = constant(-9)
    one, two = switch.activate(folder), switch.activate(constant(9))
    switch.activate(two)
    shutil.rmtree(folder)
    assert live(switch, first).model.id == two
    assert switch.roll_back() == one == live(switch, first).model.id
    assert switch.roll_back() == "bundled"
    with pytest.raises(LowtideError, match="nothing to roll back"):
        switch.roll_back()
    log = query(switch.database, "SELECT actor, action, detail ->> 'model' FROM audit ORDER BY id")
    assert log == [
        ("ada", "model.activated", one),
        ("ada", "model.activated", two),
        ("ada", "model.rolled_back", one),
        ("ada", "model.rolled_back", "bundled"),
    ]


def test_a_change_of_model_holds_an_episode_until_the_window_is_new(switch, constant):
    def resolved():
        return query(switch.database, "SELECT 1 FROM outbox WHERE type = 'alert.resolved'")

    enrol(switch.database, "a")
    pipeline = live(switch)
    feed(pipeline, range(20), unwell=range(20))
    assert query(switch.database, "SELECT 1 FROM outbox WHERE type = 'alert.opened'")
    switch.activate(constant(-9))
    feed(live(switch, pipeline), range(20, 53))
    assert not resolved()
    feed(live(switch), range(53, 55))  # a restart is no change of model
    assert resolved()


def test_a_shadow_model_scores_and_never_alerts(switch, constant, model):
    enrol(switch.database, "a")
    alarmist = switch.shadow(constant(9))
    pipeline = live(switch)
    feed(pipeline, range(12))
    assert not query(switch.database, "SELECT 1 FROM alerts")
    with switch.database.transaction() as connection:
        (found,) = models.comparisons(connection)
        assert [each.role for each in listing(connection)] == ["active", "shadow"]
    assert (found.shadow, found.active) == (alarmist, model.id)
    assert (found.days, found.only_shadow_high, found.both_high) == (9, 9, 0)

    switch.activate(alarmist)
    promoted = live(switch, pipeline)
    assert (promoted.model.id, promoted.shadow) == (alarmist, None)


def test_what_cannot_go_into_service_is_refused(switch, constant, model, tmp_path):
    weights = replace(model.reader.weights, head_bias=model.reader.weights.head_bias + 1)
    with pytest.raises(LowtideError, match="another reader"):
        switch.shadow(constant(1, Reader(weights, torch.device("cpu"))))
    with pytest.raises(LowtideError, match="That is the active model"):
        switch.shadow("bundled")
    with pytest.raises(LowtideError, match="neither a folder nor an id"):
        switch.activate("0123")
    (tmp_path / "1" / "detectors.safetensors").write_bytes(b"cut short")
    with pytest.raises(LowtideError, match="damaged"):
        switch.activate(str(tmp_path / "1"))
    with pytest.raises(LowtideError, match="No model is running"):
        switch.stop_shadow()
    assert not query(switch.database, "SELECT 1 FROM audit")


def test_a_removed_model_is_passed_over(switch, constant):
    one, two = switch.activate(constant(1)), switch.activate(constant(2))
    with pytest.raises(LowtideError, match="is in service"):
        switch.remove(two)
    switch.remove(one)
    assert switch.roll_back() == "bundled"
    assert query(switch.database, "SELECT DISTINCT model_id FROM model_files") == [(two,)]


def test_the_commands(lowtide, constant):
    active = lowtide("models", "activate", constant(1), "--by", "ada").stdout.split()[-1]
    listed = json.loads(lowtide("models", "list", "--json").stdout)
    assert [(each["id"], each["role"]) for each in listed] == [
        ("bundled", None),
        (active, "active"),
    ]
    assert lowtide("models", "rollback").stdout == "Active: bundled\n"
    assert "No day has closed" in lowtide("models", "compare").stderr
