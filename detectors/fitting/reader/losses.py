"""How logits are compared with the targets of examples."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from detectors.fitting.reader.examples import COLUMNS

_ONE_OF = [COLUMNS[task] for task in ("sentiment", "emotion", "kind")]
_TASK_WEIGHTS = {"affect": 3.0, "symptoms": 0.7, "kind": 0.4, "goemotions": 0.15}


def probabilities(logits: Tensor) -> Tensor:
    """The targets at which these logits have the least loss."""
    targets = logits.sigmoid()
    for columns in _ONE_OF:
        targets[:, columns] = logits[:, columns].softmax(1)
    return targets


def task_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy over the known targets, per example."""
    known, targets = ~targets.isnan(), targets.nan_to_num()
    losses = binary_cross_entropy_with_logits(logits, targets, reduction="none")
    for columns in _ONE_OF:
        losses[:, columns] = -logits[:, columns].log_softmax(1) * targets[:, columns]
    for task, weight in _TASK_WEIGHTS.items():
        losses[:, COLUMNS[task]] *= weight
    return (losses * known).sum(1).mean()
