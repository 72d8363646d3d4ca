"""What the reader is shown, and how often. Only training splits are read."""

import random
import re
from pathlib import Path

import numpy as np

from detectors.fitting import corpus
from detectors.fitting.reader import examples, variation
from detectors.fitting.reader.examples import COLUMNS, SYMPTOM_COLUMNS, Examples
from detectors.fitting.written import written
from detectors.records.readings import SENTIMENTS

SHARES = {
    "symptoms": 0.34,
    "near urgent": 0.15,
    "long posts": 0.07,
    "emotion": 0.10,
    "goemotions": 0.09,
    "sentiment": 0.21,
    "affect": 0.03,
    "foreign": 0.01,
}
_WRITER = re.compile(r"\b(?:i|im|ive|me|my|myself)\b", re.IGNORECASE)
_GRAVE = re.compile(
    r"\b(?:life|a?liv(?:e|ing)|die|dying|dea(?:d|th)|kill|suicid|harm|hurt|cut|myself|end|gone"
    r"|goodbye|wish|anymore|wanna|want to|exist|disappear|escape|thinking|thoughts)",
    re.IGNORECASE,
)
"""Words of self-harm statements. Most of their uses are harmless, which takes many examples."""


def lessons(data: Path, count: int, chance: random.Random) -> Examples:
    """About `count` examples, from each source by its share."""
    sentences = corpus.labelled(data) + written()
    labelled = {one.text for one in sentences}
    barred = {one.text for one in sentences if one.split != "train"}
    symptoms = examples.symptom_examples([one for one in sentences if one.text not in barred])
    sources = {
        task: known.where([text not in barred for text in known.texts])
        for task, known in examples.mood(data, "train").items()
    }
    # Topical tweets and edited prose almost never show a symptom, bar those already labelled.
    for known in sources["sentiment"], sources["affect"]:
        known.targets[[text not in labelled for text in known.texts], SYMPTOM_COLUMNS] = 0

    sentiment = sources["sentiment"]
    cheerful = sentiment.where(sentiment["sentiment"][:, SENTIMENTS.index("positive")] == 1)
    plain = Examples.join(sources["affect"], cheerful.take(np.arange(4000)))
    filler = Examples.join(
        symptoms.where(symptoms.targets[:, COLUMNS["kind"].stop - 1] == 1),
        plain.where([text not in labelled and len(text) < 90 for text in plain.texts]),
    )
    # Mining has labelled whatever in these sources an earlier reader thought at all urgent.
    for known in sources["emotion"], sources["goemotions"]:
        known["urgent"][[text not in labelled for text in known.texts]] = 0
    mined = [name for name in corpus.SOURCES if name != "cssrs"]
    pool = (text for name in mined for text in examples.unlabelled(data, name, labelled))
    near_urgent = Examples.join(
        Examples.of(
            [text for text in pool if _WRITER.search(text) and _GRAVE.search(text)], urgent=0
        ),
        symptoms.where([bool(_GRAVE.search(text)) for text in symptoms.texts]),
    )
    sources |= {
        "symptoms": symptoms,
        "long posts": variation.mixed(symptoms, filler, int(SHARES["long posts"] * count), chance),
        "near urgent": near_urgent,
        "foreign": examples.harmless(examples.foreign(data)),
    }
    drawn = (
        variation.draw(sources[name], int(share * count), chance) for name, share in SHARES.items()
    )
    return Examples.join(*drawn)
