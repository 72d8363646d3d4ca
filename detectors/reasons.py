"""Why a window scored as it did."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from detectors.batch import RECENT_DAYS, Batch, chunks
from detectors.change import MOVES, NOTABLE_DEVIATIONS, WORRYING, moves
from detectors.detector import Verdict
from detectors.records.days import WINDOW_DAYS, Windows
from detectors.records.readings import SYMPTOMS
from detectors.records.scores import Change, Reasons, RiskDay, Theme
from detectors.records.tallies import symptom_strengths
from detectors.states import counts

MAX_RISK_DAYS = 5
MAX_CHANGES = 5
_AT_ONCE = 32
_MIN_WEIGHT = 0.03
_THEME_STRENGTH = 0.5


def explain(
    windows: Windows, device: torch.device, risk: Callable[[Batch], Verdict]
) -> list[Reasons]:
    found = []
    for part in filter(len, chunks(windows, _AT_ONCE)):
        posts = counts(part, "posts")
        falls, attention = _leave_each_day_out(part, device, risk)
        moved = moves(Batch(part, device))
        numbers = torch.stack([moved.usual, moved.recent, moved.deviations], dim=1).tolist()
        found += [
            Reasons(
                risk_days=_risk_days(falls[n], attention[n], posts[n] > 0),
                themes=_themes(part.days.tallies[part.rows[n, -RECENT_DAYS:]]),
                changes=_changes(*numbers[n]),
                posts=int(posts[n].sum()),
                active_days=int(np.count_nonzero(posts[n])),
            )
            for n in range(len(part))
        ]
    return found


def _leave_each_day_out(
    windows: Windows, device: torch.device, risk: Callable[[Batch], Verdict]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """[b, 28] twice: how far the log odds fall without each day, and its attention in 1..2."""
    copies = windows.pick(np.arange(len(windows)).repeat(WINDOW_DAYS + 1))
    copies.rows[np.tile(np.eye(WINDOW_DAYS + 1, WINDOW_DAYS, dtype=bool), (len(windows), 1))] = 0
    verdict = risk(Batch(copies, device))
    odds = verdict.score.double().logit(1e-15).nan_to_num().cpu().numpy().reshape(len(windows), -1)
    attention = np.ones((len(windows), WINDOW_DAYS))
    if verdict.attention is not None:
        given = verdict.attention[WINDOW_DAYS :: WINDOW_DAYS + 1].double().cpu().numpy()
        attention += given / given.max(1, keepdims=True)
    return (odds[:, -1:] - odds[:, :-1]).clip(min=0), attention


def _risk_days(
    falls: NDArray[np.float64], attention: NDArray[np.float64], active: NDArray[np.bool_]
) -> tuple[RiskDay, ...]:
    """A day's weight is how far the log odds fall without it, raised by the attention it had.

    Attention alone also lands on days that argue against risk, and can pass over a day whose
    content the Transformer has already spread to others. So it may at most double a weight.
    """
    scored_day = np.arange(WINDOW_DAYS) == WINDOW_DAYS - 1
    # If no one day matters, as when a score rests on silence, staff still need a place to look.
    choices = (falls * attention * active, attention * active, scored_day.astype(np.float64))
    return _strongest(next(weights for weights in choices if weights.sum() > 0))


def _strongest(weights: NDArray[np.float64]) -> tuple[RiskDay, ...]:
    shares = weights[::-1] / weights.sum()
    order = np.argsort(-shares, kind="stable")[:MAX_RISK_DAYS].tolist()
    return tuple(RiskDay(ago, float(shares[ago])) for ago in order if shares[ago] >= _MIN_WEIGHT)


def _themes(recent_days: NDArray[np.int32]) -> tuple[Theme, ...]:
    strengths = symptom_strengths(recent_days)
    days = (strengths >= _THEME_STRENGTH).sum(0)
    order = np.lexsort((-strengths.sum(0), -days)).tolist()
    return tuple(Theme(SYMPTOMS[which], int(days[which])) for which in order if days[which])


def _changes(
    usual: list[float], recent: list[float], deviations: list[float]
) -> tuple[Change, ...]:
    """Notable moves: those that count toward risk, then any other."""
    moved = map(Change, MOVES, usual, recent, deviations)
    changes = [c for c in moved if abs(c.deviations) >= NOTABLE_DEVIATIONS]
    changes.sort(key=lambda c: (WORRYING.get(c.measure, 0) * c.deviations <= 0, -abs(c.deviations)))
    return tuple(changes[:MAX_CHANGES])
