"""Scores a round's closing days and open days, and runs the policy over the closing ones."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import partial

import msgspec
import numpy as np
from numpy.typing import NDArray

from alerts import policy, raising
from detectors import baseline
from detectors.model import Model
from detectors.records.baseline import BASELINE_SIZE
from detectors.records.days import WINDOW_DAYS, Days, Windows, Words
from detectors.records.scores import Scores, State
from detectors.states import states_of
from store import models, posts, scores
from store.accounts import Account
from store.database import Connection
from store.timelines import Timeline
from stream.pipeline.book import Book, embedding_of, stack_readings

_LOOKAHEAD_DAYS = 128
_EPISODES = msgspec.json.Decoder(policy.Episode)

OnClosed = Callable[[Sequence[tuple[Account, date]], Windows], None]
"""Hears of the days that a transaction is closing, each with the window that was scored."""


@dataclass(slots=True)
class Subject:
    """An account during a transaction. `timeline` is brought up to date by `settle`."""

    account: Account
    timeline: Timeline
    episode: policy.Episode = field(init=False)
    baseline: NDArray[np.float64] = field(init=False)
    to_score: list[int] = field(default_factory=list)
    """The days to close, in order, and then the open day."""

    def __post_init__(self) -> None:
        self.episode = _EPISODES.decode(self.timeline.episode)
        stored = self.timeline.baseline
        self.baseline = np.frombuffer(stored, "<f8") if stored else np.zeros(BASELINE_SIZE)

    def advance(self, closed_through: int, post_days: Sequence[int]) -> None:
        """Take in a round's new posts and clock. A day whose window is empty gets no score."""
        timeline = self.timeline
        assert timeline.closed_through is not None
        self.to_score = []
        start = timeline.closed_through + 1
        for posted in sorted({*post_days, timeline.last_post_day or 0} - {0}):
            stop = min(posted + WINDOW_DAYS, closed_through + 1)
            self.to_score += range(max(start, posted), stop)
            start = max(start, stop)
        if post_days:
            timeline.first_day = min(*post_days, timeline.first_day or post_days[0])
            timeline.last_post_day = max(*post_days, timeline.last_post_day or 0)
        timeline.closed_through = closed_through
        if timeline.first_day is not None:
            self.to_score.append(closed_through + 1)

    def settle(self) -> Timeline:
        self.timeline.episode = msgspec.json.encode(self.episode)
        self.timeline.baseline = self.baseline.astype("<f8").tobytes()
        return self.timeline


