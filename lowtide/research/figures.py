"""Every measure of every detector, with bootstrap intervals over accounts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from detectors.fitting.systems.folds import Indexes
from lowtide.research import metrics
from lowtide.research.baselines import REFERENCE
from lowtide.research.following import RANKED_AFTER
from lowtide.research.metrics import Confusion, Floats, Labels
from lowtide.research.predicting import Predictions

_RANKINGS = {
    "p_at_10": (metrics.precision_at_rank, 10),
    "ndcg_at_10": (metrics.ndcg, 10),
    "ndcg_at_100": (metrics.ndcg, 100),
}


@dataclass(frozen=True)
class Truth:
    """By the account's place in the cohort."""

    labels: Labels
    onsets: Floats
    """As ordinals; NaN with none."""
    years: Floats
    """How long the monitor would have scored each."""


@dataclass(frozen=True)
class Figures:
    kind: str
    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    """Of 95%."""


@dataclass(frozen=True)
class _Tested:
    """One detector on the accounts under test."""

    labels: Labels
    scores: Floats
    flagged: np.ndarray | None
    covered: np.ndarray
    courses: dict[str, Floats]

    @classmethod
    def of(cls, found: Predictions, truth: Truth, ids: Indexes) -> "_Tested":
        scores, opens_at = found.scores[:, ids], found.opens_at[:, ids]
        courses = {}
        if found.courses:
            own = [found.courses[id_] for id_ in ids.tolist()]
            courses = {
                "alert_at": np.array([course.alert_at for course in own]),
                "lead": truth.onsets[ids] - [course.alert_day for course in own],
                "alerts": np.array([course.alerts for course in own], np.float64),
                "years": truth.years[ids],
            }
        flagged = None if np.isnan(opens_at).any() else scores >= opens_at
        return cls(truth.labels[ids], scores, flagged, found.covered[ids], courses)

    def measure(self, weights: Floats, prevalence: float) -> dict[str, Floats]:
        """What rests on the last window is the mean over the repeats."""
        labels = self.labels
        ranking = {"auroc": metrics.auroc, "auprc": metrics.auprc}
        if ((self.scores >= 0) & (self.scores <= 1)).all():
            ranking |= {"brier": metrics.brier, "calibration_error": metrics.calibration_error}
        found = {
            name: np.mean([measure(labels, scores, weights) for scores in self.scores], axis=0)
            for name, measure in ranking.items()
        }
        found["coverage"] = metrics.mean(self.covered, weights)
        if self.flagged is not None:
            each = [Confusion.of(labels, flagged, weights).f1 for flagged in self.flagged]
            found["window_f1"] = np.mean(each, axis=0)
        if not self.courses:
            return found
        alert_at, controls = self.courses["alert_at"], weights * (1 - labels)
        alerts = Confusion.of(labels, ~np.isnan(alert_at), weights)
        return found | {
            "f1": alerts.f1,
            "precision": alerts.precision,
            "recall": alerts.recall,
            "false_positive_rate": alerts.false_positive_rate,
            "precision_at_prevalence": alerts.precision_at(prevalence),
            "erde5": metrics.erde(labels, alert_at, 5, weights),
            "erde50": metrics.erde(labels, alert_at, 50, weights),
            "latency": metrics.latency(labels, alert_at, weights),
            "speed": metrics.speed(labels, alert_at, weights),
            "f_latency": metrics.f_latency(labels, alert_at, weights),
            "lead_time_days": metrics.median(self.courses["lead"], weights * labels),
            "false_alerts_per_person_year": metrics.ratio(
                controls @ self.courses["alerts"], controls @ self.courses["years"]
            ),
        }


def figures(
    predictions: Mapping[str, Predictions],
    truth: Truth,
    ids: Indexes,
    *,
    resamples: int,
    prevalence: float,
    seed: int,
    by_round: bool,
) -> dict[str, Figures]:
    """Every detector meets the same resamples, so a difference has an interval of its own."""
    labels = truth.labels[ids]
    tested = {name: _Tested.of(found, truth, ids) for name, found in predictions.items()}

    def measure(weights: Floats) -> dict[str, dict[str, Floats]]:
        found = {name: each.measure(weights, prevalence) for name, each in tested.items()}
        for own in found.values() if REFERENCE in found else ():
            own["auroc_over_tfidf"] = own["auroc"] - found[REFERENCE]["auroc"]
        return found

    draws = list(map(measure, metrics.resamples(labels, resamples, seed)))
    result = {}
    for name, own in measure(np.ones((1, len(ids)))).items():
        values = {key: float(value[0]) for key, value in own.items()}
        ranked = {"": tested[name].scores}
        if by_round and predictions[name].kind != "scores":
            early = np.array([predictions[name].courses[id_].early_scores for id_ in ids.tolist()])
            ranked |= {f"_after_{k}": early[None, :, n] for n, k in enumerate(RANKED_AFTER)}
        for suffix, rows in ranked.items():
            for key, (rank, top) in _RANKINGS.items():
                values[key + suffix] = float(np.mean([rank(labels, row, top) for row in rows]))
        intervals = {
            key: metrics.interval(np.concatenate([d[name][key] for d in draws])) for key in own
        }
        result[name] = Figures(predictions[name].kind, values, intervals)
    return result
