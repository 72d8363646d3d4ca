"""What each console page costs, at one size and at ten times that: `python -m benchmarks.console`.

The accounts are those of `benchmarks.casework`. Pages are fetched over HTTP by someone who is
signed in. The cost is the processor time of the console, of Postgres and of the client together,
so a busy machine changes it little.
"""

import re
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
from sqlalchemy import text

from alerts.desk import Desk
from benchmarks.casework import fill_scores
from detectors.records import tallies
from detectors.records.days import WINDOW_DAYS
from lowtide.console import serving
from lowtide.console.members import LINK_PATH, Office
from lowtide.settings import Settings
from store import accounts, days
from store.database import Connection, Database, open_scratch
from store.staff import Role
from stream.fields import MAX_TEXT


@dataclass(frozen=True)
class Size:
    accounts: int
    audit_entries: int
    staff: int
    notes: int
    earlier_alerts: int
    usual_posts_a_day: int
    busy_posts_a_day: int
    long_post_characters: int


USUAL = Size(10_000, 20_000, 20, 20, 5, 4, 500, MAX_TEXT // 10)
TENFOLD = Size(*(10 * number for number in astuple(USUAL)))

FEWEST_RUNS, SECONDS_A_PAGE = 3, 1.0
WIDTH = 384
CASE, LONG, BUSY, BUSY_LONG_AGO = 10, 30, 50, 90
"""Accounts with an open alert. The last one's risk days have left the window."""
PAGES = {
    "Queue": "/",
    "Queue, 10th page": "/?show=unassigned&page=10",
    "Queue, closed": "/?show=closed",
    "Case": f"/alerts/alr_{CASE}",
    "Case, busy account": f"/alerts/alr_{BUSY}",
    "Posts": f"/alerts/alr_{CASE}/posts",
    "Posts, very long": f"/alerts/alr_{LONG}/posts",
    "Posts, busy account": f"/alerts/alr_{BUSY}/posts",
    "Posts, busy account, risk days gone": f"/alerts/alr_{BUSY_LONG_AGO}/posts",
    "Person": f"/person?account=s{CASE}",
    "People": "/people",
    "People who are quiet": "/people?show=quiet",
    "People whose consent ends": "/people?show=ending",
    "Coverage": "/coverage",
    "Staff": "/staff",
    "Audit": "/audit",
    "Audit, a name with no entry": "/audit?actor=nobody",
    "Password": "/password",
}
ONE_GROUP = ("Queue", "People", "Coverage", "Audit")

_CASE = """
    WITH posted AS (
        INSERT INTO posts (account_id, id, created_at, day, text, reading)
        SELECT :id, ago || '-' || n, now() - ago * interval '1 day', current_date - ago,
               CAST(:text AS text), CAST(:reading AS bytea)
        FROM generate_series(0, 27) ago, generate_series(1, :posts_a_day) n
    )
    UPDATE alerts SET evidence = jsonb_set(evidence, '{risk_days}', (
        SELECT jsonb_agg(jsonb_build_object('day', current_date - :age - n, 'weight', 0.2))
        FROM generate_series(1, 5) n)) WHERE account_id = :id
"""
_HISTORY = f"""
    WITH earlier AS (
        INSERT INTO alerts (id, account_id, severity, risk, evidence, opened_at, raised_at,
                            closed_at, outcome)
        SELECT id || '_' || n, account_id, severity, risk, evidence, at, at, at, 'false_alarm'
        FROM alerts, generate_series(1, :earlier_alerts) n,
             LATERAL (SELECT now() - n * interval '1 week' AS at) made
        WHERE account_id = {CASE}
    )
    INSERT INTO audit (at, actor, action, account_id)
    SELECT now() - n * interval '1 minute', 'staff' || mod(n, :staff), 'alert.viewed',
           1 + mod(n, :accounts)
    FROM generate_series(1, :audit_entries) n
"""


def fill(connection: Connection, size: Size, now: datetime) -> None:
    enrolled = [
        accounts.Enrolment(
            ref=f"s{n}",
            timezone="UTC",
            consent_ref="f",
            consent_from=now - timedelta(days=365),
            consent_until=now + timedelta(days=1 + n % 365),
            group_name=f"g{n % 7}",
        )
        for n in range(1, size.accounts + 1)
    ]
    accounts.insert(connection, enrolled, now)
    fill_scores(connection)
    connection.execute(text(_HISTORY), vars(size))

    row = np.zeros(len(tallies.TALLIES), "<i2")
    row[tallies.COLUMN["posts"]] = 1
    row[tallies.COLUMN["symptomatic"] :] = tallies.UNIT
    for id_, posts_a_day, characters, age in (
        (CASE, size.usual_posts_a_day, 200, 0),
        (LONG, USUAL.usual_posts_a_day, size.long_post_characters, 0),
        (BUSY, size.busy_posts_a_day, 200, 0),
        (BUSY_LONG_AGO, size.busy_posts_a_day, 200, WINDOW_DAYS),
    ):
        words = ("I can't sleep & I feel <low>. " * MAX_TEXT)[:characters]
        values = {"id": id_, "posts_a_day": posts_a_day, "age": age, "text": words}
        connection.execute(text(_CASE), values | {"reading": row.tobytes() + bytes(WIDTH)})
        packed = days.blank(WINDOW_DAYS, WIDTH)
        days.unpack(packed).tallies[:] = row.astype(np.int32) * posts_a_day
        days.save(connection, [(id_, now.toordinal() - ago) for ago in range(WINDOW_DAYS)], packed)

    for _ in range(size.notes):
        Desk(connection, "a", now).note(f"alr_{CASE}", "Called, and left a message. " * 10)
    for number in range(size.staff):
        groups = ["g1"] if number else None
        Office(connection, "a", now).add(f"staff{number}", [Role.COUNSELLOR, Role.ADMIN], groups)


def cpu_seconds(postgres: psutil.Process) -> float:
    total = time.process_time()
    for process in (postgres, *postgres.children()):
        with suppress(psutil.NoSuchProcess):  # its parent then counts it
            total += sum(process.cpu_times()[:4])
    return total


@dataclass(frozen=True)
class Visitor:
    browser: httpx.Client
    csrf: str
    postgres: psutil.Process

    def fetch(self, path: str) -> None:
        if reads_posts := path.endswith("/posts"):
            response = self.browser.post(path, data={"csrf": self.csrf})
        else:
            response = self.browser.get(path)
        assert response.status_code == 200 and ("<blockquote" in response.text) == reads_posts

    def cost(self, path: str) -> float:
        """The mean milliseconds of processor time, after one fetch to warm up."""
        self.fetch(path)
        runs, before, deadline = 0, cpu_seconds(self.postgres), time.monotonic() + SECONDS_A_PAGE
        while runs < FEWEST_RUNS or time.monotonic() < deadline:
            self.fetch(path)
            runs += 1
        return 1000 * (cpu_seconds(self.postgres) - before) / runs


def sign_in(database: Database, browser: httpx.Client, name: str) -> Visitor:
    def hidden(page: str) -> dict[str, str]:
        return dict(re.findall(r'name="(csrf|token)" value="(.+?)"', browser.get(page).text))

    with database.transaction() as connection:
        office = Office(connection, "a", datetime.now(UTC))
        link = office.link(name, str(browser.base_url).rstrip("/"), timedelta(hours=1))
        backend = psutil.Process(connection.scalar(text("SELECT pg_backend_pid()")))
    browser.post(LINK_PATH, data=hidden(link))
    return Visitor(browser, hidden("/password")["csrf"], backend.parent())


def start(stack: ExitStack, size: Size) -> list[Visitor]:
    """Serve a console of this size to staff who see all groups, staff who see one, and a guest."""
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    database = stack.enter_context(open_scratch(scratch))
    with database.transaction() as connection:
        fill(connection, size, datetime.now(UTC))
    # Left to autovacuum, this would be counted against the first pages.
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as idle:
        idle.execute(text("VACUUM ANALYZE"))
    settings = Settings(home=scratch, console_port=0)
    url, _ = stack.enter_context(serving.serving(settings, database, serving.listen(settings)))
    client = partial(httpx.Client, base_url=url, trust_env=False, timeout=120)
    staff = [sign_in(database, stack.enter_context(client()), f"staff{n}") for n in (0, 1)]
    return [*staff, replace(staff[0], browser=stack.enter_context(client()))]


def run() -> None:
    """A page is timed at both sizes in turn, so that both meet the same machine."""
    with ExitStack() as stack:
        all_groups, one_group, guest = zip(start(stack, USUAL), start(stack, TENFOLD), strict=True)
        rows = [(label, path, all_groups) for label, path in PAGES.items()]
        rows += [(f"{label}, one group", PAGES[label], one_group) for label in ONE_GROUP]
        rows.append(("Sign-in", "/sign-in", guest))
        print("| Page | Usual | Ten times | Ratio |\n|---|---|---|---|")
        for label, path, visitors in rows:
            usual, tenfold = (visitor.cost(path) for visitor in visitors)
            print(f"| {label} | {usual:,.0f} | {tenfold:,.0f} | {tenfold / usual:.1f} |")


if __name__ == "__main__":
    run()
