"""A depression lexicon from a corpus, as De Choudhury et al. (2013) built theirs."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from detectors.records.errors import LowtideError
from detectors.words.lexicons import WordTable, default_lists
from detectors.words.tokens import prose, words_of

MAX_WORDS = 1_000_000
"""Counted at once. Past that the rarest are forgotten, which bounds memory."""
LEAST_TEXTS = 5
LEAST_LLR = 10.83
"""Chi-square with one degree of freedom at p = 0.001. PMI alone favours accidents."""
_LONGEST_WORD = 40


@dataclass(frozen=True)
class Term:
    word: str
    texts: int
    with_seed: int
    pmi: float
    llr: float
    tf_idf: float


class _Counts:
    """How many texts have each word, among all and among those with a seed word."""

    def __init__(self, texts: Iterable[str], seeds: Sequence[str]) -> None:
        whole = {seed for seed in seeds if not seed.endswith("*")}
        stems = tuple(seed[:-1] for seed in seeds if seed.endswith("*"))
        self.texts = self.seeded = 0
        self.all: Counter[str] = Counter()
        self.with_seed: Counter[str] = Counter()
        for text in texts:
            if not (words := _words(text)):
                continue
            self.texts += 1
            self.all.update(words)
            if any(word.startswith(stems) for word in words) or not whole.isdisjoint(words):
                self.seeded += 1
                self.with_seed.update(words)
            if len(self.all) > MAX_WORDS:
                kept = dict(self.all.most_common(MAX_WORDS // 2))
                self.all = Counter(kept)
                self.with_seed = Counter({w: n for w, n in self.with_seed.items() if w in kept})


def _words(text: str) -> set[str]:
    return {word for word in words_of(prose(text)) if 1 < len(word) <= _LONGEST_WORD}


def build_lexicon(
    corpus: Iterable[str],
    background: Iterable[str] | None = None,
    *,
    seeds: Sequence[str] = ("depress*",),
    share: float = 0.01,
    size: int = 1000,
) -> list[Term]:
    """The top `share` of all words by PMI with a seed and by LLR, then the top `size` by tf-idf.

    Document frequencies are those of `background`, or else of the corpus.
    """
    seeds = [seed.strip().lower() for seed in seeds]
    for seed in seeds:
        if _words(seed) != {seed.removesuffix("*")}:
            raise LowtideError(f"A seed is one word, or a stem such as depress*, not {seed!r}.")
    counts = _Counts(corpus, seeds)
    if min(counts.seeded, counts.texts - counts.seeded) < LEAST_TEXTS:
        raise LowtideError(
            f"Of {counts.texts:,} texts, {counts.seeded:,} have a seed word. The corpus needs "
            f"{LEAST_TEXTS} or more with one and as many without. Add texts, or give --seed-word."
        )
    words = _candidates(counts)
    both = np.array([counts.with_seed[word] for word in words], np.float64)
    texts = np.array([counts.all[word] for word in words], np.float64)
    pmi = np.log2(both * counts.texts / (texts * counts.seeded))
    llr = log_likelihood_ratio(both, texts, counts.seeded, counts.texts)
    related = np.flatnonzero((pmi > 0) & (llr >= LEAST_LLR))
    if not len(related):
        raise LowtideError("No word goes with the seed words more than by chance. Add texts.")
    top = math.ceil(share * len(counts.all))
    chosen = np.union1d(
        *(related[np.argsort(-by[related], kind="stable")[:top]] for by in (pmi, llr))
    )

    general = counts if background is None else _Counts(background, ())
    if not general.texts:
        raise LowtideError("The background holds no words.")
    terms = []
    for at in chosen:
        rarity = math.log((general.texts + 1) / (general.all[words[at]] + 1))
        scores = float(pmi[at]), float(llr[at]), (1 + math.log(both[at])) * rarity
        terms.append(Term(words[at], int(texts[at]), int(both[at]), *scores))
    return sorted(terms, key=lambda term: (-term.tf_idf, term.word))[:size]


def _candidates(counts: _Counts) -> list[str]:
    """Function words and drug names have measures of their own."""
    lists = default_lists()
    apart = WordTable.of_lists(
        {name: lists[name] for name in ("function_words", "antidepressants")}
    )
    common = sorted(word for word, n in counts.with_seed.items() if n >= LEAST_TEXTS)
    listed = apart.sums([[word] for word in common]).max(axis=1)
    return [word for word, is_listed in zip(common, listed, strict=True) if not is_listed]


def log_likelihood_ratio(
    both: NDArray[np.float64], word: NDArray[np.float64], seed: int, total: int
) -> NDArray[np.float64]:
    """Dunning's (1993) G², from how many of `total` texts have the word, a seed, and both."""
    seen = np.array([both, word - both, seed - both, total - word - seed + both])
    rest = total - word
    expected = np.array([word * seed, word * (total - seed), rest * seed, rest * (total - seed)])
    ratio = np.divide(seen * total, expected, out=np.ones_like(seen), where=seen > 0)
    return np.asarray(2 * (seen * np.log(ratio)).sum(0))


def as_dictionary(terms: Iterable[Term]) -> str:
    """In LIWC's format, with the one category that replaces the built-in depression terms."""
    return "%\n1\tdepression_terms\n%\n" + "".join(f"{term.word}\t1\n" for term in terms)
