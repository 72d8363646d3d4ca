"""Fitting the classifier of De Choudhury et al. (2013), and their tests of each feature."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import ttest_ind_from_stats
from sklearn.svm import SVC
from torch import Tensor

from detectors.fitting.regression import fit_rising
from detectors.fitting.systems.folds import at_most, stratified
from detectors.fitting.systems.system import Fitted, Options, Sample, System, Table
from detectors.records.days import NETWORK_MEASURES
from detectors.records.tallies import MEASURES, STYLES
from detectors.systems.behaviour import (
    FEATURES,
    MAX_SUPPORT,
    BehaviourSettings,
    BehaviourSvm,
    features,
    standardised,
)

GROUPS = {
    "engagement": ("volume", "replies", "reposts", "links", "questions", "insomnia_index"),
    "ego_network": ("followers", "following", *NETWORK_MEASURES),
    "emotion": ("positive_affect", "negative_affect", "activation", "dominance"),
    "style": STYLES,
    "depression_language": ("depression_terms", "antidepressants"),
}
VARIANCE_KEPT = 0.95
ALPHA = 0.05
_PLATT_FOLDS = 5


def fit(sample: Sample, options: Options, variant: str | None) -> Fitted:
    values = sample.table(features, options.device)
    tests = t_tests(values.numpy(), sample.labels)
    used = at_most(sample.labels, MAX_SUPPORT, options.seed)
    sample, values = sample.take(used), values[used].asinh()

    mean = values.nanmean(0).nan_to_num()
    spread = (values - mean).square().nanmean(0).sqrt()
    wanted = torch.tensor([name in GROUPS.get(variant or "", MEASURES) for name, _ in FEATURES])
    inverse_spread = spread.reciprocal().where(wanted & (spread > 1e-9), 0)
    points = standardised(values, mean, inverse_spread)
    projection = _projection(points, reduce=variant != "no_pca")
    points = points @ projection

    def machine(which: NDArray[np.intp] | slice) -> SVC:
        return SVC(gamma=1, class_weight="balanced").fit(points[which], sample.labels[which])

    whole = machine(slice(None))
    # Platt's sigmoid needs the margins of accounts that the machine has not seen.
    margins = whole.decision_function(points)
    for train, test in stratified(sample.labels, _PLATT_FOLDS, options.seed):
        margins[test] = machine(train).decision_function(points[test])

    detector = BehaviourSvm(BehaviourSettings(projection.shape[1], len(whole.support_)))
    detector.mean, detector.inverse_spread, detector.projection = mean, inverse_spread, projection
    detector.support, detector.dual = points[whole.support_], torch.tensor(whole.dual_coef_[0])
    shifted = torch.tensor(margins - whole.intercept_[0])[:, None]
    fit_rising(detector.platt, shifted, sample.targets, least=0.1)

    differing = [f"{t['measure']} {t['statistic']}" for t in tests if t["significant"] == "yes"]
    about = (
        f"An RBF support vector machine (De Choudhury et al. 2013) on {projection.shape[1]} "
        f"components of the {int(inverse_spread.count_nonzero())} statistics in use that varied, "
        f"with {len(whole.support_)} support vectors. **Each support vector is one training "
        "account's statistics**, with no name and no words.\n\n"
        f"Statistics that differ between cases and controls at p < {ALPHA}/{len(FEATURES)}: "
        f"{', '.join(differing) or 'none'}."
    )
    return Fitted(
        detectors={"behaviour": detector},
        reader=sample.reader,
        about=about,
        tables={"t_tests": tests},
    )


def _projection(points: Tensor, *, reduce: bool) -> Tensor:
    """With every component it is a rotation, which the kernel cannot see."""
    variances, axes = torch.linalg.eigh(points.T.cov(correction=0))
    variances, axes = variances.flip(0).clamp(min=0), axes.flip(1)
    count = len(variances)
    if reduce:
        count = int((variances.cumsum(0) < VARIANCE_KEPT * variances.sum()).sum()) + 1
    scaled: Tensor = axes[:, :count] / variances[:count].sum().clamp(min=1e-9).sqrt()
    return scaled


def t_tests(values: NDArray[np.float64], labels: NDArray[np.int64]) -> Table:
    """Welch's test of each statistic, over the accounts that have it, with Bonferroni's bound."""
    table: list[dict[str, str | float]] = []
    for (measure, statistic), column in zip(FEATURES, values.T, strict=True):
        cases, controls = (column[(labels == label) & ~np.isnan(column)] for label in (1, 0))
        t = p = np.nan
        if min(len(cases), len(controls)) > 1 and np.ptp(np.append(cases, controls)) > 1e-9:
            sides = [v for x in (cases, controls) for v in (x.mean(), x.std(ddof=1), len(x))]
            t, p = ttest_ind_from_stats(*sides, equal_var=False)
        corrected = float(np.minimum(p * len(FEATURES), 1))
        table.append(
            {
                "measure": measure,
                "statistic": statistic,
                "cases": float(cases.mean()) if len(cases) else np.nan,
                "controls": float(controls.mean()) if len(controls) else np.nan,
                "t": float(t),
                "p": float(p),
                "p_bonferroni": corrected,
                "significant": "yes" if corrected < ALPHA else "no",
            }
        )
    return table


SYSTEM = System(fit=fit, variants=(*GROUPS, "no_pca"))
