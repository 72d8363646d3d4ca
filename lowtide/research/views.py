"""Windows with counts of their words, for the baselines and the audit. No text is kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher

from detectors.fitting.systems.folds import Indexes
from detectors.fitting.systems.system import Sample
from detectors.records.days import Windows
from detectors.records.events import Post
from detectors.words.tokens import prose, words_of
from lowtide.research import phrases
from lowtide.research.cohort import Cohort
from lowtide.research.history import Numbers
from lowtide.research.spool import Spool

WORD_COLUMNS = 2**19
MARKS = ("own", "keyword", "season", "disclosure")
"""Counts of the person's own posts: all of them, and those that hold each kind of phrase."""

_WIDTH = 2 * WORD_COLUMNS + len(MARKS)
_PHRASES = (phrases.KEYWORDS, phrases.SEASON, phrases.DISCLOSURE)
_HASHER = FeatureHasher(WORD_COLUMNS, input_type="string", dtype=np.float32, alternate_sign=False)


@dataclass(frozen=True)
class View:
    windows: Windows
    counts: sparse.csr_array
    """A row for each window: its own words by their hash, its reposted words, then `MARKS`."""

    def mark(self, name: str) -> np.ndarray:
        return np.asarray(self.counts[:, [2 * WORD_COLUMNS + MARKS.index(name)]].toarray()[:, 0])

    def words(self, *, reposts: bool) -> sparse.csr_array:
        own = self.counts[:, :WORD_COLUMNS]
        return own + self.counts[:, WORD_COLUMNS : 2 * WORD_COLUMNS] if reposts else own

    def take(self, which: Indexes) -> "View":
        return replace(self, windows=self.windows.pick(which), counts=self.counts[which])


def own_words(post: Post) -> str:
    return "" if post.repost else prose(post.text)


def count_words(posts: Sequence[Post]) -> sparse.csr_array:
    """A row for each post."""
    if not posts:
        return sparse.csr_array((0, _WIDTH), dtype=np.float32)
    texts = list(map(own_words, posts))
    marks = [[bool(text), *(bool(each.search(text)) for each in _PHRASES)] for text in texts]
    reposted = [prose(post.text) if post.repost else "" for post in posts]
    parts = [_HASHER.transform(map(words_of, each)) for each in (texts, reposted)]
    parts.append(sparse.csr_array(np.array(marks, np.float32)))
    return sparse.csr_array(sparse.hstack(parts, format="csr"))


def summed(counts: sparse.csr_array, starts: Numbers, stops: Numbers) -> sparse.csr_array:
    """For each start and stop, the sum of the rows between them.

    The spans overlap, so the rows between neighbouring ends are summed first, once.
    """
    ends = np.union1d(starts, stops)
    pieces = _spans(counts, ends[:-1], ends[1:])
    return _spans(pieces, np.searchsorted(ends, starts), np.searchsorted(ends, stops))


def _spans(counts: sparse.csr_array, starts: Numbers, stops: Numbers) -> sparse.csr_array:
    offsets = np.append(0, (stops - starts).cumsum())
    columns = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)
    shape = len(starts), counts.shape[0]
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, offsets), shape) @ counts


def view_of(cohort: Cohort, sample: Sample, on_progress: Callable[[int], None]) -> View:
    """The window on which each account is scored."""
    scratch = cohort.settings.scratch
    values, columns, offsets = Spool(scratch, np.float32), Spool(scratch, np.int32), [0]
    for done, history in enumerate(cohort.histories(sample.ids, sample.reader), 1):
        counts = count_words(history.window_posts().posts)
        present, place = np.unique(counts.indices, return_inverse=True)
        values.add(np.bincount(place, counts.data))
        columns.add(present)
        offsets.append(columns.count)
        on_progress(done)
    parts = values.finish(), columns.finish(), np.array(offsets, np.int32)
    return View(sample.windows, sparse.csr_array(parts, (len(sample), _WIDTH)))
