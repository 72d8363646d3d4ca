"""Fitting the regression on words, so that what often wins on a small cohort can be served."""

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from detectors.fitting.systems.folds import at_most
from detectors.fitting.systems.system import (
    MIN_ACCOUNTS_A_WORD,
    Fitted,
    Options,
    Sample,
    System,
    Table,
)
from detectors.records.errors import LowtideError
from detectors.systems.words import WordRegression, WordSettings
from detectors.words.tokens import prose, words_of

_MAX_ACCOUNTS, _MAX_WORDS, _WORDS_LISTED = 20_000, 50_000, 50


def fit(sample: Sample, options: Options, variant: str | None) -> Fitted:
    sample = sample.take(at_most(sample.labels, _MAX_ACCOUNTS, options.seed))
    vectors = TfidfVectorizer(
        analyzer=lambda fetch: words_of(prose(" ".join(fetch().texts))),
        min_df=MIN_ACCOUNTS_A_WORD,
        max_features=_MAX_WORDS,
        sublinear_tf=True,
    )
    try:
        table = vectors.fit_transform(sample.windows.words)
    except ValueError:
        raise LowtideError(
            f"No English word is used by {MIN_ACCOUNTS_A_WORD} training accounts. Label more."
        ) from None
    regression = LogisticRegression(C=10, max_iter=1000).fit(table, sample.labels)
    vocabulary, weights = vectors.get_feature_names_out().tolist(), regression.coef_[0]
    detector = WordRegression(WordSettings(tuple(vocabulary)))
    learnt = {"idf": vectors.idf_, "weight": weights, "bias": regression.intercept_[0]}
    detector.load_state_dict({name: torch.tensor(values) for name, values in learnt.items()})

    strongest = np.argsort(-np.abs(weights))[:_WORDS_LISTED]
    listed: Table = [{"word": vocabulary[n], "weight": float(weights[n])} for n in strongest]
    about = (
        f"A logistic regression on the TF-IDF of {len(vocabulary):,} words, each used by "
        f"{MIN_ACCOUNTS_A_WORD} or more accounts. It learns season, topic and dialect as readily "
        "as symptoms: read its strongest words before you trust it."
    )
    return Fitted(
        detectors={"words": detector}, reader=sample.reader, about=about, tables={"words": listed}
    )


SYSTEM = System(fit=fit)
