"""Fitting a reader's heads on a frozen encoder: for a new encoder, or to a user's own labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from detectors.fitting.reader.examples import COLUMNS, SYMPTOM_COLUMNS, WIDTH, Examples
from detectors.fitting.reader.losses import task_loss
from detectors.fitting.tuning import checks
from detectors.fitting.tuning.checks import Comparison
from detectors.fitting.tuning.stopping import set_aside
from detectors.reader import Reader
from detectors.reader.folder import Weights
from detectors.reader.heads import LOGITS, probabilities
from detectors.records.readings import SYMPTOMS, Floats

NAMES = ("related", *SYMPTOMS, "urgent")
"""The heads of `SYMPTOM_COLUMNS`, which a user can refit."""

_URGENT = COLUMNS["urgent"].start
_ITERATIONS = 100
_NEW_RIDGE = 10.0
_RIDGES = (1000.0, 100.0, 10.0)
_ANCHORS = 2000
_HELD_OUT_ONE_IN = 5


def logits_of(weights: Weights, features: Tensor) -> Tensor:
    return linear(features, weights.head_weight.float(), weights.head_bias.float())


def taught_by(reader: Reader, lessons: Examples) -> Examples:
    """The lessons, with the reader's own answer wherever they have none."""
    answers = np.full_like(lessons.targets, np.nan)
    answers[:, :LOGITS] = probabilities(logits_of(reader.weights, reader.features(lessons.texts)))
    return Examples(lessons.texts, np.where(np.isnan(lessons.targets), answers, lessons.targets))


def loss_of(logits: Tensor, lessons: Examples) -> Tensor:
    """The reader's own loss, without the tasks that only help it learn."""
    targets = torch.from_numpy(lessons.targets).to(logits.device, copy=True)
    targets[:, LOGITS:] = torch.nan
    return task_loss(pad(logits, (0, WIDTH - LOGITS)), targets)


def fit_heads(start: Weights, features: Tensor, lessons: Examples, ridge: float) -> Weights:
    """Minimise the summed loss, plus `ridge` times half the squared change in standardised weights.

    A head with no target keeps its weights exactly.
    """
    mean, scale = features.mean(0), features.std(0).clamp(min=1e-4)
    standard, first = (features - mean) / scale, logits_of(start, features)
    weight = torch.zeros(LOGITS, features.shape[1], requires_grad=True)
    bias = torch.zeros(LOGITS, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=_ITERATIONS, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        penalty = ridge / (2 * len(features)) * weight.square().sum()
        value = loss_of(first + linear(standard, weight, bias), lessons) + penalty
        torch.autograd.backward(value)
        return value

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    change = weight.detach() / scale
    return replace(
        start,
        head_weight=start.head_weight + change,
        head_bias=start.head_bias + bias.detach() - change @ mean,
    )


def with_new_heads(
    weights: Weights, lessons: Examples, held_out: Examples, device: torch.device
) -> Reader:
    """Heads for a changed encoder, fitted on the features that it gives in service.

    The urgent head's threshold is the one with the best F1 on `held_out`.
    """
    reader = Reader(weights, device)
    fitted = fit_heads(weights, reader.features(lessons.texts), lessons, _NEW_RIDGE)
    scores, order = logits_of(fitted, reader.features(held_out.texts))[:, _URGENT].sort(0, True)
    found = torch.from_numpy(held_out["urgent"][:, 0] > 0.5)[order].cumsum(0)
    f1 = found / (torch.arange(1, len(found) + 1) + found[-1])
    last = int(f1[:-1].argmax())
    fitted.head_bias[_URGENT] -= scores[last : last + 2].mean()
    return Reader(fitted, device)


def refit(
    reader: Reader, labelled: Examples, device: torch.device, seed: int = 0
) -> tuple[Reader, list[Comparison]]:
    """Move the heads that `labelled` has labels for, and measure them on a held-out fifth.

    A user's sentences are mostly symptoms, and posts are mostly not. So the heads are also held
    to their present answers on sentences of every kind.
    """
    known = ~np.isnan(labelled.targets).all(0)
    ours = checks.sentences("train").texts
    some = np.random.default_rng(seed).permutation(len(ours))[:_ANCHORS]
    anchors = taught_by(reader, Examples.of([ours[n] for n in some]))
    anchors.targets[:, ~known] = np.nan
    lessons = Examples.join(labelled, anchors)
    features = reader.features(lessons.texts)

    truth = labelled.targets[:, SYMPTOM_COLUMNS]
    rarity = 1 / (truth == 1).sum(0).clip(min=1)
    rarest = np.column_stack([np.zeros(len(truth)), (truth == 1) * rarity]).argmax(1)
    _, held_out = set_aside(rarest, _HELD_OUT_ONE_IN, seed)
    train = np.setdiff1d(np.arange(len(features)), held_out)
    trials = {
        r: fit_heads(reader.weights, features[train], lessons.take(train), r) for r in _RIDGES
    }
    tried = {ridge: logits_of(weights, features[held_out]) for ridge, weights in trials.items()}
    best = min(tried, key=lambda ridge: loss_of(tried[ridge], lessons.take(held_out)).item())

    own = _on_own(truth[held_out], [logits_of(reader.weights, features[held_out]), tried[best]])
    refitted = Reader(fit_heads(reader.weights, features, lessons, best), device)
    fix = "Check the urgent column, or remove it to leave that check as it is."
    return refitted, [*own, *checks.compare(reader, refitted, [], fix)]


def _on_own(truth: Floats, logits: Sequence[Tensor]) -> list[Comparison]:
    before, after = (each[:, SYMPTOM_COLUMNS].numpy() for each in logits)
    return [
        Comparison(
            f"Your held-out sentences: {name}, average precision",
            int((truth[:, at] >= 0).sum()),
            *(checks.mean_precision(truth[:, [at]], each[:, at]) for each in (before, after)),
        )
        for at, name in enumerate(NAMES)
        if (truth[:, at] == 1).any()
    ]
