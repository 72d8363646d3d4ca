"""Replay folders, from archives on disk."""

import csv
import gzip
import json
import os
import random
import statistics
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from detectors.model import Model
from detectors.records.errors import LowtideError
from detectors.records.events import Delete, Post
from lowtide.replaying import replay_into, workers_for
from stream.archives import open_archives
from stream.decoding import encode
from stream.tables import read_accounts
from tests.support.people import EVERYDAY, STATEMENT, SYMPTOMS, at, timeline

EVENTS = [
    *timeline("unwell", range(50), unwell=range(25, 50)),
    *timeline("well", range(0, 50, 2)),
    *timeline("gone", range(8)),
    Post("unwell", "statement", at(40, 3), STATEMENT),
    Post("well", "10-9", at(10, 9), SYMPTOMS[0], edited_at=at(14)),
    Delete("well", "10-9", at(20)),
    Delete("gone", "0-9"),
]


def write(path, events):
    path.write_bytes(b"".join(encode(event) + b"\n" for event in events))
    return path


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def bodies(folder):
    return [json.loads(line) for line in (folder / "alerts.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def replay(new_database, model, tmp_path_factory):
    def run(events, accounts=None, **options):
        folder, database = tmp_path_factory.mktemp("replay"), new_database()
        rows = []
        if accounts:
            (folder / "accounts.csv").write_text(accounts)
            rows = read_accounts(folder / "accounts.csv")
        paths = [write(folder / "events.jsonl", events)]
        try:
            with open_archives(paths, now=datetime.now(UTC), scratch=folder) as archive:
                replay_into(folder / "out", archive, database, model, rows, **options)
        finally:
            database.engine.dispose()
        return folder / "out"

    return run


@pytest.fixture(scope="module")
def plain(replay):
    return replay(EVENTS)


def assert_same_scores(rows, expected):
    def states(of):
        return [(row["account"], row["day"], row["state"]) for row in of]

    assert states(rows) == states(expected)
    for row, other in zip(rows, expected, strict=True):
        assert float(row["risk"] or -1) == pytest.approx(float(other["risk"] or -1), abs=0.005)


def test_the_folder_has_a_row_a_day_to_the_last_and_no_text(plain):
    rows = table(plain / "scores.csv")
    assert list(rows[0])[:4] == ["account", "day", "state", "risk"]
    assert all((row["state"] == "scored") == bool(row["risk"]) for row in rows)
    assert Counter(row["account"] for row in rows) == {"unwell": 50, "well": 50, "gone": 8 + 27}
    assert {body["data"]["account"] for body in bodies(plain)} == {"unwell"}
    summary = json.loads((plain / "summary.json").read_text())
    assert (summary["accounts"], summary["skipped"]) == (3, {"deleted": 1})
    assert "Risk day" in (plain / "report.html").read_text()
    for file in plain.iterdir():
        assert not any(text in file.read_text() for text in (*EVERYDAY, *SYMPTOMS, STATEMENT))


@pytest.mark.parametrize("batch_size", [1, 7])
def test_batch_size_order_and_duplicates_change_nothing(replay, plain, batch_size):
    shuffled = EVENTS + EVENTS[::3]
    random.Random(batch_size).shuffle(shuffled)
    out = replay(shuffled, batch_size=batch_size)
    assert_same_scores(table(out / "scores.csv"), table(plain / "scores.csv"))
    assert [(b["type"], b["timestamp"], b["data"]["alert"]) for b in bodies(out)] == [
        (b["type"], b["timestamp"], b["data"]["alert"]) for b in bodies(plain)
    ]


def test_workers_give_what_one_process_gives(replay):
    alone = replay(EVENTS, measures=True)
    with workers_for(partial(Model.load, device="cpu"), 2) as workers:
        shared = replay(EVENTS, measures=True, workers=workers, batch_size=9)
        with pytest.raises(LowtideError, match="No post was left"):
            replay(EVENTS, "account,consent_until\nwell,2001-01-01\n", workers=workers)
    assert_same_scores(table(shared / "scores.csv"), table(alone / "scores.csv"))
    assert len(bodies(alone)) > 1
    assert [b["data"]["alert"] for b in bodies(shared)] == [
        b["data"]["alert"] for b in bodies(alone)
    ]
    measured = [sorted((out / "measures.csv").read_text().splitlines()) for out in (shared, alone)]
    assert measured[0] == measured[1]


def test_a_killed_replay_leaves_no_measures_and_its_draft_is_swept(database, model, tmp_path):
    out, seen = tmp_path / "out", set()
    (left := out / ".unfinished-replay-killed").mkdir(parents=True)
    paths = [write(tmp_path / "events.jsonl", timeline("a", range(3)))]
    with open_archives(paths, now=datetime.now(UTC), scratch=tmp_path) as archive:
        replay_into(
            out,
            archive,
            database,
            model,
            measures=True,
            on_progress=lambda _: seen.update(out.rglob("*")),
        )
    assert seen == {left}
    assert not left.exists()
    assert len(table(out / "measures.csv")) == 3 * 43


def test_a_worker_that_dies_is_a_clear_error():
    with pytest.raises(LowtideError, match="fewer workers"), workers_for(partial(os._exit, 9), 2):
        pass


@pytest.mark.parametrize("last_day", [13, 33])
def test_no_score_depends_on_a_later_day(replay, plain, last_day):
    out = replay([event for event in EVENTS if not event.at or event.at < at(last_day + 1, 0)])
    earlier = [row for row in table(plain / "scores.csv") if row["day"] <= f"{at(last_day):%F}"]
    assert_same_scores(table(out / "scores.csv"), earlier)


def test_consent_dates_in_the_table_limit_what_is_read(replay):
    accounts = "account,consent_from,consent_until\nunwell,2025-01-10,2025-01-20\n"
    out = replay(EVENTS, accounts)
    days = [(row["account"], row["day"]) for row in table(out / "scores.csv")]
    assert (days[0], days[-1]) == (("unwell", "2025-01-10"), ("unwell", "2025-01-20"))
    with pytest.raises(LowtideError, match=r"No post was left.*before_consent"):
        replay(EVENTS, "account,consent_from\nunwell,2026-01-01\n")


def test_a_name_stays_text_in_spreadsheets_and_pages(replay):
    name = "=cmd()<script>alert(1)</script>"
    out = replay([Post(name, "1", at(0), STATEMENT)], measures=True)
    for file in ("scores.csv", "measures.csv"):
        assert table(out / file)[0]["account"] == f"'{name}"
    assert "<script>" not in (out / "report.html").read_text()
    assert bodies(out)[0]["data"]["account"] == name


def test_the_command_measures_local_days_whatever_the_host_zone(lowtide, tmp_path):
    """Across both changes of the clocks, against a plain count."""
    zone, rng = ZoneInfo("America/New_York"), random.Random(1)
    times = sorted(
        datetime(2025, month, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(-9000, 14000))
        for month in (3, 11)
        for _ in range(150)
    )
    events = [Post("a", str(n), time, "Tea again.") for n, time in enumerate(times)]
    archive = tmp_path / "my posts.jsonl.gz"
    archive.write_bytes(gzip.compress(write(archive, events).read_bytes() + b"{broken\n"))
    (tmp_path / "accounts.csv").write_text("account,timezone\na,America/New_York\n")
    lowtide.environment["TZ"] = "Pacific/Auckland"
    done = lowtide(
        "replay", archive, "--accounts", tmp_path / "accounts.csv", "--out", tmp_path, "--measures"
    )
    assert "line 301" in done.stderr
    assert list((tmp_path / "home" / "scratch").glob("database-*")) == []

    nights = defaultdict(list)
    for time in times:
        local = time.astimezone(zone)
        nights[local.date()].append(1 if not "06:00" < f"{local:%H:%M}" < "21:00" else -1)
    rows = table(tmp_path / "measures.csv")
    assert len(rows) == 43 * len(table(tmp_path / "scores.csv"))
    daily = {"volume": len, "insomnia_index": lambda day: statistics.mean(day) if day else None}
    for row in (row for row in rows if row["measure"] in daily):
        end = date.fromisoformat(row["day"])
        window = [day for ago in range(28) if (day := end - timedelta(ago)) >= min(nights)]
        series = [daily[row["measure"]](nights.get(day, [])) for day in window]
        values = [value for value in series if value is not None]
        expected = [series[0], statistics.mean(values), statistics.pvariance(values)]
        found = [float(row[name]) if row[name] else None for name in ("value", "mean", "variance")]
        assert found == pytest.approx(expected)
