"""Measures of ranking, calibration and early detection.

Most take `weights`, a row for each resample that says how often it drew each account, and give a
value for each row. A row of ones is the cohort itself. A measure that is undefined is NaN.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]

CALIBRATION_BINS = 10
_PENALTY_RATE = 0.0078
_CELLS_AT_ONCE = 2_000_000


def resamples(labels: Labels, count: int, seed: int) -> Iterator[Floats]:
    """Bootstrap weights, a few rows at a time. Cases and controls are drawn apart."""
    random = np.random.default_rng(seed)
    step = max(1, _CELLS_AT_ONCE // len(labels))
    for start in range(0, count, step):
        weights = np.zeros((min(step, count - start), len(labels)))
        for label in np.unique(labels):
            size = int((labels == label).sum())
            weights[:, labels == label] = random.multinomial(size, [1 / size] * size, len(weights))
        yield weights


def interval(draws: Floats) -> tuple[float, float]:
    """The middle 95% of the resamples in which the measure is defined."""
    defined = draws[~np.isnan(draws)]
    low, high = np.quantile(defined, [0.025, 0.975]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)


def ratio(over: Floats, under: Floats) -> Floats:
    return np.asarray(over / np.where(under > 0, under, np.nan))


def _levels(labels: Labels, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weight of the cases and of the controls at each distinct score, highest first."""
    order = np.argsort(-scores, kind="stable")
    _, starts = np.unique(-scores[order], return_index=True)
    ordered = weights[:, order]
    cases = np.add.reduceat(ordered * labels[order], starts, axis=1)
    return cases, np.add.reduceat(ordered, starts, axis=1) - cases


def auroc(labels: Labels, scores: Floats, weights: Floats) -> Floats:
    cases, controls = _levels(labels, scores, weights)
    above = cases.cumsum(1) - cases / 2
    return ratio((controls * above).sum(1), cases.sum(1) * controls.sum(1))


def auprc(labels: Labels, scores: Floats, weights: Floats) -> Floats:
    """Average precision, with no interpolation."""
    cases, controls = _levels(labels, scores, weights)
    precision = ratio(cases.cumsum(1), (cases + controls).cumsum(1))
    return ratio(np.nansum(cases * precision, axis=1), cases.sum(1))


def operating_points(labels: Labels, scores: Floats) -> tuple[Floats, Floats]:
    """How many cases, and how many controls, reach each distinct score, highest first."""
    cases, controls = _levels(labels, scores, np.ones((1, len(labels))))
    return cases[0].cumsum(), controls[0].cumsum()


def mean(values: NDArray[np.float64] | NDArray[np.bool_], weights: Floats) -> Floats:
    return ratio(weights @ values, weights.sum(1))


def median(values: Floats, weights: Floats) -> Floats:
    """Of the values that are not NaN."""
    order = np.argsort(values)
    reached = (weights * ~np.isnan(values))[:, order].cumsum(1)
    half = reached[:, -1:] / 2
    middle = values[order][(reached >= half).argmax(1)] + values[order][(reached > half).argmax(1)]
    return np.where(half[:, 0] > 0, middle / 2, np.nan)


def brier(labels: Labels, scores: Floats, weights: Floats) -> Floats:
    return mean((scores - labels) ** 2, weights)


def bins(scores: Floats) -> NDArray[np.bool_]:
    """[accounts, CALIBRATION_BINS]: the bin of equal width that holds each score."""
    place = np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], scores)
    return np.asarray(place[:, None] == np.arange(CALIBRATION_BINS))


def calibration_error(labels: Labels, scores: Floats, weights: Floats) -> Floats:
    """The expected calibration error: how far each bin's mean score is from its share of cases."""
    excess = weights @ (bins(scores) * (scores - labels)[:, None])
    return ratio(np.abs(excess).sum(1), weights.sum(1))


@dataclass(frozen=True)
class Confusion:
    hits: Floats
    false: Floats
    cases: Floats
    controls: Floats

    @classmethod
    def of(cls, labels: Labels, flagged: NDArray[np.bool_], weights: Floats) -> "Confusion":
        case = labels == 1
        return cls(*(weights @ who for who in (flagged & case, flagged & ~case, case, ~case)))

    @property
    def recall(self) -> Floats:
        return ratio(self.hits, self.cases)

    @property
    def precision(self) -> Floats:
        return ratio(self.hits, self.hits + self.false)

    @property
    def false_positive_rate(self) -> Floats:
        return ratio(self.false, self.controls)

    @property
    def f1(self) -> Floats:
        return ratio(2 * self.hits, self.hits + self.false + self.cases)

    def precision_at(self, prevalence: float) -> Floats:
        true = self.recall * prevalence
        return ratio(true, true + self.false_positive_rate * (1 - prevalence))


def erde(labels: Labels, alert_at: Floats, deadline: int, weights: Floats) -> Floats:
    """Losada and Crestani (2016). `alert_at` counts the posts read from 1, and NaN is no alert."""
    alerted, case = ~np.isnan(alert_at), labels == 1
    lateness = np.where(alerted, expit(alert_at - deadline), 1)
    return mean(lateness * case, weights) + mean(case, weights) * mean(alerted & ~case, weights)


def latency(labels: Labels, alert_at: Floats, weights: Floats) -> Floats:
    return median(alert_at, weights * labels)


def speed(labels: Labels, alert_at: Floats, weights: Floats) -> Floats:
    return 1 - median(2 * expit(_PENALTY_RATE * (alert_at - 1)) - 1, weights * labels)


def f_latency(labels: Labels, alert_at: Floats, weights: Floats) -> Floats:
    """Sadeque et al. (2018). With no true alert it is 0, as F1 is."""
    f1 = Confusion.of(labels, ~np.isnan(alert_at), weights).f1
    return f1 * np.nan_to_num(speed(labels, alert_at, weights))


def _gains(labels: Labels, scores: Floats, top: int) -> Floats:
    """The share of cases at each rank. Tied accounts share their ranks, so order never counts."""
    _, level, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    return np.repeat(np.bincount(level, labels) / sizes, sizes)[:top]


def precision_at_rank(labels: Labels, scores: Floats, top: int) -> float:
    return float(_gains(labels, scores, top).mean())


def ndcg(labels: Labels, scores: Floats, top: int) -> float:
    gains = _gains(labels, scores, top)
    discounts = 1 / np.log2(np.arange(len(gains)) + 2)
    return float(ratio(gains @ discounts, discounts[: labels.sum()].sum()))
