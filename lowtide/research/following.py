"""Following one account through time, to see when each detector would have alerted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from alerts import policy
from detectors.baseline import contributions
from detectors.reader import Reader
from detectors.records.baseline import BASELINE_SIZE
from detectors.records.days import WINDOW_DAYS
from detectors.records.scores import State, Thresholds
from detectors.states import counts, states_of
from lowtide.research.baselines import Score
from lowtide.research.history import History, Numbers
from lowtide.research.metrics import Floats
from lowtide.research.plan import Protocol
from lowtide.research.views import View, count_words, summed

RANKED_AFTER = (1, 100, 500, 1000)
"""The rounds after which eRisk ranks accounts."""
_STEPS_AT_ONCE = 512


@dataclass(frozen=True)
class Scorer:
    score: Score
    reader: Reader
    thresholds: Thresholds
    uses_baseline: bool = False


@dataclass(frozen=True)
class Course:
    """What became of an account. NaN is no alert."""

    alert_at: float = math.nan
    """How many posts had been read at the first alert."""
    alert_day: float = math.nan
    alerts: float = 0
    level: float = 0
    """The highest opening threshold at which it would have alerted."""
    early_scores: tuple[float, ...] = (0,) * len(RANKED_AFTER)
    last_score: float | None = None
    """Only where alerts shape the score, by freezing the baseline."""


@dataclass(frozen=True)
class _Steps:
    view: View
    days: Numbers
    states: list[State]
    spoke: list[bool]


def watched_days(days: Numbers, end: int) -> Numbers:
    """The days up to `end` whose window holds a post. The monitor scores no other."""
    reach = np.unique(np.unique(days)[:, None] + np.arange(WINDOW_DAYS))
    return reach[reach <= end]


@dataclass
class _Follower:
    scorer: Scorer
    risks: list[float] = field(default_factory=list)
    opened: list[int] = field(default_factory=list)
    episode: policy.Episode = field(default_factory=policy.Episode)
    baseline: Floats = field(default_factory=lambda: np.zeros(BASELINE_SIZE))

    def close_days(self, steps: _Steps) -> None:
        """As in the pipeline, the days after an episode opens or resolves are scored again."""
        start = 0
        while start < len(steps.days):
            was_open, view = self.episode.is_open, steps.view
            if self.scorer.uses_baseline:
                view = view.take(np.arange(start, len(steps.days)))
                windows = view.windows
                joins = (windows.length == WINDOW_DAYS) & (not was_open)
                joining = contributions(windows.days)[windows.rows[:, 0]]
                baselines = np.vstack([self.baseline, joining * joins[:, None]]).cumsum(0)
                view = replace(view, windows=replace(windows, baseline=baselines[:-1]))
            for n, risk in enumerate(self.scorer.score(view).tolist()):
                day, state, spoke = int(steps.days[start]), steps.states[start], steps.spoke[start]
                self.episode, turn = policy.step(
                    self.episode, day, state, risk, spoke, self.scorer.thresholds
                )
                if turn is policy.Turn.OPENED:
                    self.opened.append(len(self.risks))
                self.risks.append(risk)
                start += 1
                if self.scorer.uses_baseline:
                    joined = not self.episode.is_open and windows.length[n] == WINDOW_DAYS
                    self.baseline = baselines[n] + joined * joining[n]
                    if self.episode.is_open != was_open:
                        break


def follow(history: History, scorers: Sequence[Scorer], protocol: Protocol) -> list[Course]:
    """All the scorers share the reader of `history`."""
    post_days = history.written.days
    if not len(post_days):
        return [Course()] * len(scorers)
    by_post = protocol is Protocol.ERISK
    days = post_days if by_post else watched_days(post_days, history.end)
    read = np.arange(len(days)) + 1 if by_post else np.searchsorted(post_days, days, "right")
    followers = [_Follower(scorer) for scorer in scorers]
    scored = []
    for steps in _steps(history, days, read, by_post=by_post):
        scored += [state is State.SCORED for state in steps.states]
        for follower in followers:
            if by_post:
                follower.risks += follower.scorer.score(steps.view).tolist()
            else:
                follower.close_days(steps)

    dates = days if protocol is Protocol.DAILY else history.dates[read - 1]
    ranked = np.searchsorted(read, RANKED_AFTER).clip(max=len(read) - 1)
    courses = []
    for follower in followers:
        thresholds, risks = follower.scorer.thresholds, np.array(follower.risks)
        shown, hold, opened = risks * scored, thresholds.hold_days, follower.opened
        if by_post:
            hold, opened = 1, np.flatnonzero(shown >= thresholds.open)[:1].tolist()
        frozen = follower.scorer.uses_baseline and not by_post and days[-1] == history.end
        courses.append(
            Course(
                alert_at=float(read[opened[0]]) if opened else math.nan,
                alert_day=float(dates[opened[0]]) if opened else math.nan,
                alerts=len(opened),
                level=float(sliding_window_view(np.pad(shown, hold), hold).min(1).max()),
                early_scores=tuple(risks[ranked].tolist()),
                last_score=float(risks[-1]) if frozen else None,
            )
        )
    return courses


def _steps(history: History, days: Numbers, read: Numbers, *, by_post: bool) -> Iterator[_Steps]:
    words = count_words(history.written.posts)
    for start in range(0, len(days), _STEPS_AT_ONCE):
        part = slice(start, start + _STEPS_AT_ONCE)
        windows = history.windows_after(part) if by_post else history.windows(days[part])
        oldest = np.searchsorted(history.written.days, days[part] - WINDOW_DAYS + 1)
        view = View(windows, summed(words, oldest, read[part]))
        spoke = (counts(windows, "read")[:, -1] > 0).tolist()
        yield _Steps(view, days[part], states_of(windows), spoke)
