"""Whether something other than depression predicts a cohort's label."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from scipy.stats import ks_2samp, mannwhitneyu

from detectors.fitting.systems.system import Sample
from detectors.records.days import WINDOW_DAYS
from detectors.states import counts
from lowtide.research.cohort import Cohort
from lowtide.research.metrics import Floats, Labels
from lowtide.research.views import View

ALPHA = 0.05
"""The chance of any false finding in a cohort with no leak."""
_LEAST_SEPARATION = 0.15
_LEAST_DISCLOSURE = 0.02

_ADVICE = {
    "calendar": "Draw controls from the same period as cases, and compare with --without-season.",
    "language": "Keep to accounts that write in English, or match controls on language.",
    "volume": "Match controls on how much, and for how long, they posted.",
    "disclosure": "Set each case's onset to the day of its first such post, or give a --gap.",
    "collection": "Collect the same fields for cases and controls.",
}


@dataclass(frozen=True)
class Check:
    kind: str
    what: str
    auroc: float
    """Of this alone, in whichever direction is better."""
    separation: float
    """The Kolmogorov-Smirnov distance, which also sees controls bunched in the middle of cases."""
    p: float
    """With Bonferroni's correction for all the checks."""
    leaks: bool


def audit(cohort: Cohort, sample: Sample, view: View) -> list[Check]:
    people = [cohort.people[id_] for id_ in sample.ids]
    ends = [date.fromordinal(person.end) if person.end else None for person in people]
    posts = counts(view.windows, "posts")
    own = np.where(view.mark("own") > 0, view.mark("own"), np.nan)
    silence = np.where(posts.any(1), (posts[:, ::-1] > 0).argmax(1), WINDOW_DAYS)
    candidates = {
        ("calendar", "the date of the window"): [end and end.toordinal() for end in ends],
        ("calendar", "the time of year"): [end and end.timetuple().tm_yday for end in ends],
        ("calendar", "the share of posts that name the season"): view.mark("season") / own,
        ("language", "the share of posts not in English"): counts(view.windows, "foreign").sum(1)
        / own,
        ("volume", "the number of posts in the window"): posts.sum(1),
        ("volume", "the number of posts in the archive"): [person.posts for person in people],
        ("volume", "the length of the window"): view.windows.length,
        ("volume", "the days of silence that end the window"): silence,
        ("disclosure", "a post that discloses depression"): view.mark("disclosure") > 0,
        ("collection", "having a time zone"): [bool(person.row.timezone) for person in people],
    }
    return [
        _check(kind, what, np.array(values, np.float64), sample.labels, len(candidates))
        for (kind, what), values in candidates.items()
    ]


def _check(kind: str, what: str, values: Floats, labels: Labels, checks: int) -> Check:
    cases, controls = (values[(labels == label) & ~np.isnan(values)] for label in (1, 0))
    if min(len(cases), len(controls)) < 2 or np.nanmin(values) == np.nanmax(values):
        return Check(kind, what, 0.5, 0, 1, False)
    ranks, spread = mannwhitneyu(cases, controls), ks_2samp(cases, controls, method="asymp")
    area = float(ranks.statistic) / (len(cases) * len(controls))
    p = min(1.0, float(np.fmin(ranks.pvalue, spread.pvalue)) * 2 * checks)
    least = _LEAST_DISCLOSURE if kind == "disclosure" else _LEAST_SEPARATION
    separation = float(spread.statistic)
    return Check(kind, what, max(area, 1 - area), separation, p, p < ALPHA and separation >= least)


def findings(checks: list[Check]) -> list[str]:
    """A warning for each kind of leak that was found."""
    found = []
    for kind, advice in _ADVICE.items():
        leaks = [
            f"{check.what} (AUROC {check.auroc:.2f}, separation {check.separation:.2f})"
            for check in checks
            if check.leaks and check.kind == kind
        ]
        if leaks:
            found.append(
                f"Leakage ({kind}): the label is predicted by {'; '.join(leaks)}. {advice}"
            )
    return found
