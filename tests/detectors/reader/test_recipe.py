import random

import numpy as np
import torch

from detectors.fitting.corpus import Labelled
from detectors.fitting.reader import figures, lessons, variation
from detectors.fitting.reader.examples import COLUMNS, WIDTH, Examples, harmless, symptom_examples
from detectors.fitting.reader.losses import task_loss
from detectors.fitting.reader.teacher import Teacher
from detectors.fitting.reader.tuning import Plan, tune
from detectors.fitting.written import written
from detectors.reader import Reader
from detectors.records.readings import SYMPTOMS

CPU = torch.device("cpu")
LESSONS = symptom_examples(
    [
        Labelled("I lie awake all night", "test", "train", "own", ("sleep",)),
        Labelled("I wish I were dead", "test", "train", "own", ("self_harm",)),
        Labelled("He wishes he were dead", "test", "train", "other", ("self_harm",)),
        Labelled("Merry Christmas", "test", "train", "holiday", ()),
    ]
)


def test_only_own_self_harm_is_an_urgent_target():
    assert LESSONS["related"][:, 0].tolist() == [1, 1, 0, 0]
    assert LESSONS["urgent"][:, 0].tolist() == [0, 1, 0, 0]
    assert np.isnan(LESSONS["sentiment"]).all()


def test_written_sentences_have_known_labels():
    sentences = written()
    assert len(sentences) > 6000
    assert {name for one in sentences for name in one.symptoms} == set(SYMPTOMS)
    assert not any(one.text.startswith("## ") for one in sentences)


def test_unknown_targets_teach_nothing():
    logits = torch.zeros(1, WIDTH, requires_grad=True)
    targets = torch.from_numpy(Examples.of(["a"], related=1).targets)
    task_loss(logits, targets).backward()
    assert logits.grad[0].nonzero().flatten().tolist() == [COLUMNS["related"].start]


def test_a_mixed_post_has_its_strongest_sentences_targets():
    posts = variation.mixed(LESSONS.take([1]), harmless(["Nice day"]), 5, random.Random(0))
    assert all(len(text) > 40 for text in posts.texts)
    assert (posts["urgent"] == 1).all()
    assert (posts["symptoms"] == LESSONS["symptoms"][1]).all()


def test_recombined_texts_are_new_and_made_of_the_given_words():
    made = variation.recombined(LESSONS.texts, 50, random.Random(0))
    assert len(set(made) - set(LESSONS.texts)) > 20
    assert all(made)
    assert set(" ".join(made).split()) <= set(" ".join(LESSONS.texts).split())


def test_a_draw_repeats_nothing_until_all_has_come():
    drawn = variation.draw(LESSONS, 6, random.Random(0))
    assert sorted(drawn.texts[:4]) == sorted(LESSONS.texts)
    np.testing.assert_array_equal(drawn.targets[4:], drawn.targets[:2])


def test_a_tuned_reader_gives_its_lessons_back_and_a_later_pass_starts_from_it(reader):
    repeated = LESSONS.take(list(range(4)) * 40)
    first = tune(reader.weights.spec, repeated, Plan(layers=1, batch=4, rate=5e-4), CPU)
    second = tune(first, LESSONS, Plan(layers=1, batch=4, rate=0), CPU)
    for weights in first, second:
        read = Reader(weights, CPU).read(LESSONS.texts)
        assert read.urgent.tolist() == [False, True, False, False]
        assert (read.related > 0.5).tolist() == [True, True, False, False]


def test_a_teacher_learns_and_its_opinions_outlast_their_files(reader, tmp_path):
    teacher = Teacher(reader.weights.spec, CPU)
    for seed in range(3):
        teacher.learn(Examples.join(*[LESSONS] * 8), seed)
    teacher.save(tmp_path / "teacher")
    again = Teacher(reader.weights.spec, CPU)
    again.load(tmp_path / "teacher")
    again.label([*LESSONS.texts, "Too long for one piece. " * 20]).save(tmp_path / "opinions")
    opinions = Examples.load(tmp_path / "opinions")
    assert opinions.texts == LESSONS.texts
    np.testing.assert_allclose(opinions["kind"].sum(1), 1, atol=1e-3)
    assert opinions["related"][:2].min() > opinions["related"][2:].max()


def test_an_opinion_fills_unknown_targets_and_halves_known_ones():
    opinions = Examples(["a"], np.full((1, WIDTH), 0.2, np.float32))
    known = {"some": Examples.of(["a", "untaught"], related=1)}
    blended = lessons.taught(known, opinions)["some"]
    np.testing.assert_allclose(blended["related"][:, 0], [0.6, 1])
    np.testing.assert_allclose(blended["urgent"][:, 0], [0.2, np.nan])


def test_intervals():
    hits = np.arange(100) < 20
    exact, drawn = figures.share("hits", hits), figures.resampled("hits", np.mean, hits)
    assert exact.value == drawn.value == 0.2
    np.testing.assert_allclose([exact.low, exact.high], [0.1267, 0.2918], atol=1e-4)
    np.testing.assert_allclose([drawn.low, drawn.high], [0.12, 0.28], atol=0.02)
