import random

import numpy as np
import torch

from detectors.fitting.corpus import Labelled
from detectors.fitting.reader import training, variation
from detectors.fitting.reader.examples import COLUMNS, WIDTH, Examples, harmless, symptom_examples
from detectors.fitting.reader.student import Plan, distil
from detectors.fitting.reader.teacher import Teacher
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
    training.task_loss(logits, targets).backward()
    assert logits.grad[0].nonzero().flatten().tolist() == [COLUMNS["related"].start]


def test_a_mixed_post_has_its_strongest_sentences_targets():
    posts = variation.mixed(LESSONS.take([1]), harmless(["Nice day"]), 5, random.Random(0))
    assert all(len(text) > 40 for text in posts.texts)
    assert (posts["urgent"] == 1).all()
    assert (posts["symptoms"] == LESSONS["symptoms"][1]).all()


def test_a_teacher_learns_its_lessons(reader):
    torch.manual_seed(0)
    teacher = Teacher(reader.weights.spec.base, CPU)
    for _ in range(4):
        teacher.fit(LESSONS.take([0, 3] * 3), np.random.default_rng(0), batch=2, rate=1e-4)
    related = teacher.predict(LESSONS.texts)[:, COLUMNS["related"].start]
    assert related[0] > related[3] + 0.2


def test_a_distilled_reader_gives_its_lessons_back(reader):
    torch.manual_seed(0)
    plan = Plan(layers=(0,), steps=40, batch=4)
    student = distil(reader.weights.spec, LESSONS, plan, np.random.default_rng(0), CPU)
    read = Reader(student, CPU).read(LESSONS.texts)
    assert read.urgent.tolist() == [False, True, False, False]
    assert (read.related > 0.5).tolist() == [True, True, False, False]
