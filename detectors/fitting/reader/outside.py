"""Figures on whole posts and accounts that people labelled, none of them used in fitting."""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from detectors.fitting.corpus import is_held_out
from detectors.fitting.reader.examples import rows_of
from detectors.fitting.reader.figures import Figure, resampled, share, similarity
from detectors.reader import Reader
from detectors.records.readings import SYMPTOMS

_NEAREST_SYMPTOM = {
    "irf": {"burden": "worth", "loneliness": "mood"},
    "lost": {"low_self_esteem": "worth"},
}


def forum_posts(reader: Reader, base: Reader, data: Path) -> Iterator[Figure]:
    """Their labels are not PHQ-9 items, so each is scored by the item nearest to it."""
    for source, nearest in _NEAREST_SYMPTOM.items():
        rows = rows_of(data, f"symptoms/{source}")
        texts = [row["text"] for row in rows]
        scored = {"reader": reader.read(texts).symptoms, "similarity": similarity(base, texts)}
        for (label, symptom), (who, scores) in product(nearest.items(), scored.items()):
            truth, score = (
                np.array([row[label] for row in rows]),
                scores[:, SYMPTOMS.index(symptom)],
            )
            yield resampled(f"{source} {label} AUROC, {who}", roc_auc_score, truth, score)

    rows = [row for row in rows_of(data, "symptoms/rhmd") if "depress" in row["text"].lower()]
    texts, labels = [row["text"] for row in rows], np.array([row["label"] for row in rows])
    read = reader.read(texts)
    for who, score in ("reader", read.related), ("similarity", similarity(base, texts).max(1)):
        yield resampled(f"rhmd health use AUROC, {who}", roc_auc_score, labels == "health", score)
    yield share("rhmd urgent among figurative", read.urgent[labels == "figurative"])


def cohort(reader: Reader, base: Reader, data: Path) -> Iterator[Figure]:
    """False urgent flags on controls, and how much of its content the embedding has kept."""
    with (data / "cohort/accounts.csv").open(encoding="utf-8", newline="") as file:
        is_case = {row["account"]: row["label"] == "1" for row in csv.DictReader(file)}
    posts = [row for row in rows_of(data, "cohort/posts") if not row.get("repost")]
    texts, writers = [row["text"] for row in posts], np.array([row["account"] for row in posts])
    read, original = reader.read(texts), base.read(texts).embedding

    control = np.array([not is_case[writer] for writer in writers])
    held_out = np.array([is_held_out(writer) for writer in writers])
    for half, rows in ("held-out", held_out), ("trained-on", ~held_out):
        yield share(
            f"urgent per 10,000 posts, {half} controls", read.urgent[control & rows], 10_000
        )

    yield resampled("cosine to the base embedding", np.mean, (read.embedding * original).sum(1))
    accounts = np.unique(writers)
    truth = np.array([is_case[account] for account in accounts])
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01))
    for who, embedding in ("reader", read.embedding), ("base", original):
        means = np.stack([embedding[writers == account].mean(0) for account in accounts])
        folds = (StratifiedKFold(5, shuffle=True, random_state=seed) for seed in range(10))
        predict = partial(cross_val_predict, model, means, truth, method="decision_function")
        scores = np.mean([predict(cv=cv) for cv in folds], axis=0)
        yield resampled(f"cohort AUROC of the mean embedding, {who}", roc_auc_score, truth, scores)
