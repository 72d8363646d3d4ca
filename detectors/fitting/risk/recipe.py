"""Fits the bundled detectors, their fusion and the thresholds.

Mood2Content learns from the training sentences. The reader has seen those and is too sure of them,
so everything that sets a level is fitted on the validation sentences, and on other backgrounds.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, logit

from detectors.batch import Batch
from detectors.change import BaselineChange
from detectors.detector import AnyDetector, Settings, judge
from detectors.fitting import corpus
from detectors.fitting.mood2content import fit_mood2content
from detectors.fitting.regression import fit_rising
from detectors.fitting.risk import twins
from detectors.fitting.risk.construction import construct
from detectors.fitting.risk.material import (
    Account,
    Material,
    Timeline,
    read_accounts,
    read_additions,
    read_texts,
)
from detectors.fitting.written import written
from detectors.folder import Design
from detectors.fusion import Fusion, FusionSettings
from detectors.model import score_windows
from detectors.mood2content import Mood2ContentSettings
from detectors.records.readings import Readings
from detectors.records.scores import Thresholds
from detectors.records.tallies import symptom_strength
from detectors.symptoms import SymptomPicture, picture
from detectors.tallying import Reads, Tallier
from detectors.words.lexicons import Lexicons

NAME = "lowtide-default"
HOLD_DAYS = 3
PREVALENCE = 0.1
"""Risk is calibrated as if this share of windows were cases."""
MISSES, FALSE_ALERTS = 0.15, 0.10
"""The shares of twins that may be missed, and that may alert on decoys."""

_SMOOTHING = 0.02
"""Constructed labels are not certain, and a risk pinned at 1 could not show a worsening."""
_LEVELS = np.arange(90, 34, -1) / 100
"""Where an episode may open. Lower, a light poster's one or two stray posts would be enough."""


class Unsure:
    """A reader that is less sure of symptoms, as any is of text unlike what it learnt from."""

    def __init__(self, reader: Reads, random: Generator) -> None:
        self._reader, self._random = reader, random
        self.id, self.width = reader.id, reader.width

    def read(self, texts: Sequence[str]) -> Readings:
        sure = self._reader.read(texts)
        noise = self._random.normal(-1.5, 1.0, (len(texts), 1))
        own = expit(0.8 * logit(sure.own_symptoms) + noise)
        return replace(sure, own_symptoms=own.astype(np.float32))


def _everyday(account: Account) -> Timeline:
    """Controls stay as they are. Others lose their symptom posts, which would blur the label."""
    if account.label == 0:
        return account.timeline
    return account.timeline.take(symptom_strength(account.timeline.rows.tallies) < 0.5)


def gather(data: Path, reader: Reads, random: Generator) -> tuple[Material, Material]:
    """What to train on and what to tune on. No held-out account or test sentence is used."""
    sure, unsure = (Tallier(one, Lexicons()).read for one in (reader, Unsure(reader, random)))
    accounts = read_accounts(data / "cohort", sure, lambda name: not corpus.is_held_out(name))
    accounts += read_accounts(data / "long", sure, lambda name: corpus.split_of(name) != "test")
    controls, cases, others = (
        [_everyday(one) for one in accounts if one.is_background and one.label == label]
        for label in (0, 1, None)
    )
    sentences = written() + corpus.labelled(data)

    def additions(split: str) -> list[dict[str, Timeline]]:
        chosen = [one for one in sentences if one.split == split]
        own = [one for one in chosen if one.kind == "own"]
        everyday = read_texts([one.text for one in chosen if one.kind == "everyday"], sure)
        pools = read_additions(chosen, sure) | {"everyday": everyday}
        return [pools, pools | {"symptoms": read_additions(own, unsure)["symptoms"]}]

    # Tuning leans on controls: theirs are the only backgrounds with every stray reading left in.
    return (
        Material(controls[::3] * 3 + cases[1::3] + cases[2::3] + others, additions("train")),
        Material((controls[1::3] + controls[2::3]) * 2 + cases[::3], additions("val")),
    )


def fit(
    train: Material, tune: Material, reader: Reads, random: Generator, *, scale: float = 1
) -> Design:
    """`scale` shrinks the number of timelines and steps, for a quick trial."""
    windows, labels = construct(train, int(5000 * scale), random)
    mood2content = fit_mood2content(
        windows,
        _smooth(labels),
        Mood2ContentSettings(reader.width, symptoms=True),
        steps=int(2000 * scale),
        seed=int(random.integers(2**31)),
    )

    windows, labels = construct(tune, int(3000 * scale), random)
    batch = Batch(windows, "cpu")
    phq9 = SymptomPicture(Settings())
    fit_rising(phq9.regression, picture(batch), _smooth(labels), least=0.1)
    detectors: dict[str, AnyDetector] = {
        "mood2content": mood2content,
        "phq9": phq9,
        "change": BaselineChange(Settings()),
    }
    fusion = Fusion(FusionSettings(evidence=("mood2content", "phq9"), support=("change",)))
    features = fusion.features(judge(detectors, batch))
    fit_rising(fusion.regression, features, _smooth(labels), least=0.1)
    fusion.regression.bias.data += logit(PREVALENCE) - logit(labels.mean())

    design = Design(
        name=NAME,
        detectors=detectors | {"risk": fusion},
        risk="risk",
        thresholds=Thresholds(open=0.5, high=1, close=0.25),
        fitted_on=reader.id,
    )
    return replace(design, thresholds=_thresholds(design, tune, int(600 * scale), random))


def _smooth(labels: NDArray[np.float64]) -> NDArray[np.float64]:
    return labels * (1 - 2 * _SMOOTHING) + _SMOOTHING


def _thresholds(design: Design, material: Material, count: int, random: Generator) -> Thresholds:
    """Open where misses and false alerts use the same part of their allowance.

    A tie goes to the higher level, since most people are well. A quarter of cases reach `high`.
    Half of the twins write one post a day, because the research accounts are unusually busy.
    """
    score = partial(score_windows, design, torch.device("cpu"))
    levels = []
    for number in range(count):
        source, pools = material.draw(random)
        background = (
            twins.paced(source, twins.DAYS, 1, random)
            if number % 2
            else twins.looped(source, twins.DAYS, random)
        )
        made = twins.twins(background, pools, random)
        courses = twins.follow({n: made[n] for n in ("symptoms", "decoys")}, score, HOLD_DAYS)
        levels.append([course.level for course in courses.values()])
    cases, controls = np.array(levels).T
    missed = (cases < _LEVELS[:, None]).mean(1) / MISSES
    false = (controls >= _LEVELS[:, None]).mean(1) / FALSE_ALERTS
    level = float(_LEVELS[np.maximum(missed, false).argmin()])
    high = max(level, round(float(np.quantile(cases, 0.75)), 2))
    return Thresholds(open=level, high=high, close=round(level / 2, 2), hold_days=HOLD_DAYS)