class Closing:
    """Scores many days of many accounts at once.

    A day's baseline depends on whether an alert was open on the days before it. Each pass assumes
    that no episode opens or resolves, and the days after one that does are scored again.
    """

    def __init__(
        self,
        connection: Connection,
        model: Model,
        shadow: Model | None,
        now: datetime,
        counts: Counter[str],
        on_closed: OnClosed | None,
    ) -> None:
        self._connection = connection
        self._model = model
        self._shadow = shadow
        self._now = now
        self._counts = counts
        self._on_closed = on_closed
        self._thresholds = models.thresholds(connection, model.id)

    def run(self, subjects: Sequence[Subject], book: Book) -> None:
        while subjects := [subject for subject in subjects if subject.to_score]:
            self._pass(subjects, book)

    def _pass(self, subjects: Sequence[Subject], book: Book) -> None:
        spans = [subject.to_score[:_LOOKAHEAD_DAYS] for subject in subjects]
        entries = [(s, day) for s, span in zip(subjects, spans, strict=True) for day in span]
        rows = book.window_rows([(subject.account.id, day) for subject, day in entries])
        length = np.array([day + 1 - (s.timeline.first_day or day) for s, day in entries])
        # When a day closes, the oldest day of its window leaves and may join the baseline.
        joining = _contributions(book.days, rows[:, 0])
        joining[length < WINDOW_DAYS] = 0
        baselines = np.empty_like(joining)
        starts = np.cumsum([0, *map(len, spans)]).tolist()
        for subject, start, stop in zip(subjects, starts, starts[1:], strict=False):
            baselines[start:stop] = subject.baseline
            if stop - start > 1 and not subject.episode.is_open:
                baselines[start + 1 : stop] += np.cumsum(joining[start : stop - 1], axis=0)
        windows = Windows(book.days, rows, length.clip(1, WINDOW_DAYS), baselines)
        if self._model.reads_words or (self._shadow and self._shadow.reads_words):
            words = [partial(self._words, subject.account.id, day) for subject, day in entries]
            windows = replace(windows, words=words)
        # A model that reads words is too slow for every post, so it scores only days that close.
        provisional = not self._model.reads_words
        wanted = [provisional or day != subject.to_score[-1] for subject, day in entries]
        result = _score(self._model, windows, wanted)

        closed: list[int] = []
        turns: list[tuple[int, policy.Episode, policy.Turn]] = []
        risks, spoke = result.risk.tolist(), result.spoke.tolist()
        for subject, start, stop in zip(subjects, starts, starts[1:], strict=False):
            was_open = subject.episode.is_open
            for i in range(start, stop):
                state, risk, day = result.states[i], risks[i], entries[i][1]
                if wanted[i]:
                    subject.timeline.state = state.value
                    subject.timeline.risk = risk if state is State.SCORED else None
                if day == subject.to_score[-1]:
                    subject.baseline = baselines[i]
                    break
                before = subject.episode
                subject.episode, turn = policy.step(
                    before, day, state, risk, spoke[i], self._thresholds
                )
                closed.append(i)
                if turn:
                    turns.append((i, subject.episode if subject.episode.is_open else before, turn))
                if subject.episode.is_open != was_open or i == stop - 1:
                    subject.baseline = baselines[i] + (0 if subject.episode.is_open else joining[i])
                    break
            del subject.to_score[: i + 1 - start]

        if closed:
            self._record_days(entries, closed, windows, result)
        if turns:
            reasons = self._model.explain(windows.take(np.array([turn[0] for turn in turns])))
            for (i, episode, turn), why in zip(turns, reasons, strict=True):
                subject, day = entries[i]
                raising.record_turn(
                    self._connection,
                    subject.account,
                    subject.timeline,
                    episode=episode,
                    turn=turn,
                    day=day,
                    risk=risks[i],
                    reasons=why,
                    now=self._now,
                )
                self._counts[turn.value] += 1

    def _words(self, account_id: int, day: int) -> Words:
        first = day + 1 - WINDOW_DAYS
        found = posts.texts_between(self._connection, account_id, first, day)
        places = np.array([row[0] - first for row in found], np.int64)
        readings = stack_readings([row[2] for row in found], self._model.reader.width)
        return Words.among([row[1] for row in found], places, embedding_of(readings))

    def _record_days(
        self,
        entries: list[tuple[Subject, int]],
        closed: list[int],
        windows: Windows,
        result: Scores,
    ) -> None:
        keys = [(entries[i][0].account, date.fromordinal(entries[i][1])) for i in closed]
        scores.insert(self._connection, _day_scores(keys, closed, result, self._model))
        self._counts["days_closed"] += len(closed)
        if self._shadow:
            other = _score(self._shadow, windows.pick(np.array(closed)), [True] * len(closed))
            rows = _day_scores(keys, list(range(len(keys))), other, self._shadow)
            scores.insert(self._connection, rows, shadow=True)
        if self._on_closed:
            self._on_closed(keys, windows.take(np.array(closed)))


def _score(model: Model, windows: Windows, wanted: list[bool]) -> Scores:
    """Every window's state, with numbers only for those that are wanted and can be scored."""
    count = len(windows)
    result = Scores(
        states_of(windows),
        np.zeros(count, np.float32),
        np.full((count, len(model.columns)), np.nan, np.float32),
        np.zeros(count, np.bool_),
    )
    which = np.flatnonzero(np.array([state is State.SCORED for state in result.states]) & wanted)
    part = model.score(windows.pick(which))
    result.risk[which], result.detectors[which], result.spoke[which] = (
        part.risk,
        part.detectors,
        part.spoke,
    )
    return result


def _contributions(days: Days, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    return baseline.contributions(
        Days(days.tallies[rows], days.embedding[rows], days.network[rows])
    )


def _day_scores(
    keys: list[tuple[Account, date]], picked: list[int], result: Scores, model: Model
) -> list[scores.DayScore]:
    risks, detectors = result.risk.tolist(), result.detectors.tolist()
    return [
        scores.DayScore(
            account.id,
            day,
            result.states[i].value,
            risks[i] if scored else None,
            model.id,
            detectors[i] if scored else [],
        )
        for (account, day), i in zip(keys, picked, strict=True)
        for scored in [result.states[i] is State.SCORED]
    ]
