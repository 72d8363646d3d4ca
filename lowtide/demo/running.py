"""Replays the invented cohort and delivers its alerts to a local receiver."""

import tempfile
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path

from alerts import endpoints
from alerts.payloads import AlertBody
from detectors.model import Model
from detectors.records.errors import LowtideError
from lowtide.demo import cohort
from lowtide.demo.receiver import receiving
from lowtide.replaying import replay_into
from lowtide.reports.replay import Summary
from lowtide.service.dispatching import dispatcher
from lowtide.settings import Settings
from store.database import Database
from stream.archives import open_archives
from stream.decoding import encode
from stream.tables import read_accounts

_UNTIL_DIAGNOSIS = timedelta(days=21)


def write_cohort(out: Path, now: datetime) -> None:
    """Write posts.jsonl and accounts.csv: the invented cohort, up to yesterday."""
    for path in (out / "posts.jsonl", out / "accounts.csv"):
        if path.exists():
            raise LowtideError(f"{path} exists already. Remove it, or give another folder.")
    out.mkdir(parents=True, exist_ok=True)
    last_day = now.date() - timedelta(days=1)
    with (out / "posts.jsonl").open("wb") as file:
        file.writelines(encode(event) + b"\n" for event in cohort.events(last_day))
    first_day = last_day - timedelta(days=cohort.DAYS - 1)
    # Evaluation scores the window before `onset`. Controls get the cases' dates, so none leaks.
    declines = cycle([each.onset_day for each in cohort.people() if each.onset_day is not None])
    rows = ["account,timezone,group,label,onset,consent_ref,consent_from"]
    for person in cohort.people():
        began = next(declines) if person.onset_day is None else person.onset_day
        onset = first_day + timedelta(days=began) + _UNTIL_DIAGNOSIS
        rows.append(
            f"{person.account},{person.timezone or ''},{person.group},{person.label},{onset},"
            f"invented,{first_day - timedelta(days=2)}"
        )
    (out / "accounts.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")


def run_demo(
    settings: Settings,
    database: Database,
    model: Model,
    out: Path,
    on_progress: Callable[[int], None],
) -> tuple[Summary, list[AlertBody]]:
    """Return what the replay did, and the bodies whose signatures the receiver verified."""
    now = datetime.now(UTC)
    with tempfile.TemporaryDirectory(dir=settings.scratch) as name:
        inputs = Path(name)
        write_cohort(inputs, now)
        with open_archives([inputs / "posts.jsonl"], now=now, scratch=inputs) as archive:
            summary = replay_into(
                out,
                archive,
                database,
                model,
                read_accounts(inputs / "accounts.csv"),
                notes={person.account: person.story for person in cohort.people()},
                on_progress=on_progress,
            )
    with receiving() as inbox:
        with database.transaction() as connection:
            registered = endpoints.register(connection, inbox.url, actor="demo", now=now)
        inbox.secret = registered.secret or ""
        drained = dispatcher(settings, database).drain()
    if drained.retrying or drained.failed:
        raise LowtideError(f"The demo's receiver at {inbox.url} could not be reached.")
    return summary, sorted(inbox.verified.values(), key=lambda body: body.timestamp)
