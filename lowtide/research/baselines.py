"""Simple detectors that any system should beat. Each is fitted in the same folds."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from detectors.records.tallies import WORD_LISTS
from detectors.states import counts
from lowtide.research.metrics import Floats, Labels
from lowtide.research.views import View

NEVER = "never_alert"
REFERENCE = "tfidf_logistic"
"""What every other detector's AUROC is compared with."""
MAX_ACCOUNTS = 20_000
"""A baseline is fitted on a sample of no more."""

Score = Callable[[View], Floats]


def _post_count(view: View) -> Floats:
    return np.asarray(np.log1p(counts(view.windows, "posts").sum(1, keepdims=True)))


def _keywords(view: View) -> Floats:
    return np.asarray(np.sqrt(view.mark("keyword") / view.mark("own").clip(min=1))[:, None])


def _lexicon(view: View) -> Floats:
    sums = np.column_stack([counts(view.windows, name).sum(1) for name in ("words", *WORD_LISTS)])
    return np.asarray(sums[:, 1:] / sums[:, :1].clip(min=1))


def _regression(features: Callable[[View], Floats], view: View, labels: Labels, _: int) -> Score:
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    model.fit(features(view), labels)
    return lambda other: np.asarray(model.predict_proba(features(other))[:, 1])


def _tfidf(
    view: View, labels: Labels, seed: int, *, trees: bool = False, reposts: bool = True
) -> Score:
    """Over the words that two or more training accounts use, the most widely used first."""
    used_by = np.bincount(view.words(reposts=reposts).indices)
    shared = np.flatnonzero(used_by >= 2)
    ranked = shared[np.argsort(-used_by[shared], kind="stable")]
    vocabulary = np.sort(ranked[: 2_000 if trees else 50_000])
    if not len(vocabulary):
        return lambda other: np.full(len(other.windows), labels.mean())

    def words(of: View) -> sparse.csr_array:
        chosen = of.words(reposts=reposts)[:, vocabulary]
        indices, offsets = sparse.safely_cast_index_arrays(chosen)
        return sparse.csr_array((chosen.data, indices, offsets), chosen.shape)

    model = make_pipeline(
        TfidfTransformer(sublinear_tf=True),
        GradientBoostingClassifier(max_features=0.1, random_state=seed)
        if trees
        else LogisticRegression(C=10, max_iter=1000),
    )
    model.fit(words(view), labels)
    return lambda other: np.asarray(model.predict_proba(words(other))[:, 1])


def never(view: View) -> Floats:
    return np.zeros(len(view.windows))


FITTED: dict[str, Callable[[View, Labels, int], Score]] = {
    "post_count": partial(_regression, _post_count),
    "keywords": partial(_regression, _keywords),
    "lexicon_logistic": partial(_regression, _lexicon),
    REFERENCE: _tfidf,
    "tfidf_boosted_trees": partial(_tfidf, trees=True),
    # The systems never read a repost, so this one has the same words as they do.
    "tfidf_own_words": partial(_tfidf, reposts=False),
}
