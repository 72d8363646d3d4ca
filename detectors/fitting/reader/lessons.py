"""What the reader and its teacher are shown, and how often. Only training splits are read."""

import random
import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import numpy as np

from detectors.fitting import corpus
from detectors.fitting.reader import examples, variation
from detectors.fitting.reader.examples import COLUMNS, SYMPTOM_COLUMNS, Examples
from detectors.fitting.written import written
from detectors.records.readings import SENTIMENTS

Sources = dict[str, Examples]

TEACHER_SHARES = {
    "symptoms": 0.66,
    "near urgent": 0.09,
    "emotion": 0.06,
    "goemotions": 0.04,
    "sentiment": 0.12,
    "affect": 0.02,
    "foreign": 0.01,
}
FIRST_SHARES = {
    "symptoms": 0.42,
    "near urgent": 0.08,
    "long posts": 0.06,
    "emotion": 0.06,
    "goemotions": 0.12,
    "sentiment": 0.21,
    "affect": 0.04,
    "foreign": 0.01,
}
TAUGHT_SHARES = {
    "symptoms": 0.24,
    "recombined": 0.28,
    "near urgent": 0.08,
    "long posts": 0.05,
    "unlabelled": 0.11,
    "emotion": 0.03,
    "goemotions": 0.07,
    "sentiment": 0.12,
    "affect": 0.015,
    "foreign": 0.005,
}
_MOST_TAUGHT = {"sentiment": 15_000, "goemotions": 20_000, "affect": 0, "foreign": 0}
"""The teacher is slow, and these already have labels for what they are mostly there to teach."""
_RECOMBINED = 100_000
_UNLABELLED = ("cssrs", "sad", "long", "cohort")
_WRITER = re.compile(r"\b(?:i|im|ive|me|my|myself)\b", re.IGNORECASE)
_GRAVE = re.compile(
    r"\b(?:life|a?liv(?:e|ing)|die|dying|dea(?:d|th)|kill|suicid|harm|hurt|cut|myself|end|gone"
    r"|goodbye|wish|anymore|wanna|want to|exist|disappear|escape|thinking|thoughts)",
    re.IGNORECASE,
)
"""Words of self-harm statements. Most of their uses are harmless, which takes many examples."""


def gather(data: Path) -> Sources:
    """Every text that may be trained on, with what is known or can be assumed of it."""
    sentences = corpus.labelled(data) + written()
    labelled = {one.text for one in sentences}
    barred = {one.text for one in sentences if one.split != "train"}
    symptoms = examples.symptom_examples([one for one in sentences if one.text not in barred])
    sources = {
        task: known.where([corpus.tidy(text) not in barred for text in known.texts])
        for task, known in examples.mood(data, "train").items()
    }

    def unread(known: Examples) -> list[bool]:
        return [corpus.tidy(text) not in labelled for text in known.texts]

    # Topical tweets and edited prose almost never show a symptom, bar those already labelled.
    for known in sources["sentiment"], sources["affect"]:
        known.targets[unread(known), SYMPTOM_COLUMNS] = 0
    # Mining has labelled whatever in these sources an earlier reader thought at all urgent.
    for known in sources["emotion"], sources["goemotions"]:
        known["urgent"][unread(known)] = 0
    pools = {name: examples.unlabelled(data, name, labelled) for name in corpus.SOURCES}
    mined = chain.from_iterable(pool for name, pool in pools.items() if name != "cssrs")
    near_urgent = Examples.join(
        Examples.of([t for t in mined if _WRITER.search(t) and _GRAVE.search(t)], urgent=0),
        symptoms.where([bool(_GRAVE.search(text)) for text in symptoms.texts]),
    )
    telling = symptoms.where(symptoms["symptoms"].max(1) > 0)
    parts = symptoms.texts + telling.texts + near_urgent.texts
    return sources | {
        "recombined": Examples.of(variation.recombined(parts, _RECOMBINED, random.Random(0))),
        "symptoms": symptoms,
        "near urgent": near_urgent,
        "unlabelled": Examples.of([text for name in _UNLABELLED for text in pools[name]]),
        "foreign": examples.harmless(examples.foreign(data)),
    }


def texts_to_teach(sources: Sources) -> list[str]:
    """The distinct texts on which the teacher's opinion is wanted."""
    wanted = (known.texts[: _MOST_TAUGHT.get(name)] for name, known in sources.items())
    return list(dict.fromkeys(chain.from_iterable(wanted)))


def taught(sources: Sources, opinions: Examples) -> Sources:
    """The teacher's opinion fills each unknown target, and has half the say in a known one."""
    row_of = {text: row for row, text in enumerate(opinions.texts)}

    def blended(known: Examples) -> Examples:
        rows = np.array([row_of.get(text, -1) for text in known.texts], np.int64)
        theirs = np.where(rows[:, None] >= 0, opinions.targets[rows], known.targets)
        ours = np.where(np.isnan(known.targets), theirs, known.targets)
        return Examples(known.texts, (ours + theirs) / 2)

    return {name: blended(known) for name, known in sources.items()}


def lessons(
    sources: Sources, shares: Mapping[str, float], count: int, chance: random.Random
) -> Examples:
    """About `count` examples, from each source by its share."""
    drawn = []
    for name, share in shares.items():
        size = int(share * count)
        if name == "long posts":
            drawn.append(variation.mixed(sources["symptoms"], _filler(sources), size, chance))
        else:
            drawn.append(variation.draw(sources[name], size, chance))
    return Examples.join(*drawn)


def _filler(sources: Sources) -> Examples:
    """Everyday sentences to set a symptom among."""
    symptoms, sentiment = sources["symptoms"], sources["sentiment"]
    cheerful = sentiment.where(sentiment["sentiment"][:, SENTIMENTS.index("positive")] > 0.8)
    plain = Examples.join(sources["affect"], cheerful.take(np.arange(4000)))
    short = np.array([len(text) < 90 for text in plain.texts])
    return Examples.join(
        symptoms.where(symptoms.targets[:, COLUMNS["kind"].stop - 1] > 0.8),
        plain.where(short & (plain["related"][:, 0] < 0.05)),
    )
