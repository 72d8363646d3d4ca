"""How cases and controls differ in their words: categories and topics."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from detectors.fitting.systems.folds import at_most
from detectors.fitting.systems.system import Sample
from detectors.records.tallies import COLUMN, WORD_LISTS
from detectors.states import counts
from detectors.words.tokens import words_of
from lowtide.research.cohort import Cohort
from lowtide.research.views import own_words

TOPICS = 10
MIN_ACCOUNTS_A_WORD = 5
"""A rarer word could point to a person, and is never shown."""
_MAX_ACCOUNTS, _MAX_POSTS_AN_ACCOUNT, _MAX_WORDS, _WORDS_SHOWN = 1000, 300, 2000, 8


@dataclass(frozen=True)
class OddsRatio:
    """Of a word being in the category, for cases over controls."""

    category: str
    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Topic:
    words: list[str]
    cases: float
    """Its mean share of a case's words."""
    controls: float


def odds_ratios(sample: Sample) -> list[OddsRatio]:
    """The 95% intervals treat the account as the unit, since its words are not independent."""
    words = counts(sample.windows, "words").sum(1)
    sides = [(sample.labels == label) & (words > 0) for label in (1, 0)]
    if min(side.sum() for side in sides) < 2:
        return []
    found = []
    for category in WORD_LISTS:
        hits = counts(sample.windows, category).sum(1)
        if not hits.any():
            continue
        odds, variance = [], 0.0
        for side in sides:
            total, size = words[side].sum(), side.sum()
            share = (min(hits[side].sum(), total) + 0.5) / (total + 1)
            binomial = total * share * (1 - share)
            clustered = ((hits[side] - share * words[side]) ** 2).sum() * size / (size - 1)
            odds.append(share / (1 - share))
            variance += max(clustered, binomial) / binomial**2
        ratio, margin = float(odds[0] / odds[1]), float(np.exp(norm.ppf(0.975) * variance**0.5))
        found.append(OddsRatio(category, ratio, ratio / margin, ratio * margin))
    return sorted(found, key=lambda each: -each.ratio)


def topics(cohort: Cohort, sample: Sample, seed: int) -> list[Topic]:
    """LDA on the latest English posts of each window, as one document an account."""
    sample = sample.take(at_most(sample.labels, _MAX_ACCOUNTS, seed))
    documents = []
    for history in cohort.histories(sample.ids, sample.reader):
        window = history.window_posts()
        english = np.flatnonzero(window.rows.tallies[:, COLUMN["read"]])[-_MAX_POSTS_AN_ACCOUNT:]
        words = (word for n in english for word in words_of(own_words(window.posts[n])))
        documents.append(Counter(filter(_tells, words)))
    used_by = Counter(word for document in documents for word in document)
    known = {word for word, n in used_by.most_common(_MAX_WORDS) if n >= MIN_ACCOUNTS_A_WORD}
    documents = [Counter({w: n for w, n in each.items() if w in known}) for each in documents]
    labels = sample.labels[[bool(document) for document in documents]]
    if len(known) < TOPICS or len(np.unique(labels)) < 2:
        return []
    vectors = DictVectorizer()
    model = LatentDirichletAllocation(TOPICS, random_state=seed)
    shares = model.fit_transform(vectors.fit_transform(filter(None, documents)))
    found = [
        Topic(
            [vectors.feature_names_[n] for n in np.argsort(-weights)[:_WORDS_SHOWN]],
            float(share[labels == 1].mean()),
            float(share[labels == 0].mean()),
        )
        for weights, share in zip(model.components_, shares.T, strict=True)
    ]
    return sorted(found, key=lambda topic: topic.controls - topic.cases)


def _tells(word: str) -> bool:
    return len(word) > 2 and "'" not in word and word not in ENGLISH_STOP_WORDS
