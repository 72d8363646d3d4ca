"""An evaluation's folder: metrics.json, predictions.csv, folds.csv, settings.json, report.html."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from datetime import date
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np
from sklearn.calibration import calibration_curve

from lowtide.reports import curves
from lowtide.reports.curves import Chart
from lowtide.reports.pages import write_page
from lowtide.reports.tables import write_table
from lowtide.research import baselines, metrics
from lowtide.research.evaluation import Evaluation
from lowtide.research.figures import Figures
from lowtide.research.metrics import Floats, Labels

_ACCOUNTS_A_BIN = 20

Line = tuple[Floats, Floats]


def write_evaluation(result: Evaluation, out: Path) -> None:
    """metrics.json goes last, so a folder that has it is whole."""
    (out / "metrics.json").unlink(missing_ok=True)
    write_table(out / "predictions.csv", prediction_rows(result))
    write_table(out / "folds.csv", _fold_rows(result))
    _write_json(out / "settings.json", _settings(result))
    drawn = _drawn(result)
    write_page(
        out / "report.html",
        "evaluation.html",
        result=result,
        summary=summary(result),
        plan=result.study.cohort.plan,
        cell=cell,
        legend=list(zip(drawn, curves.STYLES, strict=False)),
        charts=_charts(result, drawn),
        frame=curves,
    )
    _write_json(out / "metrics.json", summary(result))


def cell(figures: Figures, key: str, digits: int = 2) -> str:
    """A value with its interval."""
    if math.isnan(value := figures.values.get(key, math.nan)):
        return "–"
    low, high = figures.intervals.get(key, (math.nan, math.nan))
    interval = "" if math.isnan(low) else f" ({low:z.{digits}f} to {high:z.{digits}f})"
    return f"{value:z.{digits}f}{interval}"


def summary(result: Evaluation) -> dict[str, object]:
    """The first detector's figures stand at the top level."""

    def each(figures: dict[str, Figures]) -> dict[str, dict[str, object]]:
        return {
            name: {"kind": own.kind, **own.values, "intervals": own.intervals}
            for name, own in figures.items()
        }

    detectors = each(result.figures)
    headline = next(iter(detectors))
    return {
        "detector": headline,
        "accounts": len(result.tested),
        "cases": int(result.truth.labels[result.tested].sum()),
        **detectors[headline],
        "prevalence": result.trial.prevalence,
        "warnings": result.warnings,
        "leakage": result.checks,
        "detectors": detectors,
        "groups": [
            {"column": g.column, "value": g.value, "accounts": g.accounts, "cases": g.cases}
            | {"detectors": each(g.figures)}
            for g in result.groups
        ],
        "odds_ratios": result.odds_ratios,
        "topics": result.topics,
    }


def prediction_rows(result: Evaluation) -> Iterator[dict[str, object]]:
    people = result.study.cohort.people
    for name, found in result.predictions.items():
        for repeat, scores in enumerate(found.scores):
            for id_ in result.tested.tolist():
                course = found.courses.get(id_) if repeat == 0 else None
                yield {
                    "detector": name,
                    "repeat": repeat,
                    "account": people[id_].row.account,
                    "label": int(result.truth.labels[id_]),
                    "day": _day(people[id_].end or math.nan),
                    "state": result.states[id_].value,
                    "score": float(scores[id_]) if np.isfinite(scores[id_]) else math.nan,
                    "alert_at": course.alert_at if course else math.nan,
                    "alert_day": _day(course.alert_day if course else math.nan),
                }


def _day(ordinal: float) -> date | None:
    return None if math.isnan(ordinal) else date.fromordinal(int(ordinal))


def _fold_rows(result: Evaluation) -> Iterator[dict[str, object]]:
    for fold in result.folds:
        for id_ in fold.test:
            account = result.study.cohort.people[id_].row.account
            yield {"account": account, "repeat": fold.repeat, "tested_in_fold": fold.number}


def _settings(result: Evaluation) -> dict[str, object]:
    cohort = result.study.cohort
    return {
        "versions": {name: version(name) for name in ("lowtide", "torch", "scikit-learn")},
        **asdict(cohort.plan),
        **asdict(result.trial),
        **asdict(result.study.options),
        "ids": result.ids,
    }


def _write_json(path: Path, value: object) -> None:
    encoded = msgspec.json.encode(value, enc_hook=str)
    path.write_bytes(msgspec.json.format(encoded) + b"\n")


def _drawn(result: Evaluation) -> list[str]:
    """More lines than there are styles could not be told apart, so ablations come last."""
    names = [name for name, own in result.figures.items() if own.kind != "baseline"]
    names.sort(key=lambda name: ":" in name)
    rest = [name for name in (baselines.REFERENCE, "keywords") if name in result.figures]
    return [*names[: len(curves.STYLES) - 1], *rest][: len(curves.STYLES)]


def _calibration(labels: Labels, scores: Floats) -> Line:
    """Bins hold equal numbers of accounts, since a nearly empty one would only draw noise."""
    count = min(max(len(labels) // _ACCOUNTS_A_BIN, 2), metrics.CALIBRATION_BINS)
    shares, means = calibration_curve(labels, scores, n_bins=count, strategy="quantile")
    return means, shares


def _charts(result: Evaluation, names: list[str]) -> list[Chart]:
    ids = result.tested
    labels = result.truth.labels[ids]
    cases, years = labels.sum(), result.truth.years[ids][labels == 0].sum()
    if cases in (0, len(ids)):
        return []
    roc: list[Line] = []
    precision: list[Line] = []
    calibration: list[Line | None] = []
    burden: list[Line | None] = []
    for found in map(result.predictions.__getitem__, names):
        scores = found.scores[0, ids]
        hits, false = metrics.operating_points(labels, scores)
        roc.append((np.append(0, false / (len(ids) - cases)), np.append(0, hits / cases)))
        steps = np.append(0, hits / cases).repeat(2)[1:-1]
        precision.append((steps, (hits / (hits + false)).repeat(2)))

        is_probability = ((scores >= 0) & (scores <= 1)).all()
        calibration.append(_calibration(labels, scores) if is_probability else None)

        if found.kind == "scores" or not found.courses or not years:
            burden.append(None)
            continue
        levels = np.array([found.courses[id_].level for id_ in ids.tolist()])
        hits, false = metrics.operating_points(labels[levels > 0], levels[levels > 0])
        burden.append((np.append(0, false / years), np.append(0, hits / cases)))
    charts = [
        Chart("ROC", "False positive rate", "Sensitivity", roc, diagonal=True),
        Chart("Precision-recall", "Recall", "Precision", precision),
        Chart("Calibration", "Mean score", "Share that are cases", calibration, diagonal=True),
        Chart("Alert burden", "Controls alerted per person-year", "Cases alerted", burden),
    ]
    return [chart for chart in charts if any(chart.lines)]
