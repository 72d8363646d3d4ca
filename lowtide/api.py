"""The Python API. Keyword options are those of the commands, with `_` for `-`."""

import json
import os
import tempfile
import typing
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import pandas as pd

from alerts.payloads import AlertData
from detectors.fitting.systems import find
from detectors.fitting.systems.system import Options
from detectors.reader import choose_device
from detectors.records.errors import LowtideError
from lowtide.cli.archives import reading
from lowtide.cli.terminal import progress, say
from lowtide.models.loading import load_model
from lowtide.replaying import replay_into
from lowtide.reports.cells import text_cell
from lowtide.reports.evaluation import prediction_rows, write_evaluation
from lowtide.research import evaluation, training
from lowtide.research.cohort import open_cohort
from lowtide.research.figures import Figures
from lowtide.research.plan import Plan
from lowtide.research.study import Study
from lowtide.research.trial import Trial
from lowtide.settings import Settings, load_settings
from store.database import open_scratch
from stream.archives import Archive
from stream.tables import AccountRow, read_accounts

Where = str | os.PathLike[str]
T = TypeVar("T")


@dataclass(frozen=True)
class Replayed:
    scores: pd.DataFrame
    alerts: pd.DataFrame
    measures: pd.DataFrame | None
    summary: dict[str, Any]


@dataclass(frozen=True)
class Trained:
    folder: Path
    scores: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    cross_validation: str
    warnings: list[str]


@dataclass(frozen=True)
class Evaluated:
    metrics: pd.DataFrame
    predictions: pd.DataFrame
    groups: pd.DataFrame
    leakage: pd.DataFrame
    warnings: list[str]


@dataclass(frozen=True)
class _Reading:
    account: str | None = None
    zone: str | None = None
    day_first: bool | None = None
    columns: tuple[str, ...] = ()


def replay(
    archives: Where | Sequence[Where],
    accounts: Where | pd.DataFrame | None = None,
    *,
    out: Where | None = None,
    model: Where | None = None,
    measures: bool = False,
    **options: object,
) -> Replayed:
    """Score archives in a scratch database that can notify no one."""
    how, settings = _take(_Reading, options), load_settings()
    with (
        _inputs(archives, accounts, how, options, settings) as (archive, table),
        open_scratch(settings.scratch) as database,
        tempfile.TemporaryDirectory(dir=settings.scratch) as spare,
    ):
        folder, loaded = Path(out or spare), load_model(settings, Path(model) if model else None)
        done = replay_into(folder, archive, database, loaded, table, measures=measures)
        names = {text_cell(name): name for name in archive.accounts}

        def frame(name: str) -> pd.DataFrame:
            converters = {"account": names.__getitem__}
            return pd.read_csv(folder / name, converters=converters, parse_dates=["day"])

        with (folder / "alerts.jsonl").open(encoding="utf-8") as file:
            bodies = list(map(json.loads, file))
        alerts = pd.DataFrame(
            [
                {"type": b["type"], "timestamp": pd.Timestamp(b["timestamp"])} | b["data"]
                for b in bodies
            ],
            columns=["type", "timestamp", *AlertData.__struct_fields__],
        )
        measured = frame("measures.csv") if measures else None
        return Replayed(frame("scores.csv"), alerts, measured, msgspec.to_builtins(done))


def train(
    system: str,
    archives: Where | Sequence[Where],
    accounts: Where | pd.DataFrame,
    *,
    out: Where,
    reader: Where | None = None,
    folds: int | None = None,
    **options: object,
) -> Trained:
    """Fit `system` on a labelled cohort, and write a model folder."""
    find(system)
    with _study(archives, accounts, options) as study:
        base = Path(reader) if reader else None
        done = training.train(study, system, Path(out), reader=base, folds=folds)
    tables = {name: pd.DataFrame(rows) for name, rows in done.fitted.tables.items()}
    return Trained(Path(out), _dated(done.scores), tables, done.cross_validation, done.warnings)


