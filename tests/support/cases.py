"""Scores and alerts written straight into the database, and staff commands run in this process."""

import json
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from typer.testing import CliRunner

from alerts.payloads import AlertData, Evidence, WeightedDay
from alerts.policy import Severity
from detectors.records.errors import LowtideError
from detectors.records.scores import Change, Theme, Thresholds
from lowtide.cli import app
from lowtide.people import linking
from lowtide.settings import load_settings
from store import alerts, consent, models, scores, timelines

MODEL = "made-up"
THRESHOLDS = Thresholds(open=0.6, high=0.9, close=0.3)


def score(database, ref, risks, now, *, state="scored"):
    """`risks` are one a day. The last is that of the day that `now` falls in, which is open."""
    *closed, latest = risks
    today = now.date().toordinal()
    with database.transaction() as connection:
        id_ = consent.account_id(connection, ref)
        models.register(connection, MODEL, MODEL, [], THRESHOLDS)
        models.start_scoring(connection, MODEL)
        rows = [
            scores.DayScore(
                id_,
                now.date() - timedelta(len(closed) - n),
                "quiet" if risk is None else "scored",
                risk,
                MODEL,
                [],
            )
            for n, risk in enumerate(closed)
        ]
        scores.insert(connection, rows)
        days = (today - len(closed), today, today - 1)
        timeline = timelines.Timeline(id_, "reader", "UTC", *days, now, state=state, risk=latest)
        timelines.save(connection, [timeline])


def raise_alert(database, ref, now, *, severity="elevated", risk=0.7, id_=None):
    """Returns its id. Raising the same id again is an escalation."""
    id_ = id_ or f"alr_{ref}_{severity}"
    data = AlertData(
        alert=id_,
        account=ref,
        severity=Severity(severity),
        risk=risk,
        risk_days=(WeightedDay(now.date(), 1.0),),
        day=now.date(),
        themes=(Theme("sleep", 4),),
        changes=(Change("volume", 6.0, 2.0, -3.0),),
        evidence=Evidence(posts=40, active_days=20),
    )
    with database.transaction() as connection:
        alerts.raise_(
            connection,
            id_,
            consent.account_id(connection, ref),
            severity=severity,
            risk=risk,
            evidence=msgspec.json.encode(data).decode(),
            at=now,
            now=now,
        )
    return id_


def link(database, ref, handle, now):
    """A handle on X, without asking the platform."""
    with database.transaction() as connection:
        linking.link(connection, ref, "x", handle, stable_id="1", actor="amina", now=now)


class Staff:
    """The same commands as `Command` runs, without the cost of a process for each."""

    def __init__(self, command, monkeypatch):
        for name, value in (command.environment | {"LOWTIDE_STAFF": "amina"}).items():
            monkeypatch.setenv(name, value)
        self.settings = load_settings()
        self.now = datetime.now(UTC)

    def __call__(self, *arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def fails(self, *arguments):
        """The error that it prints."""
        with pytest.raises(LowtideError) as raised:
            self(*arguments)
        return str(raised.value)
