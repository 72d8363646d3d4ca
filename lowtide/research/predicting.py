"""Each detector's predictions for the test accounts, from fits that never saw them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from detectors.change import BaselineChange
from detectors.fitting.systems import find
from detectors.fitting.systems.folds import at_most
from detectors.fitting.systems.system import Options, Sample, thresholds_for
from detectors.folder import Design
from detectors.model import Model, score_windows
from detectors.reader import Reader
from detectors.records.errors import LowtideError
from detectors.records.scores import State
from detectors.states import states_of
from lowtide.research import baselines
from lowtide.research.cohort import Cohort
from lowtide.research.following import Course, Scorer, follow
from lowtide.research.metrics import Floats
from lowtide.research.splits import Fold
from lowtide.research.views import View
from stream.fields import is_blank
from stream.tables import AccountRow, read_accounts

Kind = Literal["model", "system", "scores", "baseline"]


@dataclass
class Predictions:
    """By the account's place in the cohort."""

    kind: Kind
    scores: Floats
    """[repeats, accounts]; -inf where there is none, which ranks last."""
    opens_at: Floats
    """[repeats, accounts]: the opening threshold; NaN if it is unknown."""
    covered: NDArray[np.bool_]
    courses: dict[int, Course] = field(default_factory=dict)
    """From the first repeat. Empty where alerts are not measured."""

    @classmethod
    def blank(cls, kind: Kind, repeats: int, accounts: int) -> "Predictions":
        shape = repeats, accounts
        return cls(kind, np.full(shape, -np.inf), np.full(shape, np.nan), np.zeros(accounts, bool))


def predict(
    cohort: Cohort,
    sample: Sample,
    view: View,
    folds: Sequence[Fold],
    models: Mapping[str, Model],
    systems: Sequence[str],
    options: Options,
    on_progress: Callable[[int], None],
    *,
    alerts: bool,
) -> dict[str, Predictions]:
    """`sample` and `view` hold the whole cohort. One fold's fits are in memory at a time."""
    found: dict[str, Predictions] = {}
    for done, fold in enumerate(folds, 1):
        scorers: dict[str, tuple[Kind, Scorer]] = {}
        if fold.repeat == 0:
            for name, model in models.items():
                scorers[name] = "model", _scorer(model.design, model.reader, model.device)
        scorers |= _fit(sample.take(fold.train), view, systems, options)

        test = view.take(fold.test)
        for reader in {scorer.reader.id: scorer.reader for _, scorer in scorers.values()}.values():
            sharing = {name: s for name, (_, s) in scorers.items() if s.reader.id == reader.id}
            seen = View(sample.take(fold.test).read_by(reader).windows, test.counts)
            for name, scorer in sharing.items():
                kind = scorers[name][0]
                repeats = 1 if kind == "model" else folds[-1].repeat + 1
                own = found.setdefault(name, Predictions.blank(kind, repeats, len(cohort)))
                own.scores[fold.repeat, fold.test] = scorer.score(seen)
                own.opens_at[fold.repeat, fold.test] = scorer.thresholds.open
                own.covered[fold.test] = [s is State.SCORED for s in states_of(seen.windows)]
            if alerts and fold.repeat == 0:
                histories = cohort.histories(fold.test, reader)
                for id_, history in zip(fold.test.tolist(), histories, strict=True):
                    courses = follow(history, list(sharing.values()), cohort.plan.protocol)
                    for name, course in zip(sharing, courses, strict=True):
                        found[name].courses[id_] = course
                        if course.last_score is not None:
                            found[name].scores[0, id_] = course.last_score
        on_progress(done)
    order = [*models, *systems, baselines.NEVER, *baselines.FITTED]
    return {name: found[name] for name in order if name in found}


def _fit(
    train: Sample, view: View, systems: Sequence[str], options: Options
) -> dict[str, tuple[Kind, Scorer]]:
    scorers: dict[str, tuple[Kind, Scorer]] = {
        baselines.NEVER: ("baseline", Scorer(baselines.never, train.reader, thresholds_for(0.5)))
    }
    if len(np.unique(train.labels)) < 2:
        return scorers
    thresholds = thresholds_for(float(train.labels.mean()))
    for name in systems:
        system, variant = find(name)
        fitted = system.fit(train, options, variant)
        design = fitted.design(name, thresholds)
        scorers[name] = "system", _scorer(design, fitted.reader, options.device)
    some = train.take(at_most(train.labels, baselines.MAX_ACCOUNTS, options.seed))
    words = view.take(some.ids)
    for name, fit in baselines.FITTED.items():
        score = fit(words, some.labels, options.seed)
        scorers[name] = "baseline", Scorer(score, train.reader, thresholds)
    return scorers


def _scorer(design: Design, reader: Reader, device: torch.device) -> Scorer:
    for detector in design.detectors.values():
        detector.to(device).eval()
    return Scorer(
        lambda view: score_windows(design, device, view.windows).risk.astype(np.float64),
        reader,
        design.thresholds,
        any(isinstance(detector, BaselineChange) for detector in design.detectors.values()),
    )


def read_scores(path: Path, cohort: Cohort) -> Predictions:
    """An outside detector's CSV: `account`, `score` and, if it alerts, `alert_at`."""
    rows = {row.account: row for row in read_accounts(path)}
    columns = next(iter(rows.values())).extra
    if "score" not in columns:
        raise LowtideError(f"{path} has no column called score. It needs account and score.")
    found = Predictions.blank("scores", 1, len(cohort))
    for id_, person in enumerate(cohort.people):
        row = rows.get(person.row.account)
        if not math.isnan(score := _number(path, row, "score")):
            found.scores[0, id_], found.covered[id_] = score, True
        if "alert_at" in columns:
            alert_at = _number(path, row, "alert_at")
            if row and alert_at < 1:
                raise LowtideError(
                    f"{path}, line {row.line}: alert_at counts posts from 1. "
                    "Leave it empty for no alert."
                )
            found.courses[id_] = Course(alert_at=alert_at, alerts=float(alert_at >= 1))
    if not found.covered.any():
        raise LowtideError(f"{path} has a score for none of the labelled accounts.")
    return found


def _number(path: Path, row: AccountRow | None, name: str) -> float:
    if row is None or is_blank(row.extra[name]):
        return math.nan
    try:
        if math.isfinite(number := float(row.extra[name])):
            return number
    except ValueError:
        pass
    raise LowtideError(f"{path}, line {row.line}: {name} must be a number, or empty.")
