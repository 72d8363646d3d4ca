import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from detectors import folder
from detectors.detector import Verdict
from detectors.folder import ModelError
from detectors.model import BUNDLED, Model
from detectors.records.tallies import UNIT
from tests.detectors.made import post, random_windows, window_of, windows_of
from tests.support.people import EVERYDAY, SYMPTOMS


def test_detectors_refuse_a_reader_that_they_were_not_fitted_on(model, tmp_path):
    model.save(tmp_path)
    edit(tmp_path, lambda manifest: manifest.update(fitted_on="another"))
    with pytest.raises(ModelError, match="fitted on"):
        Model.load(tmp_path, "cpu")


def test_the_bundled_detectors_are_small():
    assert (BUNDLED / folder.WEIGHTS).stat().st_size < 2_000_000


def test_a_saved_model_is_the_same_model(model, tmp_path):
    model.save(tmp_path / "a copy")
    copy = Model.load(tmp_path / "a copy", "cpu")
    assert (copy.id, copy.reading_id, copy.design.card) == (
        model.id,
        model.reading_id,
        model.design.card,
    )
    windows = random_windows(2)
    np.testing.assert_array_equal(copy.score(windows).risk, model.score(windows).risk)


def test_new_thresholds_are_a_new_model_with_the_same_readings(model, tmp_path):
    folder.write(model.design, tmp_path)
    edit(tmp_path, lambda manifest: manifest["thresholds"].update(hold_days=9))
    other = Model(folder.read(tmp_path), model.reader, model.device)
    assert other.id != model.id
    assert other.reading_id == model.reading_id


def edit(path, change):
    manifest = json.loads((path / folder.MANIFEST).read_text())
    change(manifest)
    (path / folder.MANIFEST).write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(format=2), "format 2"),
        (lambda m: m.update(risk="luck"), "'luck'"),
        (lambda m: m.pop("thresholds"), "thresholds"),
        (lambda m: m["thresholds"].update(close=0.99), "close < open"),
        (lambda m: m["detectors"]["phq9"].update(kind="os:system"), "not a kind"),
        (lambda m: m["detectors"].pop("change"), "does not come before"),
        (lambda m: m["detectors"]["mood2content"]["settings"].update(size=8), "size mismatch"),
        (lambda m: m["detectors"]["mood2content"]["settings"].update(size=10**9), "size"),
    ],
)
def test_a_bad_manifest_says_why(model, tmp_path, change, cause):
    folder.write(model.design, tmp_path)
    edit(tmp_path, change)
    with pytest.raises(ModelError, match=cause):
        Model.load(tmp_path)


@pytest.mark.parametrize("name", [folder.MANIFEST, folder.WEIGHTS])
def test_a_cut_or_missing_file_names_the_folder(model, tmp_path, name):
    folder.write(model.design, tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:200])
    with pytest.raises(ModelError, match=tmp_path.name):
        Model.load(tmp_path)
    (tmp_path / name).unlink()
    with pytest.raises(ModelError, match=name):
        Model.load(tmp_path)


def test_a_batch_of_any_size_scores_each_window_the_same(model):
    windows = random_windows(3)
    which = np.arange(1300) % len(windows)
    few, many = model.score(windows), model.score(windows.take(which))
    np.testing.assert_allclose(many.risk, few.risk[which], atol=1e-5)
    assert many.states == [few.states[n] for n in which]
    assert model.score(windows.take(slice(0))).detectors.shape == (0, 3)


@pytest.mark.parametrize("name", ["mood2content", "phq9", "change"])
def test_risk_rises_with_each_detector(model, name):
    fusion = model.design.detectors["risk"]
    drawn = torch.rand(3, 500, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    before = dict(zip(model.columns, map(Verdict, drawn), strict=True))
    after = before | {name: Verdict(before[name].score.sqrt())}
    assert (fusion(None, after).score > fusion(None, before).score).all()


def test_even_the_greatest_change_cannot_open_an_episode_alone(model):
    scores = {"mood2content": 0.5, "phq9": 0.1, "change": 1.0}
    earlier = {name: Verdict(torch.tensor([score])) for name, score in scores.items()}
    assert model.design.detectors["risk"](None, earlier).score < model.thresholds.open


@pytest.mark.parametrize("posts_a_day", [1, 5, 40, 400])
def test_one_bad_day_does_not_open_an_episode(model, posts_a_day):
    days = np.append(np.repeat(np.arange(28), posts_a_day), [25] * 8)
    strength = np.where(np.arange(len(days)) >= 28 * posts_a_day, UNIT, 0)
    window = window_of(days, 27, symptomatic=strength, mood=strength, sleep=strength)
    assert model.score(window).risk[0] < model.thresholds.open


def test_reasons_point_at_the_symptom_days(model):
    posts = [post(EVERYDAY[(day + n) % 11], day, 9 + n) for day in range(28) for n in range(2)]
    sleepless = SYMPTOMS[1]
    posts += [post(sleepless, day, 23) for day in (17, 21, 26)] + [post(SYMPTOMS[3], 24, 23)]
    [why] = model.explain(windows_of(model, posts).take(slice(27, 28)))
    assert {day.days_ago for day in why.risk_days[:4]} == {10, 6, 3, 1}
    assert (why.themes[0].symptom, why.themes[0].days) == ("sleep", 3)
    assert "worth" in [theme.symptom for theme in why.themes]
    assert (why.posts, why.active_days, why.changes) == (60, 28, ())


def test_the_records_need_no_torch():
    code = "import sys, detectors.records.baseline; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
