"""Fitting a logistic regression whose weights cannot be negative."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor

from detectors.detector import RisingLogistic


def fit_rising(
    regression: RisingLogistic,
    features: Tensor,
    targets: NDArray[np.float64],
    *,
    ridge: float = 1e-3,
    least: float = 0,
) -> None:
    """Minimise the log loss against `targets` in 0..1, with no weight under `least`."""
    table = np.column_stack([features.cpu().numpy(), np.ones(len(features))])
    penalty = np.append(np.full(features.shape[1], ridge), 0)

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = table @ weights
        value = np.mean(np.logaddexp(0, odds) - targets * odds) + penalty @ weights**2 / 2
        return value, table.T @ (expit(odds) - targets) / len(odds) + penalty * weights

    bounds = [(least, None)] * features.shape[1] + [(None, None)]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, method="L-BFGS-B").x
    regression.load_state_dict({"weight": torch.tensor(best[:-1]), "bias": torch.tensor(best[-1])})
