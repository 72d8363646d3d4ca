"""Measuring a changed reader against the one that it came from."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from detectors.fitting.reader.examples import Examples, symptom_examples
from detectors.fitting.systems.system import Table
from detectors.fitting.written import written
from detectors.reader import Reader
from detectors.records.errors import LowtideError
from detectors.records.readings import Floats, Readings

LEAST_KEPT = 0.8
"""Of the share of urgent statements that the earlier reader finds."""
MOST_FALSE_TIMES = 2
_FALSE_MARGIN = 0.02
_POSTS_MARGIN = 0.005
_CHANCE_POSTS = 2


@cache
def sentences(split: str) -> Examples:
    """A split of the model-written sentences that come with lowtide."""
    return symptom_examples([one for one in written() if one.split == split])


@dataclass(frozen=True)
class Comparison:
    measure: str
    n: int
    before: float
    after: float

    def __str__(self) -> str:
        return f"{self.measure}: {self.before:.3f} before, {self.after:.3f} after (n={self.n:,})"


def as_table(comparisons: Sequence[Comparison]) -> Table:
    return [asdict(one) for one in comparisons]


def as_markdown(comparisons: Sequence[Comparison]) -> str:
    rows = (f"| {c.measure} | {c.n:,} | {c.before:.3f} | {c.after:.3f} |" for c in comparisons)
    return "\n".join(["| Measure | Texts | Before | After |", "|---|---|---|---|", *rows])


def compare(before: Reader, after: Reader, posts: Sequence[str], fix: str) -> list[Comparison]:
    """Figures on the test sentences, and on real `posts` that were not fitted on.

    Raises, with `fix` as its advice, if the urgent check has collapsed.
    """
    known = sentences("test")
    old, new = before.read(known.texts), after.read(known.texts)
    meant = known["urgent"][:, 0] == 1

    def flagged(measure: str, one: NDArray[np.bool_], other: NDArray[np.bool_]) -> Comparison:
        return Comparison(measure, len(one), float(one.mean()), float(other.mean()))

    def ranked(measure: str, task: str) -> Comparison:
        precisions = (mean_precision(known[task], getattr(read, task)) for read in (old, new))
        return Comparison(measure, len(meant), *precisions)

    found = flagged("Urgent statements found", old.urgent[meant], new.urgent[meant])
    false = flagged("Other sentences called urgent", old.urgent[~meant], new.urgent[~meant])
    comparisons = [found, false]
    faults = [found] * (found.after < LEAST_KEPT * found.before)
    faults += [false] * (false.after > MOST_FALSE_TIMES * false.before + _FALSE_MARGIN)
    if posts:
        real = flagged("Posts called urgent", before.read(posts).urgent, after.read(posts).urgent)
        margin = _POSTS_MARGIN + _CHANCE_POSTS / len(posts)
        comparisons.append(real)
        faults += [real] * (real.after > MOST_FALSE_TIMES * real.before + margin)
    if faults:
        raise LowtideError(
            f"The urgent check has collapsed, so nothing was saved. {'. '.join(map(str, faults))}. "
            f"{fix}"
        )
    return [
        *comparisons,
        ranked("Symptoms, mean average precision", "symptoms"),
        ranked("Related, average precision", "related"),
        *(_agreement(task, old, new) for task in ("sentiment", "emotion", "affect")),
    ]


def mean_precision(truth: Floats, scores: Floats) -> float:
    """Over the columns that have a positive. A NaN in `truth` is not labelled."""
    columns = zip(truth.T, scores.reshape(truth.shape).T, strict=True)
    precisions = [
        average_precision_score(labels[labels >= 0], column[labels >= 0])
        for labels, column in columns
        if (labels == 1).any()
    ]
    return float(np.mean(precisions)) if precisions else np.nan


def _agreement(task: str, old: Readings, new: Readings) -> Comparison:
    """No mood labels come with lowtide, so the earlier reader is the standard."""
    columns = zip(getattr(old, task).T, getattr(new, task).T, strict=True)
    correlation = float(np.mean([np.corrcoef(one, other)[0, 1] for one, other in columns]))
    return Comparison(f"{task.title()}, correlation with before", len(old.urgent), 1, correlation)
