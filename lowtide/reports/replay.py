"""Writes a replay folder from the database that a replay has filled. It holds no post text."""

import csv
import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import msgspec
from markupsafe import Markup

from alerts.payloads import AlertBody
from alerts.policy import Severity, Turn
from detectors import measures
from detectors.model import Model
from detectors.records.days import Windows
from detectors.records.scores import Thresholds
from detectors.records.tallies import MEASURES
from lowtide.reports import charts
from lowtide.reports.cells import number_cell, text_cell
from lowtide.reports.pages import write_page
from store import outbox, scores
from store.accounts import Account
from store.database import Connection

_MOST_DRAWN = 300


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """What summary.json holds."""

    posts: int
    accounts: int
    days: int
    alerts: int
    skipped: dict[str, int]
    seconds: float
    model: str
    device: str


@dataclass(frozen=True)
class _Person:
    account: str
    risks: charts.Risks
    alerts: Sequence[AlertBody]

    @property
    def rank(self) -> tuple[bool, float]:
        return bool(self.alerts), max((risk or 0 for _, risk in self.risks), default=0)

    @staticmethod
    def raises(body: AlertBody) -> bool:
        return body.type in (Turn.OPENED, Turn.ESCALATED)

    def chart(self, thresholds: Thresholds) -> Markup:
        marks = [
            charts.Mark(
                body.data.day,
                "urgent" if body.data.severity is Severity.URGENT else body.type.name.lower(),
            )
            for body in self.alerts
        ]
        raised = filter(self.raises, self.alerts)
        risk_days = {risky.day: risky.weight for body in raised for risky in body.data.risk_days}
        return charts.risk_chart(self.risks, thresholds, marks, risk_days)


class MeasuresFile:
    """Writes measures.csv as days close, since their windows are gone afterwards."""

    def __init__(self, file: TextIO, model: Model) -> None:
        self._rows = csv.writer(file, lineterminator="\n")
        self._device = model.device
        self._rows.writerow(
            ("account", "day", "measure", "value", "mean", "variance", "momentum", "entropy")
        )

    def __call__(self, days: Sequence[tuple[Account, date]], windows: Windows) -> None:
        described = measures.describe(windows, self._device)
        for (account, day), table in zip(days, described, strict=True):
            lead = (text_cell(account.ref), day.isoformat())
            self._rows.writerows(
                (*lead, name, *[number_cell(value, 10) for value in values])
                for name, values in zip(MEASURES, table.tolist(), strict=True)
            )


def write_results(
    connection: Connection, folder: Path, model: Model, summary: Summary, notes: Mapping[str, str]
) -> None:
    """Write scores.csv, alerts.jsonl and report.html. `notes` are shown beside accounts' charts."""
    alerts: dict[str, list[AlertBody]] = defaultdict(list)
    with (folder / "alerts.jsonl").open("w", encoding="utf-8") as file:
        for body in outbox.bodies(connection):
            file.write(body + "\n")
            alert = msgspec.json.decode(body, type=AlertBody)
            alerts[alert.data.account].append(alert)
    with (folder / "scores.csv").open("w", encoding="utf-8", newline="") as file:
        everyone = _write_scores(connection, file, model.columns, alerts)
        people = heapq.nlargest(_MOST_DRAWN, everyone, key=lambda person: person.rank)
    figures = {
        "Accounts": summary.accounts,
        "Posts": summary.posts,
        "Days closed": summary.days,
        "Alerts": summary.alerts,
        "Accounts with an alert": len(alerts),
    }
    write_page(
        folder / "report.html",
        "replay.html",
        summary=summary,
        figures=figures,
        thresholds=model.thresholds,
        people=people,
        notes=notes,
    )


def _write_scores(
    connection: Connection,
    file: TextIO,
    columns: Sequence[str],
    alerts: Mapping[str, list[AlertBody]],
) -> Iterator[_Person]:
    rows = csv.writer(file, lineterminator="\n")
    rows.writerow(("account", "day", "state", "risk", *map(text_cell, columns)))
    unscored = [""] * (1 + len(columns))
    for account, group in groupby(scores.every(connection), itemgetter(0)):
        days = [score for _, score in group]
        name = text_cell(account)
        rows.writerows(
            (
                name,
                score.day,
                score.state,
                *(
                    unscored
                    if score.risk is None
                    else map(number_cell, (score.risk, *score.detectors))
                ),
            )
            for score in days
        )
        yield _Person(account, [(score.day, score.risk) for score in days], alerts.get(account, ()))
