"""What holds for every kind of detector. A new kind adds an example to `EXAMPLES`."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from detectors import folder
from detectors.batch import Batch
from detectors.change import BaselineChange
from detectors.detector import KINDS, Settings, judge, kind_of
from detectors.fusion import Fusion, FusionSettings
from detectors.model import Model
from detectors.mood2content import Mood2Content, Mood2ContentSettings
from detectors.records.days import Words
from detectors.records.scores import Thresholds
from detectors.symptoms import SymptomPicture
from detectors.systems.behaviour import BehaviourSettings, BehaviourSvm
from detectors.systems.depressionnet import DepressionNet, DepressionNetSettings
from detectors.systems.mood_and_content import MoodAndContent
from detectors.systems.phq9 import SymptomRatios
from detectors.systems.words import WordRegression, WordSettings
from tests.detectors.made import WIDTH, random_windows
from tests.support.people import EVERYDAY


def shaken(detector):
    for weight in detector.parameters():
        weight.data += 0.1 * torch.rand_like(weight) - 0.05 * (weight.dim() > 1)
    return detector.eval()


def mood2content(**settings):
    return shaken(Mood2Content(Mood2ContentSettings(WIDTH, **settings)))


def filled(detector):
    for buffer in detector.buffers():
        buffer += 0.1 * torch.rand_like(buffer)
    return shaken(detector)


# Each makes the detector under test, last, after any that it reads.
EXAMPLES = {
    "change": lambda: {"it": BaselineChange(Settings())},
    "symptom_picture": lambda: {"it": shaken(SymptomPicture(Settings()))},
    "mood2content": lambda: {"it": mood2content(symptoms=True)},
    "mood2content, bare": lambda: {"it": mood2content(layers=0, positions=False, attention=False)},
    "mood_and_content": lambda: {"it": shaken(MoodAndContent(Mood2ContentSettings(WIDTH)))},
    "behaviour_svm": lambda: {"it": filled(BehaviourSvm(BehaviourSettings(3, 5)))},
    "symptom_ratios": lambda: {"it": shaken(SymptomRatios(Settings()))},
    "depressionnet": lambda: {"it": shaken(DepressionNet(DEPRESSIONNET))},
    "word_regression": lambda: {"it": filled(WordRegression(WordSettings(("the", "bus", "of"))))},
    "fusion": lambda: {
        "words": mood2content(),
        "habits": BaselineChange(Settings()),
        "it": shaken(Fusion(FusionSettings(("words",), ("habits",)))),
    },
}
DEPRESSIONNET = DepressionNetSettings(
    "google-t5/t5-small", 512, "first_posts", topic_words=("bus",)
)


def words(count):
    texts = EVERYDAY[: count % 5]
    return Words(texts, 27 - np.arange(len(texts))[::-1], np.ones((len(texts), WIDTH), np.int8))


WINDOWS = replace(random_windows(1), words=[partial(words, n) for n in range(84)])


@pytest.fixture(params=EXAMPLES)
def design(request):
    torch.manual_seed(0)
    thresholds = Thresholds(open=0.6, high=0.8, close=0.3)
    detectors = EXAMPLES[request.param]()
    return folder.Design(
        name="", detectors=detectors, risk="it", thresholds=thresholds, fitted_on=""
    )


def verdict(design, windows):
    return judge(design.detectors, Batch(windows, "cpu"))["it"]


def test_every_kind_has_an_example():
    assert {kind_of(make()["it"]) for make in EXAMPLES.values()} == set(KINDS)


def test_scores_are_probabilities_that_tell_windows_apart(design):
    score = verdict(design, WINDOWS).score
    said = score[~score.isnan()]
    assert score.shape == (len(WINDOWS),)
    assert said.min() >= 0
    assert said.max() <= 1
    assert len(said.unique()) > 10


def test_attention_is_a_share_of_days(design):
    attention = verdict(design, WINDOWS).attention
    if attention is not None:
        assert attention.min() >= 0
        np.testing.assert_allclose(attention.sum(1), np.ones(len(WINDOWS)), atol=1e-5)


def test_batch_mates_do_not_matter(design):
    alone = [verdict(design, WINDOWS.take(slice(n, n + 1))).score[0] for n in range(0, 84, 3)]
    np.testing.assert_allclose(alone, verdict(design, WINDOWS).score[::3], atol=1e-5)


def test_windows_are_left_as_they_were(design):
    windows = replace(random_windows(1), words=WINDOWS.words)
    verdict(design, windows)
    np.testing.assert_equal(vars(windows.days), vars(WINDOWS.days))
    np.testing.assert_equal(vars(replace(windows, days=None)), vars(replace(WINDOWS, days=None)))


def test_a_saved_detector_scores_the_same(design, tmp_path):
    folder.write(design, tmp_path)
    loaded = folder.read(tmp_path)
    np.testing.assert_array_equal(verdict(loaded, WINDOWS).score, verdict(design, WINDOWS).score)


def test_it_can_be_a_models_risk_with_risk_days(design, model):
    own = Model(design, model.reader, model.device)
    scores = own.score(WINDOWS)
    assert own.columns == tuple(design.detectors)
    np.testing.assert_array_equal(scores.risk, np.nan_to_num(scores.detectors[:, -1]))
    for why in own.explain(WINDOWS.take(slice(14))):
        weights = [day.weight for day in why.risk_days]
        assert weights == sorted(weights, reverse=True)
        assert 0 < sum(weights) <= 1 + 1e-9
        assert all(0 <= day.days_ago < 28 for day in why.risk_days)
