"""Fitting the regression on symptom ratios, with stepwise selection.

A small cohort is often separable, and then maximum likelihood has no answer and Wald's test
rejects the very variable that separates it. So the weights have a weak normal prior, and p-values
come from the ratio of penalised likelihoods.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from scipy.stats import chi2

from detectors.detector import Settings
from detectors.fitting.systems.system import Fitted, Options, Sample, System
from detectors.systems.phq9 import VARIABLES, SymptomRatios, ratios

MAX_VIF = 10
MAX_P = 0.1
_PRIOR_VARIANCE = 2.5**2
_LEAST_SPREAD = 0.01
"""A symptom that hardly showed in training must not get a huge weight by being standardised."""

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class _Regression:
    weights: Floats
    """The intercept is last."""
    covariance: Floats
    deviance: float


def _regress(values: Floats, labels: NDArray[np.int64]) -> _Regression:
    """Newton's method, with each step halved until it helps."""
    table = np.column_stack([values, np.ones(len(values))])
    prior = np.append(np.full(values.shape[1], 1 / _PRIOR_VARIANCE), 0)

    def deviance(weights: Floats) -> float:
        odds = table @ weights
        return float(2 * (np.logaddexp(0, odds) - labels * odds).sum() + prior @ weights**2)

    weights = np.zeros(len(prior))
    while True:
        chances, before = expit(table @ weights), deviance(weights)
        covariance = np.linalg.inv((table.T * chances * (1 - chances)) @ table + np.diag(prior))
        step = covariance @ (table.T @ (labels - chances) - prior * weights)
        while deviance(weights + step) > before:
            step /= 2
        weights = weights + step
        if before - deviance(weights) < 1e-10:
            return _Regression(weights, covariance, before)


def p_values(values: Floats, labels: NDArray[np.int64]) -> Floats:
    whole = _regress(values, labels).deviance
    without = [_regress(np.delete(values, n, 1), labels).deviance for n in range(values.shape[1])]
    return np.asarray(chi2.sf(np.array(without) - whole, 1))


def inflation(values: Floats) -> Floats:
    """Each variable's VIF: 1 / (1 - R²) of its regression on the others."""
    scaled = (values - values.mean(0)) / values.std(0).clip(min=1e-12)
    correlation = scaled.T @ scaled / len(values)
    np.fill_diagonal(correlation, 1 + 1e-9)
    return np.asarray(np.linalg.inv(correlation).diagonal())


def select(
    values: Floats, labels: NDArray[np.int64], candidates: list[int]
) -> tuple[list[int], dict[int, str]]:
    """Backward elimination. The last variable stays, so that accounts can still be ranked."""
    kept, dropped = list(candidates), {}
    while len(kept) > 1:
        vif, p = inflation(values[:, kept]), p_values(values[:, kept], labels)
        if vif.max() > MAX_VIF:
            # Of the variables that stand in for each other, the one that adds least goes.
            worst = int(np.where(vif > MAX_VIF, p, -1).argmax())
            dropped[kept.pop(worst)] = f"VIF {vif[worst]:.3g}"
        elif p.max() > MAX_P:
            dropped[kept.pop(int(p.argmax()))] = f"p {p.max():.2f}"
        else:
            break
    return kept, dropped


def fit(sample: Sample, options: Options, variant: str | None) -> Fitted:
    raw = sample.table(ratios, options.device).numpy()
    mean, spread = raw.mean(0), raw.std(0).clip(min=_LEAST_SPREAD)
    values = (raw - mean) / spread
    count = 2 if variant == "related_only" else len(VARIABLES)
    kept, dropped = select(values, sample.labels, list(range(count)))
    final = _regress(values[:, kept], sample.labels)

    unscale = np.diag(np.append(1 / spread[kept], 1))
    unscale[-1, :-1] = -mean[kept] / spread[kept]
    estimates = unscale @ final.weights
    errors = np.sqrt((unscale @ final.covariance @ unscale.T).diagonal())
    weight = torch.zeros(1, len(VARIABLES), dtype=torch.float64)
    weight[0, kept] = torch.tensor(estimates[:-1])
    detector = SymptomRatios(Settings())
    detector.regression.load_state_dict({"weight": weight, "bias": torch.tensor(estimates[-1:])})

    columns = {
        "variable": [*(VARIABLES[n] for n in kept), "intercept"],
        "estimate": estimates.tolist(),
        "standard_error": errors.tolist(),
        "p": [*p_values(values[:, kept], sample.labels).tolist(), np.nan],
        "vif": [*inflation(values[:, kept]).tolist(), np.nan],
    }
    table = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    gone = ", ".join(f"{VARIABLES[n]} ({why})" for n, why in dropped.items())
    about = (
        "A logistic regression on the share of the last 14 days' posts that tell of each PHQ-9 "
        f"symptom. Kept: {', '.join(VARIABLES[n] for n in kept)}. "
        f"Dropped, in order: {gone or 'none'}."
    )
    return Fitted(
        detectors={"phq9": detector},
        reader=sample.reader,
        about=about,
        tables={"coefficients": table},
    )


SYSTEM = System(fit=fit, variants=("related_only",))
