"""How long the console's pages take: `python -m benchmarks.console [ACCOUNTS]`.

The accounts are those of `benchmarks.casework`. The case that is opened has symptoms on each of
its 28 days, and 20 notes. Each page is fetched over HTTP by someone who is signed in.
"""

import re
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from sqlalchemy import text

from alerts.desk import Desk
from benchmarks.casework import FILL, THRESHOLDS
from lowtide.console import serving
from lowtide.console.members import LINK_PATH, Office
from lowtide.settings import Settings
from store import accounts, days, models
from store.database import Connection, Database, open_scratch
from store.staff import Role

RUNS = 30
CASE = 10
STAFF = {"all groups": None, "one group": [f"g{(CASE - 1) % 7}"]}
PAGES = {
    "queue": "/",
    "queue, 10th page": "/?show=unassigned&page=10",
    "case": f"/alerts/alr_{CASE}",
    "people": "/people?show=quiet",
    "coverage": "/coverage",
}


def fill(connection: Connection, count: int, now: datetime) -> None:
    since = now - timedelta(days=365)
    enrolled = [
        accounts.Enrolment(
            ref=f"s{n}", timezone="UTC", consent_ref="f", consent_from=since, group_name=f"g{n % 7}"
        )
        for n in range(count)
    ]
    accounts.insert(connection, enrolled, now)
    models.register(connection, "model", "model", [], THRESHOLDS)
    models.start_scoring(connection, "model")
    connection.execute(text(FILL))
    packed = days.blank(28, 384)
    days.unpack(packed).tallies[:] = 10_000
    days.save(connection, [(CASE, now.toordinal() - ago) for ago in range(28)], packed)
    for _ in range(20):
        Desk(connection, "a", now).note(f"alr_{CASE}", "Called, and left a message. " * 10)
    connection.execute(text("ANALYZE"))


def run(database: Database, settings: Settings) -> None:
    with serving.serving(settings, database, serving.listen(settings)) as (url, _):
        for number, (label, groups) in enumerate(STAFF.items()):
            with database.transaction() as connection:
                office = Office(connection, "benchmark", datetime.now(UTC))
                member = office.add(f"staff{number}", [Role.COUNSELLOR], groups)
                link = office.link(member.name, url, timedelta(hours=1))
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as browser:
                hidden = re.findall(r'name="(csrf|token)" value="(.+?)"', browser.get(link).text)
                browser.post(LINK_PATH, data=dict(hidden))
                for name, path in PAGES.items():
                    report(f"{name}, {label}", browser, path)


def report(name: str, browser: httpx.Client, path: str) -> None:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        browser.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - start))
    print(f"{name:<32}median{statistics.median(times):>6.0f} ms, slowest{max(times):>6.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, open_scratch(Path(scratch)) as opened:
        with opened.transaction() as filling:
            fill(filling, int(sys.argv[1]) if sys.argv[1:] else 100_000, datetime.now(UTC))
        run(opened, Settings(home=Path(scratch), console_port=0))
