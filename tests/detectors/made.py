"""Posts and windows made up for the detectors' tests."""

from datetime import UTC, datetime, timedelta

import numpy as np

from detectors.records.days import PostRows
from detectors.records.events import Post
from detectors.records.readings import SYMPTOMS
from detectors.records.tallies import COLUMN, HOUR_BINS, MOODS, TALLIES, UNIT, WORD_LISTS, span
from detectors.timelines import daily_windows, join, local_times

START = datetime(2026, 3, 1, tzinfo=UTC)
WIDTH = 384


def post(text, day=0, hour=12.0, **details):
    return Post("a", f"{day}-{hour}", START + timedelta(days=day, hours=hour), text, **details)


def read(model, posts, zone=UTC):
    return model.read(posts, local_times(posts, zone)[1])


def windows_of(model, posts, zone=UTC):
    days, seconds = local_times(posts, zone)
    return daily_windows(model.read(posts, seconds), days)


def rows_of(count, **tallies):
    """Rows of read posts with the given tallies and nothing else."""
    table = np.zeros((count, len(TALLIES)), np.int16)
    for name, values in ({"posts": 1, "read": 1} | tallies).items():
        table[:, COLUMN[name]] = values
    return PostRows(table, np.zeros((count, WIDTH), np.int8), np.zeros(count, bool))


def window_of(days, end, **tallies):
    """One window, from a post on each of `days`."""
    return daily_windows(rows_of(len(days), **tallies), np.array(days, np.int64), [end])


def random_windows(seed, people=12):
    """Light and heavy posters, well and unwell, from their first day to an empty window."""
    random = np.random.default_rng(seed)
    parts = []
    for _ in range(people):
        days = np.append(0, random.integers(70, size=int(np.exp(random.uniform(1, 7)))))
        count = len(days)
        rows = rows_of(count, words=20, rated=1, replies=random.random(count) < 0.3)
        rows.embedding[:] = random.normal(0, 20, (count, WIDTH)).clip(-127, 127)
        table = rows.tallies
        table[np.arange(count), span(HOUR_BINS).start + random.integers(8, size=count)] = 1
        table[:, span(WORD_LISTS)] = random.integers(3, size=(count, len(WORD_LISTS)))
        table[:, span(("activation", *MOODS))] = random.integers(UNIT, size=(count, 6))
        unwell = random.random((count, 9)) < random.choice([0, 0.01, 0.05])
        table[:, span(SYMPTOMS)] = unwell * random.integers(UNIT, size=(count, 9))
        table[:, COLUMN["symptomatic"]] = table[:, COLUMN["related"]] = table[
            :, span(SYMPTOMS)
        ].max(1)
        network = {int(day): random.random(7).astype(np.float32) for day in days[:20]}
        parts.append(daily_windows(rows, days, [0, 9, 30, 45, 55, 69, 99], network))
    return join(parts)
