"""Several systems stacked on their out-of-fold scores, which also calibrates the result."""

import numpy as np
import torch

from detectors.detector import AnyDetector, Verdict
from detectors.fitting.regression import fit_rising
from detectors.fitting.systems import find
from detectors.fitting.systems.system import (
    Fitted,
    Options,
    Sample,
    System,
    Table,
    held_out_scores,
)
from detectors.fusion import Fusion, FusionSettings
from detectors.records.errors import LowtideError

FOLDS = 4
_RIDGE = 1.0
"""Of the weights, against the summed log loss."""
_LEAST_WEIGHT = 0.01


def fit(sample: Sample, options: Options, variant: str | None) -> Fitted:
    members = {name: find(name) for name in (*options.members, *["words"] * bool(variant))}
    bases = [name.partition(":")[0] for name in members]
    if "ensemble" in bases or len(set(bases)) < max(2, len(bases)):
        raise LowtideError("An ensemble needs two or more different systems, and no ensemble.")
    detectors: dict[str, AnyDetector] = {}
    tables: dict[str, Table] = {}
    held_out, about = {}, []
    for name, (system, its_variant) in members.items():
        fitted = system.fit(sample, options, its_variant)
        if fitted.reader.id != sample.reader.id:
            raise LowtideError(
                f"{name} tunes its own encoder, and an ensemble shares one. Train {name} first, "
                "and give its folder as --reader."
            )
        detectors |= fitted.detectors
        tables |= fitted.tables
        about.append(f"**{name}.** {fitted.about}")
        scores = held_out_scores(system, its_variant, sample, options, FOLDS)
        held_out[list(fitted.detectors)[-1]] = Verdict(torch.tensor(scores))

    fusion = Fusion(FusionSettings(evidence=tuple(held_out)))
    ridge = _RIDGE / len(sample)
    features = fusion.features(held_out)
    fit_rising(fusion.regression, features, sample.targets, ridge=ridge, least=_LEAST_WEIGHT)
    weights = np.append(fusion.regression.weight.detach(), fusion.regression.bias.item()).tolist()
    tables["stacking"] = [
        {"member": name, "weight": weight}
        for name, weight in zip([*members, "intercept"], weights, strict=True)
    ]
    opening = (
        "A logistic regression, with no negative weight, on the log odds that each member gave "
        f"accounts it had not seen ({FOLDS} folds). The members were then fitted on all accounts."
    )
    return Fitted(
        detectors=detectors | {"risk": fusion},
        reader=sample.reader,
        about="\n\n".join([opening, *about]),
        tables=tables,
    )


SYSTEM = System(
    fit=fit,
    variants=("with_words",),
    costly=lambda options: any(find(name)[0].costly(options) for name in options.members),
)
