import gzip
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np
import pytest
import torch

from detectors import folder
from detectors.batch import Batch
from detectors.detector import RisingLogistic
from detectors.fitting.mood2content import fit_mood2content
from detectors.fitting.regression import fit_rising
from detectors.fitting.risk import recipe, twins
from detectors.fitting.risk.material import Timeline, read_accounts, read_additions, read_texts
from detectors.fitting.written import written
from detectors.model import Model
from detectors.mood2content import Mood2ContentSettings, mood_features
from detectors.records.errors import LowtideError
from detectors.records.tallies import UNIT, posting_hours
from detectors.timelines import daily_windows, join
from tests.detectors.made import WIDTH, post, rows_of


def test_a_rising_regression_recovers_weights_and_refuses_negative_ones():
    features = torch.randn(2000, 2, generator=torch.Generator().manual_seed(0)).double()
    regression = RisingLogistic(2)
    fit_rising(regression, features, (2 * features[:, 0] - 1).sigmoid().numpy(), ridge=0)
    assert [*regression.weight.tolist(), regression.bias.item()] == pytest.approx(
        [2, 0, -1], abs=0.01
    )
    fit_rising(regression, features, (features[:, 0] - features[:, 1]).sigmoid().numpy())
    assert regression.weight[1] == 0


def marked_windows(seed):
    """Half the people have one marked day. Sadness follows another direction of the embedding."""
    random = np.random.default_rng(seed)
    marked = random.integers(28, size=200)
    parts = []
    for person, day in enumerate(marked):
        sad = random.random(28) < 0.5
        rows = rows_of(28, sadness=UNIT * sad)
        rows.embedding[:, 1] = 100 * sad
        rows.embedding[day, 0] = 100 * (person % 2)
        parts.append(daily_windows(rows, np.arange(28), [27]))
    return join(parts), np.arange(200) % 2.0, marked


def test_mood2content_learns_the_label_the_day_and_the_mood():
    windows, labels, _ = marked_windows(0)
    fit = partial(fit_mood2content, windows, labels, steps=150, batch_size=32, rate=0.02)
    joint = fit(Mood2ContentSettings(WIDTH, size=16))
    plain = fit(Mood2ContentSettings(WIDTH, size=16, layers=0), alpha=1)
    windows, labels, marked = marked_windows(1)
    batch = Batch(windows, "cpu")
    assert ((joint(batch, {}).score > 0.5).numpy() == labels).mean() > 0.95
    assert (plain(batch, {}).attention.argmax(1).numpy() == marked)[1::2].mean() > 0.9
    near, far = (
        (model.mood(model.encode_days(batch)) - mood_features(batch)).square().mean()
        for model in (joint, plain)
    )
    assert near < far / 10


def test_one_own_post_in_five_is_added_and_only_from_the_onset():
    background = Timeline(rows_of(224, hours_09=1), np.repeat(np.arange(56), 4))
    pool = Timeline(rows_of(10, symptomatic=UNIT), np.zeros(10, np.int64))
    twin = twins.twins(background, {"symptoms": pool}, np.random.default_rng(0))["symptoms"]
    assert twin.days[twin.has("symptomatic")].tolist() == list(range(28, 56))
    assert twin.has("hours_09").all()
    assert not pool.has("hours_09").any()


def test_a_looped_account_keeps_its_rhythm():
    source = Timeline(rows_of(4), np.array([0, 0, 0, 6]))
    looped = twins.looped(source, 56, np.random.default_rng(0))
    volumes = np.bincount(looped.days, minlength=56).reshape(8, 7)
    assert (volumes == volumes[0]).all()
    assert sorted(volumes[0]) == [0, 0, 0, 0, 0, 1, 3]


def test_accounts_are_read_in_their_own_zones(model, tmp_path):
    with pytest.raises(LowtideError, match="research data"):
        read_accounts(tmp_path, model.read, bool)
    posts = [post("Tea", hour=1), post("Toast", hour=9)]
    posts += [msgspec.structs.replace(one, account="barred") for one in posts]
    (tmp_path / "posts.jsonl.gz").write_bytes(
        gzip.compress(msgspec.json.Encoder().encode_lines(posts))
    )
    (tmp_path / "accounts.csv").write_text("account,timezone,label\na,Etc/GMT+5,0\nbarred,,1\n")
    [account] = read_accounts(tmp_path, model.read, lambda name: name != "barred")
    assert (account.label, account.timeline.days.tolist()) == (0, [0, 1])
    assert posting_hours(account.timeline.rows.tallies).argmax(1).tolist() == [6, 1]


def test_a_small_run_of_the_recipe_is_seeded_and_tells_twins_apart(model):
    sentences = [one for one in written() if one.split == "val"]
    everyday = read_texts([one.text for one in sentences if one.kind == "everyday"], model.read)
    additions = read_additions(sentences, model.read)
    material = recipe.Material([everyday], [additions | {"everyday": everyday}])
    design, again = (
        recipe.fit(material, material, model.reader, np.random.default_rng(0), scale=0.02)
        for _ in range(2)
    )
    assert folder.encode(design) == folder.encode(again)

    fitted = Model(replace(design, name="trial"), model.reader, model.device)
    random = np.random.default_rng(1)
    made = twins.twins(twins.paced(everyday, twins.DAYS, 8, random), additions, random)
    courses = twins.follow(made, fitted.score, recipe.HOLD_DAYS)
    assert courses["symptoms"].level > 0.5
    assert courses["nothing"].level < design.thresholds.close
