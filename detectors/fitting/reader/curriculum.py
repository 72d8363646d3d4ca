"""What the teachers and the student are shown, and how often. Only training splits are read."""

import random
from itertools import pairwise
from pathlib import Path

import numpy as np

from detectors.fitting import corpus
from detectors.fitting.reader import examples, variation
from detectors.fitting.reader.examples import SYMPTOM_COLUMNS, Examples
from detectors.fitting.written import written


class Curriculum:
    def __init__(self, data: Path, seed: int) -> None:
        self._data = data
        self._chance = random.Random(seed)
        sentences = corpus.labelled(data) + written()
        self._labelled = {one.text for one in sentences}
        self._barred = {one.text for one in sentences if one.split != "train"}
        training = [one for one in sentences if one.text not in self._barred]
        self._symptoms = examples.symptom_examples(training)
        self._foreign = examples.harmless(examples.foreign(data))
        self._mood = {
            task: known.where([text not in self._barred for text in known.texts])
            for task, known in examples.mood(data, "train").items()
        }

    def for_teachers(self) -> Examples:
        """One pass over these tunes a teacher."""
        chance, mood = self._chance, self._mood
        # Topical tweets and edited prose almost never show a symptom, bar those already labelled.
        topical = [
            *chance.sample(examples.unlabelled(self._data, "sentiment", self._labelled), 12_000),
            *mood["affect"].texts[::2],
        ]
        everyday = variation.shows_nothing(self._symptoms)
        return Examples.join(
            variation.restyled(mood["sentiment"], 2, chance),
            variation.restyled(mood["emotion"], 8, chance),
            variation.restyled(mood["affect"], 3, chance),
            mood["goemotions"],
            variation.restyled(self._symptoms, 6, chance),
            variation.mixed(self._symptoms, everyday, 2 * len(self._symptoms.texts), chance),
            examples.harmless(topical),
            self._foreign,
        )

    def to_be_labelled(self) -> Examples:
        """The teachers fill in the unknown targets of these for the student."""
        chance = self._chance
        pool = {
            name: examples.unlabelled(self._data, name, self._barred) for name in corpus.SOURCES
        }
        forum = pool["cssrs"] + pool["sad"]
        tweets = pool["long"] + pool["cohort"] + self._mood["emotion"].texts
        comments = pool["goemotions"]
        ours = self._symptoms.texts

        def mutated(texts: list[str], times: int) -> list[str]:
            return [variation.mutate(one, chance.choice(texts), chance) for one in texts * times]

        return Examples.join(
            *self._mood.values(),
            variation.restyled(self._mood["emotion"], 4, chance),
            variation.restyled(self._symptoms, 8, chance),
            variation.restyled(self._foreign, 2, chance),
            variation.restyled(Examples.of(forum + tweets), 2, chance),
            Examples.of([" ".join(pair) for pair in pairwise(pool["cssrs"])]),
            Examples.of(mutated(ours, 12) + mutated(self._mood["emotion"].texts, 20)),
            Examples.of(mutated(forum + comments + pool["sentiment"], 1) + mutated(tweets, 4)),
        )

    def with_long_posts(self, labelled: Examples) -> Examples:
        """Add posts in which a clear sentence stands among everyday ones."""
        filler = variation.shows_nothing(labelled)
        filler = filler.where([len(text) < 120 for text in filler.texts])
        cheerful = filler.where(filler["sentiment"][:, -1] > 0.8)
        targets = labelled.targets[:, SYMPTOM_COLUMNS]
        clear = labelled.where((np.abs(targets - 0.5) > 0.35).all(1) & (targets.max(1) > 0.5))
        return Examples.join(
            labelled,
            variation.mixed(self._symptoms, filler, 30_000, self._chance),
            variation.mixed(self._symptoms, cheerful, 30_000, self._chance),
            variation.mixed(clear, filler, 20_000, self._chance),
            variation.mixed(filler, filler, 10_000, self._chance),
        )
