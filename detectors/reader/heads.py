"""From the features of pieces to the readings of texts.

A piece's features are the mean of its token states, which is its embedding, and then the state of
its first token. One linear layer on them gives every task's logits.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from detectors.records.readings import AFFECTS, EMOTIONS, SENTIMENTS, SYMPTOMS, Readings

TASKS = {
    "sentiment": len(SENTIMENTS),
    "emotion": len(EMOTIONS),
    "affect": len(AFFECTS),
    "related": 1,
    "symptoms": len(SYMPTOMS),
    "urgent": 1,
}
"""The logits of the heads, in order. A piece is urgent when that logit is positive."""
LOGITS = sum(TASKS.values())


def by_task(logits: Tensor) -> dict[str, Tensor]:
    """Name the columns of `[n, LOGITS]`."""
    return dict(zip(TASKS, torch.split(logits, list(TASKS.values()), dim=1), strict=True))


def probabilities(logits: Tensor) -> Tensor:
    """Softmax where a task picks one class, sigmoid elsewhere."""
    return torch.cat(
        [
            part.softmax(1) if task in ("sentiment", "emotion") else part.sigmoid()
            for task, part in by_task(logits).items()
        ],
        dim=1,
    )


def combine(features: Tensor, logits: Tensor, lengths: Tensor, counts: Tensor) -> Readings:
    """Pool each text's `counts` consecutive pieces, which have `lengths` tokens.

    Content and mood are means by length. A symptom is its strongest piece, so one sentence in a
    long post is found and many harmless ones never add up to one.
    """

    def pool(values: Tensor, how: str) -> Tensor:
        return torch.segment_reduce(values, how, lengths=counts, unsafe=True)

    weights = lengths[:, None].float()
    total = pool(weights, "sum")
    embeddings = normalize(features[:, : features.shape[1] // 2])
    pieces = probabilities(logits)
    each = by_task(pieces)
    mean = by_task((pool(pieces * weights, "sum") / total).clamp(0, 1).cpu())
    strongest = by_task(pool(pieces, "max").cpu())
    return Readings(
        embedding=normalize(pool(embeddings * weights, "sum")).cpu().numpy(),
        sentiment=mean["sentiment"].numpy(),
        emotion=mean["emotion"].numpy(),
        affect=mean["affect"].numpy(),
        related=strongest["related"][:, 0].numpy(),
        symptoms=strongest["symptoms"].numpy(),
        own_symptoms=pool(each["related"] * each["symptoms"], "max").cpu().numpy(),
        urgent=strongest["urgent"][:, 0].numpy() > 0.5,
    )