def evaluate(
    archives: Where | Sequence[Where],
    accounts: Where | pd.DataFrame,
    *,
    out: Where | None = None,
    **options: object,
) -> Evaluated:
    """Compare models, systems and outside scores with the baselines, on the same accounts."""
    trial = _take(Trial, options)
    with _study(archives, accounts, options) as study:
        if out:
            Path(out).mkdir(parents=True, exist_ok=True)
        done = evaluation.evaluate(study, trial)
    if out:
        write_evaluation(done, Path(out))
    groups = [
        {"column": g.column, "value": g.value, "accounts": g.accounts, "cases": g.cases} | row
        for g in done.groups
        for row in _figure_rows(g.figures)
    ]
    return Evaluated(
        pd.DataFrame(_figure_rows(done.figures)).set_index("detector"),
        _dated(list(prediction_rows(done))),
        pd.DataFrame(groups),
        pd.DataFrame(done.checks),
        done.warnings,
    )


def _figure_rows(figures: dict[str, Figures]) -> list[dict[str, object]]:
    rows = []
    for name, own in figures.items():
        row: dict[str, object] = {"detector": name, "kind": own.kind, **own.values}
        for key, (low, high) in own.intervals.items():
            row |= {f"{key}_low": low, f"{key}_high": high}
        rows.append(row)
    return rows


def _dated(rows: list[dict[str, object]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    days = frame.columns.intersection(["day", "alert_day"])
    return frame.astype(dict.fromkeys(days, "datetime64[us]"))


def _take(kind: type[T], options: dict[str, object], **fixed: object) -> T:
    """Move the options that are fields of `kind` into one. A lone value stands for a tuple."""
    given = {}
    for name, wanted in typing.get_type_hints(kind).items():
        if name in fixed or (value := options.pop(name, None)) is None:
            continue
        if isinstance(value, np.generic):
            value = value.item()
        if typing.get_origin(wanted) is tuple and isinstance(value, str | os.PathLike):
            value = [value]
        try:
            given[name] = msgspec.convert(value, wanted, dec_hook=lambda to, raw: to(raw))
        except msgspec.ValidationError as error:
            raise LowtideError(f"The option {name} is not valid: {error}.") from None
    return kind(**given, **fixed)


@contextmanager
def _study(
    archives: Where | Sequence[Where], accounts: Where | pd.DataFrame, options: dict[str, object]
) -> Iterator[Study]:
    settings = load_settings()
    fitting = _take(Options, options, device=choose_device(settings.device))
    plan, how = _take(Plan, options), _take(_Reading, options)
    with ExitStack() as stack:
        with _inputs(archives, accounts, how, options, settings) as (archive, table):
            cohort = stack.enter_context(open_cohort(archive, table, plan, settings))
            labelled = {person.row.account for person in cohort.people}
            if unlabelled := len(archive.accounts - labelled):
                say(f"{unlabelled:,} of the archive's accounts have no label, and are left out.")
        yield Study(cohort, fitting, progress)


@contextmanager
def _inputs(
    archives: Where | Sequence[Where],
    accounts: Where | pd.DataFrame | None,
    how: _Reading,
    unused: dict[str, object],
    settings: Settings,
) -> Iterator[tuple[Archive, list[AccountRow]]]:
    if unused:
        raise LowtideError(f"There is no option {min(unused)}. docs/python.md lists them.")
    if isinstance(accounts, pd.DataFrame):
        with tempfile.NamedTemporaryFile(suffix="-accounts.csv", dir=settings.scratch) as file:
            accounts.to_csv(file.name, index=accounts.index.name == "account")
            table = read_accounts(Path(file.name), day_first=how.day_first)
    else:
        table = read_accounts(Path(accounts), day_first=how.day_first) if accounts else []
    given = [archives] if isinstance(archives, str | os.PathLike) else archives
    paths = list(map(Path, given))
    with reading(paths, how.account, how.zone, how.day_first, how.columns) as archive:
        yield archive, table
