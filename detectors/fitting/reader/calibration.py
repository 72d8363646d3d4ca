"""Sets the heads' biases on the validation split. Doing so twice changes nothing."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from detectors.fitting import corpus
from detectors.fitting.reader import examples
from detectors.fitting.reader.examples import COLUMNS
from detectors.fitting.written import written
from detectors.reader import Reader
from detectors.reader.folder import Weights
from detectors.records.readings import Floats

URGENT_RECALL = 0.8
"""The share of the validation statements of self-harm that must be urgent.

Many of them are indirect or were mined for being hard, so plain statements pass far more often.
"""


def calibrated(reader: Reader, data: Path) -> Weights:
    """Weigh the sentiments alike, though few are negative, and place the urgent threshold."""
    weights = reader.weights
    bias = weights.head_bias.clone()

    def logits(texts: list[str], task: str) -> Tensor:
        return (reader.features(texts) @ weights.head_weight.T + weights.head_bias)[
            :, COLUMNS[task]
        ]

    tweets = examples.mood(data, "val")["sentiment"]
    truth = torch.from_numpy(tweets["sentiment"])
    bias[COLUMNS["sentiment"]] += _balancing_shift(logits(tweets.texts, "sentiment"), truth)

    sentences = [one for one in corpus.labelled(data) + written() if one.split == "val"]
    known = examples.symptom_examples(sentences)
    statements = known.where(known["urgent"][:, 0] == 1).texts
    bias[COLUMNS["urgent"]] -= logits(statements, "urgent").quantile(1 - URGENT_RECALL)
    return replace(weights, head_bias=bias)


def _balancing_shift(logits: Tensor, truth: Tensor) -> Tensor:
    """The shift with the least cross-entropy when each class counts as much as any other."""

    def loss(shift: Floats) -> float:
        logs = (logits + torch.from_numpy(shift)).log_softmax(1)
        return float(-(logs * truth / truth.sum(0)).sum())

    return torch.from_numpy(minimize(loss, np.zeros(truth.shape[1])).x).float()
