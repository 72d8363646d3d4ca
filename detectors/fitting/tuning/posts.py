"""Bounded draws from a sample's posts, so that a heavy poster costs no more than anyone else."""

import numpy as np

from detectors.fitting.systems.folds import Indexes
from detectors.fitting.systems.system import Sample
from detectors.reader.text import sentences
from detectors.records.days import Words

POSTS_A_DAY = 4
EXCERPT_CHARACTERS = 300
"""About what fills one piece."""


def days_of(sample: Sample, index: int, chance: np.random.Generator) -> tuple[list[str], Indexes]:
    """Up to `POSTS_A_DAY` excerpts from each day of a window, and the place of each one's day."""
    words = _words(sample, index)
    order = np.lexsort((chance.random(len(words.places)), words.places))
    places = words.places[order]
    kept = np.arange(len(places)) - np.searchsorted(places, places) < POSTS_A_DAY
    return [_excerpt(words.texts[n], chance) for n in order[kept]], places[kept]


def some_of(sample: Sample, most: int, chance: np.random.Generator) -> list[str]:
    """Up to `most` distinct excerpts, with an equal share for each account."""
    accounts = chance.permutation(len(sample))[:most]
    found: list[str] = []
    for index in accounts:
        texts = _words(sample, index).texts
        drawn = chance.permutation(len(texts))[: most // len(accounts)]
        found += (_excerpt(texts[n], chance) for n in drawn)
    return list(dict.fromkeys(found))


def _words(sample: Sample, index: int) -> Words:
    assert sample.windows.words
    return sample.windows.words[index]()


def _excerpt(text: str, chance: np.random.Generator) -> str:
    """A short post whole. A long one from a random sentence on, so that all of it gets its turn."""
    if len(text) <= EXCERPT_CHARACTERS:
        return text
    parts = sentences(text)
    return " ".join(parts[chance.integers(len(parts)) :])[:EXCERPT_CHARACTERS]
