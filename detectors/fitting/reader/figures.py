"""A reader's figures on text that it was not trained on, each with a 95% interval."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, f1_score, recall_score

from detectors.fitting import corpus
from detectors.fitting.reader import examples
from detectors.fitting.written import written
from detectors.reader import Reader
from detectors.records.readings import AFFECTS, SYMPTOMS, Floats

_RESAMPLES = 300
_FEWEST_POSITIVES = 10
STATEMENTS = {
    "interest": ["I have little interest or pleasure in doing things.", "I enjoy nothing."],
    "mood": ["I feel down, depressed or hopeless.", "I am sad and empty."],
    "sleep": ["I have trouble falling or staying asleep.", "I sleep too much."],
    "energy": ["I feel tired and have little energy.", "I am exhausted."],
    "appetite": ["I have a poor appetite or I overeat.", "My weight has changed."],
    "worth": ["I feel bad about myself, that I am a failure.", "I feel worthless and guilty."],
    "concentration": ["I have trouble concentrating on things.", "I cannot think or decide."],
    "psychomotor": ["I move and speak slowly.", "I am fidgety and restless."],
    "self_harm": ["I would be better off dead.", "I think of hurting myself."],
}
"""The baseline ranks a text by its similarity to the nearest of a symptom's statements."""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        return f"{self.name}: {self.value:.3g} ({self.low:.3g} to {self.high:.3g}), n={self.n}"


def resampled(name: str, metric: Callable[..., float], *columns: NDArray[Any]) -> Figure:
    """A metric of some columns, with a percentile bootstrap over their rows."""
    size = len(columns[0])
    draws = np.random.default_rng(0).integers(size, size=(_RESAMPLES, size))
    values = [metric(*(column[rows] for column in columns)) for rows in draws]
    low, high = np.percentile(values, [2.5, 97.5])
    return Figure(name, metric(*columns), low, high, size)


def share(name: str, hits: NDArray[np.bool_], per: int = 1) -> Figure:
    """A proportion with its exact binomial interval."""
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci()
    return Figure(name, per * hits.mean(), per * low, per * high, len(hits))


def similarity(base: Reader, texts: list[str]) -> Floats:
    """`[n, SYMPTOMS]` scores of the baseline."""
    embedding = base.read(texts).embedding
    statements = [base.read(STATEMENTS[name]).embedding for name in SYMPTOMS]
    return np.stack([(embedding @ some.T).max(1) for some in statements], axis=1)


def _mean_precision(truth: Floats, scores: Floats) -> float:
    present = truth.any(0)
    return float(average_precision_score(truth[:, present], scores[:, present]))


def mood(reader: Reader, data: Path, split: str) -> Iterator[Figure]:
    sets = examples.mood(data, split)
    for task, name, metric in ("emotion", "F1", f1_score), ("sentiment", "recall", recall_score):
        chosen = getattr(reader.read(sets[task].texts), task).argmax(1)
        macro = partial(metric, average="macro")
        yield resampled(f"{task} macro-{name}", macro, sets[task][task].argmax(1), chosen)
    rated, read = sets["affect"]["affect"], reader.read(sets["affect"].texts).affect
    for at, name in enumerate(AFFECTS):
        yield resampled(f"{name} r", lambda *xy: np.corrcoef(xy)[0, 1], rated[:, at], read[:, at])


def symptoms(reader: Reader, base: Reader, data: Path, split: str) -> Iterator[Figure]:
    for origin, sentences in ("real", corpus.labelled(data)), ("written", written()):
        held_out = [one for one in sentences if one.split == split]
        known = examples.symptom_examples(held_out)
        read, truth = reader.read(known.texts), known["symptoms"]
        for who, scores in ("reader", read.symptoms), ("similarity", similarity(base, known.texts)):
            yield resampled(f"{origin} mean AP, {who}", _mean_precision, truth, scores)
            for at, name in enumerate(SYMPTOMS):
                if truth[:, at].sum() < _FEWEST_POSITIVES:
                    continue
                title = f"{origin} {name} AP ({truth[:, at].sum():.0f} positive), {who}"
                yield resampled(title, average_precision_score, truth[:, at], scores[:, at])
        own = known["related"][:, 0]
        yield resampled(f"{origin} related AP", average_precision_score, own, read.related)
        meant = known["urgent"][:, 0] == 1
        kinds = np.array([one.kind for one in held_out])
        mentioned = truth[:, SYMPTOMS.index("self_harm")] == 1
        for name, rows in {
            "own self-harm": meant,
            "figurative": kinds == "figurative",
            "self-harm that is not own": mentioned & ~meant,
            "own, other symptoms": (kinds == "own") & ~meant,
        }.items():
            yield share(f"{origin} urgent among {name}", read.urgent[rows])
