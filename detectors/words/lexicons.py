"""Counting the words of many posts against word lists, in one pass."""

import hashlib
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from importlib.resources import files
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detectors.records.errors import LowtideError
from detectors.records.tallies import STYLES, WORD_LISTS
from detectors.words.files import read_liwc, read_norms

_CACHED_WORDS = 2**16


class WordTable:
    """A row of numbers for each word, summed over each post."""

    def __init__(self, rows: Mapping[str, Sequence[float]], width: int) -> None:
        self._index = {pattern: number for number, pattern in enumerate(rows, 1)}
        self._rows = np.array([[0] * width, *rows.values()], dtype=np.float32)
        self._longest = max(map(len, rows), default=0)
        self._find = lru_cache(_CACHED_WORDS)(self._search)
        self.digest = hashlib.sha256("\n".join(rows).encode() + self._rows.tobytes()).hexdigest()

    @classmethod
    def of_lists(cls, lists: Mapping[str, Iterable[str]]) -> "WordTable":
        """A column per list. A word is in every list that has it, or a stem of it."""
        sets = [frozenset(patterns) for patterns in lists.values()]
        rows = {}
        for pattern in sorted(frozenset().union(*sets)):
            matches = {pattern, *_stems(pattern.rstrip("*"))}
            rows[pattern] = [float(not matches.isdisjoint(patterns)) for patterns in sets]
        return cls(rows, len(sets))

    def _search(self, word: str) -> int:
        patterns = chain((word, word.replace("'", "")), _stems(word[: self._longest]))
        return next(filter(None, map(self._index.get, patterns)), 0)

    def sums(self, posts: Sequence[list[str]]) -> NDArray[np.float32]:
        """[posts, width]"""
        lengths = np.fromiter(map(len, posts), np.intp, len(posts))
        found = np.fromiter(map(self._find, chain.from_iterable(posts)), np.intp, lengths.sum())
        sums = np.zeros((len(posts), self._rows.shape[1]), np.float32)
        worded = lengths > 0
        sums[worded] = np.add.reduceat(self._rows[found], (lengths.cumsum() - lengths)[worded])
        return sums


def _stems(word: str) -> Iterable[str]:
    """The patterns with a wildcard that match the word, longest first."""
    return (word[:end] + "*" for end in range(len(word), 0, -1))


def default_lists() -> dict[str, list[str]]:
    """Our own lists, with VADER's words (Hutto and Gilbert 2014) for the two affects."""
    written = tomllib.loads(files(__package__).joinpath("lists.toml").read_text(encoding="utf-8"))
    lists = {name: str(words).split() for name, words in written.items()}
    for name in STYLES[: STYLES.index("quantifiers") + 1]:
        if name not in ("verbs", "function_words"):
            lists["function_words"] += lists[name]
    lists["verbs"] += lists["auxiliary_verbs"]
    vader = files("vaderSentiment").joinpath("vader_lexicon.txt").read_text(encoding="utf-8")
    rated = [line.split("\t")[:2] for line in vader.splitlines()]
    valence = {word: float(mean) for word, mean in rated if word.isalpha()}
    lists["positive_affect"] = [word for word, mean in valence.items() if mean > 0]
    lists["negative_affect"] = [word for word, mean in valence.items() if mean < 0]
    return lists


@lru_cache(1)
def _default_table() -> WordTable:
    lists = default_lists()
    return WordTable.of_lists({name: lists[name] for name in WORD_LISTS})


class Lexicons:
    """The word lists, and the affective norms if the user has any.

    `path` is a LIWC `.dic`, a table of norms, or a folder with one of each. A dictionary replaces
    only the lists that it has a category for.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.lists = _default_table()
        """A column for each of `WORD_LISTS`."""
        self.norms: WordTable | None = None
        """Three columns: 1, activation and dominance."""
        for file in _lexicon_files(path) if path else ():
            if file.suffix.lower() == ".dic":
                lists = default_lists() | read_liwc(file)
                self.lists = WordTable.of_lists({name: lists[name] for name in WORD_LISTS})
            else:
                self.norms = WordTable({w: (1, *pair) for w, pair in read_norms(file).items()}, 3)
        self.id = self.lists.digest + (self.norms.digest if self.norms else "")


def _lexicon_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    kinds = [
        [file for file in path.iterdir() if file.suffix.lower() in suffixes]
        for suffixes in ((".dic",), (".csv", ".tsv", ".txt"))
    ]
    if max(map(len, kinds)) != 1:
        raise LowtideError(f"{path} must hold one .dic, one table of norms, or one of each.")
    return kinds[0] + kinds[1]
