"""Turning posts into the rows of integers that days are summed from."""

import hashlib
import math
from collections.abc import Sequence
from itertools import compress
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from detectors.records.days import PostRows
from detectors.records.events import Post
from detectors.records.readings import AFFECTS, EMOTIONS, SENTIMENTS, SYMPTOMS, Floats, Readings
from detectors.records.tallies import (
    COLUMN,
    HALF_BITS,
    HOUR_BINS,
    TALLIES,
    TALLY_VERSION,
    UNIT,
    WORD_LISTS,
    span,
)
from detectors.words.language import is_english
from detectors.words.lexicons import Lexicons
from detectors.words.tokens import has_link, prose, words_of

EMBEDDING_STEPS = 20
"""Steps of int8 to the typical size of an embedding's component, which is 1 / sqrt(width)."""

_INT16_MAX = 2**15 - 1
_BIN_STARTS_S = np.array([0, 3 * 3600, 6 * 3600 + 60, *range(9 * 3600, 24 * 3600, 3 * 3600)])


class Reads(Protocol):
    """What tallying needs of a reader."""

    @property
    def id(self) -> str: ...

    @property
    def width(self) -> int: ...

    def read(self, texts: Sequence[str]) -> Readings: ...


def strength(probability: Floats) -> Floats:
    """How much a post counts as a symptom, given the reader's probability that it is one.

    Squaring the odds sends the faint readings of ordinary posts to nearly nothing, so that they do
    not add up to a symptom for someone who posts a lot.
    """
    yes, no = probability**2, (0.6 * (1 - probability)) ** 2
    return np.asarray(yes / (yes + no), np.float32)


class Tallier:
    """Reads posts with a reader and lexicons."""

    def __init__(self, reader: Reads, lexicons: Lexicons) -> None:
        self._reader = reader
        self._lexicons = lexicons
        key = f"{reader.id} {TALLY_VERSION} {lexicons.id}"
        self.id = hashlib.sha256(key.encode()).hexdigest()[:16]
        """Changes whenever a post's row would."""

    def read(self, posts: Sequence[Post], local_seconds: NDArray[np.int32]) -> PostRows:
        """A row per post; `local_seconds` count from local midnight, and -1 is an unknown zone."""
        tallies = _activity(posts, local_seconds)
        embedding = np.zeros((len(posts), self._reader.width), np.int8)
        urgent = np.zeros(len(posts), np.bool_)

        texts = ["" if post.repost else prose(post.text) for post in posts]
        tallies[:, COLUMN["questions"]] = ["?" in text for text in texts]
        own = np.flatnonzero(list(map(bool, texts)))
        if len(own):
            spoken = list(compress(posts, texts))
            words = list(map(words_of, filter(None, texts)))
            english = list(map(is_english, words, [post.lang for post in spoken]))
            readings = self._reader.read([post.text for post in spoken])
            urgent[own] = readings.urgent
            keep = np.array(english)
            tallies[own[~keep], COLUMN["foreign"]] = 1
            content = self._content(words, readings)
            tallies[own[keep]] += content[keep]
            # An urgent alert reports this column, so it is filled whatever the language.
            tallies[urgent, COLUMN["self_harm"]] = content[readings.urgent, COLUMN["self_harm"]]
            steps = np.rint(readings.embedding * (EMBEDDING_STEPS * math.sqrt(self._reader.width)))
            embedding[own[keep]] = steps.clip(-127, 127, out=steps).astype(np.int8)[keep]
        return PostRows(tallies, embedding, urgent)

    def _content(self, words: list[list[str]], readings: Readings) -> NDArray[np.int16]:
        """The columns that come from what the posts say."""
        rows = np.zeros((len(words), len(TALLIES)), np.float32)
        rows[:, COLUMN["read"]] = 1
        rows[:, COLUMN["words"]] = list(map(len, words))
        rows[:, span(WORD_LISTS)] = self._lexicons.lists.sums(words)

        affect = span(("activation", "dominance"))
        if self._lexicons.norms:
            sums = self._lexicons.norms.sums(words)
            rows[:, COLUMN["rated"]] = sums[:, 0] > 0
            rows[:, affect] = sums[:, 1:] / sums[:, :1].clip(min=1)
        else:
            rows[:, COLUMN["rated"]] = 1
            rows[:, affect] = readings.affect[:, AFFECTS.index("arousal") :]
        for name in ("negative", "positive"):
            rows[:, COLUMN[name]] = readings.sentiment[:, SENTIMENTS.index(name)]
        for name in ("sadness", "joy"):
            rows[:, COLUMN[name]] = readings.emotion[:, EMOTIONS.index(name)]
        strengths = strength(readings.own_symptoms)
        rows[:, COLUMN["related"]] = readings.related
        rows[:, COLUMN["symptomatic"]] = strengths.max(axis=1)
        rows[:, span(SYMPTOMS)] = strengths
        rows[:, affect.start :] *= UNIT
        return np.rint(rows, out=rows).clip(0, _INT16_MAX, out=rows).astype(np.int16)


def _activity(posts: Sequence[Post], local_seconds: NDArray[np.int32]) -> NDArray[np.int16]:
    """The columns that need no reading."""
    rows = np.zeros((len(posts), len(TALLIES)), np.int16)
    rows[:, COLUMN["posts"]] = 1
    rows[:, COLUMN["reposts"]] = [post.repost for post in posts]
    rows[:, COLUMN["replies"]] = [bool(post.reply_to) and not post.repost for post in posts]
    rows[:, COLUMN["links"]] = [not post.repost and has_link(post.text) for post in posts]
    zoned = np.flatnonzero(local_seconds >= 0)
    bins = np.searchsorted(_BIN_STARTS_S, local_seconds[zoned], side="right") - 1
    rows[zoned, span(HOUR_BINS).start + bins] = 1
    for name, given in (
        ("followers", [post.followers for post in posts]),
        ("following", [post.following for post in posts]),
    ):
        numbers = np.array(given, np.float64)
        known = numbers >= 0
        counts = np.where(known, numbers, 0).clip(max=4**HALF_BITS - 1).astype(np.int32)
        rows[:, COLUMN[f"{name}_known"]] = known
        rows[:, COLUMN[f"{name}_high"]], rows[:, COLUMN[f"{name}_low"]] = divmod(
            counts, 2**HALF_BITS
        )
    return rows
