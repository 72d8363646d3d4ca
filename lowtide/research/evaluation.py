"""Comparing models, systems, outside scores and baselines on the same accounts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from detectors.fitting import systems
from detectors.fitting.systems.folds import Indexes
from detectors.fitting.systems.system import Sample
from detectors.model import Model
from detectors.records.errors import LowtideError
from detectors.records.scores import State
from detectors.states import states_of
from lowtide.models.loading import BUNDLED, load_model
from lowtide.research import audit, baselines, language
from lowtide.research.cohort import Cohort
from lowtide.research.figures import Figures, Truth, figures
from lowtide.research.following import watched_days
from lowtide.research.plan import Protocol, column
from lowtide.research.predicting import Predictions, predict, read_scores
from lowtide.research.splits import Fold, TrainingAccounts, make_folds
from lowtide.research.study import Study, threads_for
from lowtide.research.training import require_both_classes
from lowtide.research.trial import ALL, Trial

MAX_GROUPS = 50
_DAYS_A_YEAR = 365.25


@dataclass(frozen=True)
class Group:
    column: str
    value: str
    accounts: int
    cases: int
    figures: dict[str, Figures]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    study: Study
    trial: Trial
    folds: Sequence[Fold]
    tested: Indexes
    truth: Truth
    states: list[State]
    ids: dict[str, object]
    """Of the reader, the word lists and each model."""
    predictions: dict[str, Predictions]
    figures: dict[str, Figures]
    """The first is the headline."""
    groups: list[Group]
    checks: list[audit.Check]
    warnings: list[str]
    odds_ratios: list[language.OddsRatio]
    topics: list[language.Topic]


def evaluate(study: Study, trial: Trial) -> Evaluation:
    """Whatever can be refused is refused before a post is encoded."""
    cohort, seed = study.cohort, study.options.seed
    if trial.shuffle_labels:
        cohort.labels = np.random.default_rng([seed, 1]).permutation(cohort.labels)
    rows = [person.row for person in cohort.people]
    folds = make_folds(rows, cohort.labels, folds=trial.folds, repeats=trial.repeats, seed=seed)
    tested = np.unique(np.concatenate([fold.test for fold in folds]))
    fitted = _system_names(trial)
    for fold in folds if fitted else ():
        require_both_classes(cohort.labels[fold.train])
    members = {name: _members(cohort, tested, name) for name in trial.by}
    warnings = _overlaps(trial, [rows[id_].account for id_ in tested])

    taken = {*fitted, baselines.NEVER, *baselines.FITTED}
    models = {
        _unique(folder.resolve().name, taken): load_model(
            cohort.settings, None if str(folder) == BUNDLED and not folder.exists() else folder
        )
        for folder in trial.models or ([] if fitted or trial.scores else [Path(BUNDLED)])
    }
    outside = {_unique(path.stem, taken): read_scores(path, cohort) for path in trial.scores}
    sample, view = study.read(_base(cohort, trial, models.values()).reader, np.arange(len(cohort)))
    for model in models.values():
        cohort.cache_for(model.reader)
    costly = any(systems.find(name)[0].costly(study.options) for name in fitted) or any(
        model.reader.id != sample.reader.id or model.reads_words for model in models.values()
    )
    with (
        threads_for(costly=costly),
        study.progress("Fitting and scoring", "folds", len(folds)) as on_progress,
    ):
        found = predict(
            cohort,
            sample,
            view,
            folds,
            models,
            fitted,
            study.options,
            on_progress,
            alerts=not trial.last_window,
        )
    predictions = {name: found[name] for name in (*models, *fitted)} | outside | found
    truth = _truth(cohort, sample)

    def measured(ids: Indexes) -> dict[str, Figures]:
        return figures(
            predictions,
            truth,
            ids,
            resamples=trial.resamples,
            prevalence=trial.prevalence,
            seed=seed,
            by_round=cohort.plan.protocol is Protocol.ERISK and not trial.last_window,
        )

    checks = audit.audit(cohort, sample, view)
    return Evaluation(
        study=study,
        trial=trial,
        folds=folds,
        tested=tested,
        truth=truth,
        states=states_of(sample.windows),
        ids={
            "reader": sample.reader.id,
            "lexicons": cohort.lexicons.id,
            "models": {name: model.id for name, model in models.items()},
        },
        predictions=predictions,
        figures=measured(tested),
        groups=[
            Group(name, value, len(ids), int(cohort.labels[ids].sum()), measured(ids))
            for name, groups in members.items()
            for value, ids in groups.items()
        ],
        checks=checks,
        warnings=[*warnings, *_cautions(cohort, trial, tested, found), *audit.findings(checks)],
        odds_ratios=language.odds_ratios(sample),
        topics=language.topics(cohort, sample, seed),
    )


def _system_names(trial: Trial) -> list[str]:
    names = []
    for given in trial.systems:
        for name in systems.NAMES if given == ALL else [given]:
            system, variant = systems.find(name)
            names.append(name)
            if trial.ablations and not variant:
                names += [f"{name}:{each}" for each in system.variants]
    return list(dict.fromkeys(names))


def _base(cohort: Cohort, trial: Trial, models: Iterable[Model]) -> Model:
    """Whose reader makes the windows. With nothing to fit, the first model's spares a pass."""
    spared = None if trial.systems or trial.reader else next(iter(models), None)
    return spared or load_model(cohort.settings, trial.reader)


def _unique(name: str, taken: set[str]) -> str:
    free = next(
        n for n in (name, *(f"{name}-{k + 2}" for k in range(len(taken)))) if n not in taken
    )
    taken.add(free)
    return free


def _overlaps(trial: Trial, accounts: list[str]) -> list[str]:
    warnings = []
    for folder in filter(None, (*trial.models, trial.reader)):
        if shared := TrainingAccounts.load(folder).overlap(accounts):
            overlap = (
                f"The test accounts overlap the training accounts of {folder}: "
                f"{shared:,} of {len(accounts):,}."
            )
            if not trial.allow_overlap:
                raise LowtideError(
                    f"{overlap} Evaluate on other accounts, give the table a split column before "
                    "training, or cross-validate with --system. If they are other people under "
                    "the same names, add --allow-overlap."
                )
            warnings.append(f"{overlap} If they are the same people, its figures flatter it.")
    return warnings


def _members(cohort: Cohort, tested: Indexes, name: str) -> dict[str, Indexes]:
    cells = np.array([column(cohort.people[id_].row, name) for id_ in tested], object)
    if len(values := sorted(set(cells))) > MAX_GROUPS:
        raise LowtideError(
            f"The column {name} has {len(values):,} different values. Band them into at most "
            f"{MAX_GROUPS}."
        )
    return {value: tested[cells == value] for value in values}


def _truth(cohort: Cohort, sample: Sample) -> Truth:
    onsets = [person.row.onset and person.row.onset.toordinal() for person in cohort.people]
    histories = cohort.histories(sample.ids, sample.reader)
    days = [len(watched_days(history.dates, history.end)) for history in histories]
    return Truth(cohort.labels, np.array(onsets, np.float64), np.array(days) / _DAYS_A_YEAR)


def _cautions(
    cohort: Cohort, trial: Trial, tested: Indexes, found: dict[str, Predictions]
) -> Iterable[str]:
    if trial.shuffle_labels:
        yield "The labels were shuffled: every figure should be at chance."
    if absent := sum(not cohort.people[id_].posts for id_ in tested):
        yield f"{absent:,} labelled accounts have no posts. They stay in every denominator."
    if baselines.REFERENCE not in found:
        yield "There are too few cases or controls to fit the baselines."
