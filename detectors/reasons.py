"""Why a window scored as it did."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from detectors.batch import RECENT_DAYS, Batch
from detectors.change import MOVES, NOTABLE_DEVIATIONS, WORRYING, moves
from detectors.detector import Verdict
from detectors.records.days import WINDOW_DAYS, Windows
from detectors.records.readings import SYMPTOMS
from detectors.records.scores import Change, Reasons, RiskDay, Theme
from detectors.records.tallies import symptom_strengths
from detectors.states import counts

MAX_RISK_DAYS = 5
MAX_CHANGES = 5
_MIN_WEIGHT = 0.03
_THEME_STRENGTH = 0.5


def explain(window: Windows, device: torch.device, risk: Callable[[Batch], Verdict]) -> Reasons:
    """The reasons for a batch of one window."""
    posts = counts(window, "posts")[0]
    return Reasons(
        risk_days=_risk_days(window, device, risk),
        themes=_themes(window),
        changes=_changes(Batch(window, device)),
        posts=int(posts.sum()),
        active_days=int(np.count_nonzero(posts)),
    )


def _risk_days(
    window: Windows, device: torch.device, risk: Callable[[Batch], Verdict]
) -> tuple[RiskDay, ...]:
    """A day's weight is how far the log odds fall without it, raised by the attention it had.

    Attention alone also lands on days that argue against risk, and can pass over a day whose
    content the Transformer has already spread to others. So it may at most double a weight.
    """
    copies = window.take(np.zeros(WINDOW_DAYS + 1, np.intp))
    np.fill_diagonal(copies.rows[:WINDOW_DAYS], 0)
    verdict = risk(Batch(copies, device))
    odds = verdict.score.double().logit(1e-15).nan_to_num().cpu().numpy()
    active = counts(window, "posts")[0] > 0
    falls = (odds[-1] - odds[:-1]).clip(min=0) * active
    attention = np.ones(WINDOW_DAYS)
    if verdict.attention is not None:
        given = verdict.attention[-1].double().cpu().numpy()
        attention += given / given.max()
    scored_day = np.arange(WINDOW_DAYS) == WINDOW_DAYS - 1
    # If no one day matters, as when a score rests on silence, staff still need a place to look.
    choices = (falls * attention, falls, attention * active, scored_day.astype(np.float64))
    return _strongest(next(weights for weights in choices if weights.sum() > 0))


def _strongest(weights: NDArray[np.float64]) -> tuple[RiskDay, ...]:
    shares = weights[::-1] / weights.sum()
    order = np.argsort(-shares, kind="stable")[:MAX_RISK_DAYS].tolist()
    return tuple(RiskDay(ago, float(shares[ago])) for ago in order if shares[ago] >= _MIN_WEIGHT)


def _themes(window: Windows) -> tuple[Theme, ...]:
    strengths = symptom_strengths(window.days.tallies[window.rows[0, -RECENT_DAYS:]])
    days = (strengths >= _THEME_STRENGTH).sum(0)
    order = np.lexsort((-strengths.sum(0), -days)).tolist()
    return tuple(Theme(SYMPTOMS[which], int(days[which])) for which in order if days[which])


def _changes(batch: Batch) -> tuple[Change, ...]:
    """Notable moves: those that count toward risk, then any other."""
    moved = moves(batch)
    numbers = torch.cat([moved.usual, moved.recent, moved.deviations]).tolist()
    changes = [c for c in map(Change, MOVES, *numbers) if abs(c.deviations) >= NOTABLE_DEVIATIONS]
    changes.sort(key=lambda c: (WORRYING.get(c.measure, 0) * c.deviations <= 0, -abs(c.deviations)))
    return tuple(changes[:MAX_CHANGES])
