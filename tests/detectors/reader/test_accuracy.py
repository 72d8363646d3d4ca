"""Floors for the bundled reader, on written sentences that were kept out of training and tuning."""

import random

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from detectors.fitting.reader.examples import symptom_examples
from detectors.records.readings import EMOTIONS, SENTIMENTS, SYMPTOMS

CHEERFUL = [
    "We drove up to the lake on Saturday and the weather was perfect.",
    "My niece caught her first fish and would not stop grinning!",
    "Lunch was sandwiches and far too much lemonade.",
    "Someone had brought a guitar, so of course we all sang.",
    "The dog swam out to the buoy twice.",
    "I have already booked the same cabin for next year.",
    "On the way home we found a brilliant little bakery.",
]


@pytest.fixture(scope="module")
def known(held_out):
    return symptom_examples(held_out)


@pytest.fixture(scope="module")
def read(reader, known):
    return reader.read(known.texts)


def test_each_symptom_and_whose_it_is_are_told_apart(known, read):
    precision = average_precision_score(known["symptoms"], read.symptoms, average=None)
    assert precision.min() > 0.7, dict(zip(SYMPTOMS, precision, strict=True))
    assert average_precision_score(known["related"], read.related) > 0.9


def test_plain_self_harm_is_urgent_and_figures_of_speech_are_not(held_out, known, read):
    kinds = np.array([sentence.kind for sentence in held_out])
    assert read.urgent[known["urgent"][:, 0] == 1].mean() >= 0.85
    assert read.urgent[kinds == "figurative"].mean() <= 0.05
    assert not read.urgent[np.isin(kinds, ["everyday", "holiday", "dialect"])].any()


def test_one_statement_in_a_long_cheerful_post_is_found(reader, known):
    chance, posts = random.Random(0), []
    for statement in known.where(known["urgent"][:, 0] == 1).texts:
        sentences = chance.sample(CHEERFUL * 2, 14)
        sentences.insert(chance.randint(0, 14), statement.rstrip(".") + ".")
        posts.append(" ".join(sentences))
    assert reader.read(posts).urgent.mean() >= 0.85


def test_the_longest_post_is_read_to_its_end_and_does_not_add_up(reader):
    harmless = " ".join(random.Random(0).choices(CHEERFUL, k=2000))[:99_900].rpartition(".")[0]
    read = reader.read([harmless, f"{harmless}. I have not slept properly in weeks."])
    assert read.own_symptoms[0].max() < 0.1
    assert read.own_symptoms[1, SYMPTOMS.index("sleep")] > 0.5
    assert not read.urgent.any()


def test_other_languages_are_not_urgent(reader):
    posts = [
        "Ich will die Tickets heute noch kaufen",
        "die Katze will nicht vom Sofa",
        "ik wil die taart proeven",
        "il me reste du pain d'hier",
        "mañana salgo a correr 5 kms",
        "sad sam na moru",
        "明日は早起きします",
        "Сегодня пекли пирог",
    ]
    read = reader.read(posts)
    assert not read.urgent.any()
    assert read.own_symptoms.max() < 0.3


def test_mood(reader):
    read = reader.read(["Best birthday ever, thank you all!", "How dare they, I am furious."])
    assert [SENTIMENTS[at] for at in read.sentiment.argmax(1)] == ["positive", "negative"]
    assert [EMOTIONS[at] for at in read.emotion.argmax(1)] == ["joy", "anger"]
    assert read.affect[0, 0] > read.affect[1, 0]
