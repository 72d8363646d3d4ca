"""From a labelled cohort to a model folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from detectors import folder as folders
from detectors.fitting.systems import find
from detectors.fitting.systems.system import Fitted, Sample, held_out_scores, thresholds_for
from detectors.model import Model
from detectors.records.errors import LowtideError
from detectors.records.scores import State
from lowtide.models.loading import load_model
from lowtide.reports.tables import write_table
from lowtide.research import audit, metrics
from lowtide.research.metrics import Floats, Labels
from lowtide.research.splits import RECORD, TrainingAccounts, given_split
from lowtide.research.study import Study, threads_for

FOLDS = 5
MIN_ACCOUNTS_A_CLASS = 2
TABLES = "tables"
_RESAMPLES = 1000


@dataclass(frozen=True)
class Training:
    model: Model
    fitted: Fitted
    scores: list[dict[str, object]]
    """A row for each training account. They name people, so they stay out of the folder."""
    cross_validation: str
    warnings: list[str]


def require_both_classes(labels: Labels) -> None:
    controls, cases = np.bincount(labels, minlength=2)
    if min(controls, cases) < MIN_ACCOUNTS_A_CLASS:
        raise LowtideError(
            f"Fitting needs at least {MIN_ACCOUNTS_A_CLASS} cases and {MIN_ACCOUNTS_A_CLASS} "
            f"controls to train on, and there are {cases:,} and {controls:,}. Label more accounts."
        )


def train(
    study: Study, name: str, out: Path, *, reader: Path | None = None, folds: int | None = None
) -> Training:
    """Fit on every account that is not marked `test`. The folds only measure; 0 skips them."""
    cohort, options = study.cohort, study.options
    system, variant = find(name)
    if options.tunes and name.partition(":")[0] != "mood2content":
        raise LowtideError(
            "Of the systems, only mood2content tunes an encoder. Train it first, and give its "
            f"folder to {name} as --reader."
        )
    if out.exists() and any(out.iterdir()) and not (out / RECORD).exists():
        raise LowtideError(f"{out} holds other files than a trained model. Give a new folder.")
    split = given_split([person.row for person in cohort.people])
    ids = split[0] if split else np.arange(len(cohort))
    require_both_classes(cohort.labels[ids])
    people = [cohort.people[id_] for id_ in ids]
    # A reader that was tuned on some accounts has seen them, whatever is fitted on top of it.
    record = TrainingAccounts.load(reader).including(person.row.account for person in people)
    out.mkdir(parents=True, exist_ok=True)

    sample, view = study.read(load_model(cohort.settings, reader).reader, ids)
    if not view.mark("own").any():
        raise LowtideError("No window holds a post. Check the onset dates, and any --gap.")
    warnings = audit.findings(audit.audit(cohort, sample, view))
    if folds is None:
        folds = 0 if system.costly(options) else FOLDS
    with (
        threads_for(costly=system.costly(options)),
        study.progress("Fitting", "stages", 2) as on_progress,
    ):
        fitted = system.fit(sample, options, variant)
        on_progress(1)
        held_out = held_out_scores(system, variant, sample, options, folds)
    measured = _measured(sample.labels, held_out, options.seed)

    card = "\n\n".join(_card(study, name, sample, fitted, measured, warnings)) + "\n"
    design = fitted.design(name, thresholds_for(float(sample.labels.mean())), card)
    model = Model(design, fitted.reader, options.device, cohort.lexicons)
    _save(model, fitted, record, out)
    scores = model.score(sample.read_by(fitted.reader).windows)
    if unscored := sum(state is not State.SCORED for state in scores.states):
        warnings.append(
            f"{unscored:,} of {len(sample):,} training windows have too little recent English for "
            "the monitor to show a risk. They were fitted on all the same."
        )
    rows: list[dict[str, object]] = [
        {
            "account": person.row.account,
            "label": person.label,
            "day": date.fromordinal(person.end) if person.end else None,
            "state": scores.states[n].value,
            "score": float(scores.risk[n]),
            "held_out_score": float(held_out[n]),
        }
        for n, person in enumerate(people)
    ]
    return Training(model, fitted, rows, measured, warnings)


def _measured(labels: Labels, scores: Floats, seed: int) -> str:
    if np.isnan(scores).any():
        return "It was not cross-validated."
    parts = []
    for name, measure in (("AUROC", metrics.auroc), ("AUPRC", metrics.auprc)):
        value = measure(labels, scores, np.ones((1, len(labels))))[0]
        draws = [measure(labels, scores, w) for w in metrics.resamples(labels, _RESAMPLES, seed)]
        low, high = metrics.interval(np.concatenate(draws))
        parts.append(f"{name} {value:.2f} (95% interval {low:.2f} to {high:.2f})")
    return f"Cross-validated on the training accounts: {', '.join(parts)}."


def _save(model: Model, fitted: Fitted, record: TrainingAccounts, out: Path) -> None:
    """An earlier model stops loading before its record is replaced, and the new one starts last."""
    (out / folders.MANIFEST).unlink(missing_ok=True)
    record.save(out)
    for stale in (out / TABLES).glob("*.csv"):
        stale.unlink()
    for name, table in fitted.tables.items():
        (out / TABLES).mkdir(exist_ok=True)
        write_table(out / TABLES / f"{name}.csv", table)
    model.save(out)


def _card(
    study: Study, name: str, sample: Sample, fitted: Fitted, measured: str, leaks: list[str]
) -> Iterator[str]:
    plan, cases = study.cohort.plan, int(sample.labels.sum())
    source = f"`{plan.total}` of {plan.cutoff:g} or more" if plan.total else "the `label` column"
    yield f"# {name}"
    yield (
        "A lowtide model, fitted with `lowtide train`. Its risk says how much 28 days of posts "
        "resemble those of this cohort's cases. It prompts a conversation and does not diagnose."
    )
    yield "## Method"
    yield fitted.about
    if fitted.tables:
        yield "Tables: " + ", ".join(f"`{TABLES}/{table}.csv`" for table in fitted.tables) + "."
    yield "## Data"
    yield (
        f"One window from each of {len(sample):,} accounts: {cases:,} cases and "
        f"{len(sample) - cases:,} controls, by {source}. Protocol `{plan.protocol}`, a gap of "
        f"{plan.gap} days, seed {study.options.seed}, reader `{fitted.reader.id}`, word lists "
        f"`{study.cohort.lexicons.id}`."
        + " Posts that name the season were left out."
        * plan.without_season
        + f" `{RECORD}` has salted hashes of the accounts' names, so that `lowtide evaluate` can "
        "refuse to test on them. Add the cohort's source and terms here before you share the model."
    )
    yield "## Results"
    yield measured
    yield "## Leakage audit"
    yield from leaks or ["Dates, language, volume and disclosures did not predict the label."]
    yield "## Limits"
    yield (
        f"Risk is calibrated to a cohort in which {cases / len(sample):.0%} are cases, and an "
        "episode opens at that level. Among people who are mostly well it overstates the chance, "
        "and most alerts will be false. Models like this lose much on another platform or period, "
        "and differ across gender and dialect. Run it in shadow, and set its thresholds with "
        "`lowtide calibrate`, before you activate it."
    )
