"""How long staff wait: `python -m benchmarks.casework [ACCOUNTS]`.

It imports made-up accounts into a scratch database and gives each four weeks of scores. One in
ten has an alert, and half of those are open.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import text

from alerts import cases, queue
from alerts.desk import Desk
from detectors.records.baseline import BASELINE_SIZE
from detectors.records.scores import Thresholds
from store import coverage, models, people
from store.casework import Selection
from store.database import Connection, Database, open_scratch
from store.standing import Standing

_FILL = f"""
    SET LOCAL session_replication_role = replica;
    INSERT INTO timelines
    SELECT id, 'reader', timezone, current_date - 60, current_date, current_date - 1, now(),
           decode(repeat('00', {8 * BASELINE_SIZE}), 'hex'), '{{}}',
           CASE WHEN mod(id, 17) = 0 THEN 'quiet' ELSE 'scored' END, random()
    FROM accounts;
    INSERT INTO scores
    SELECT id, current_date - ago, random() * 0.3 + (mod(id, 10) = 0 AND ago < 9)::int * 0.55,
           'scored', 'model', '{{}}'
    FROM generate_series(28, 1, -1) ago, accounts;
    INSERT INTO alerts (id, account_id, severity, risk, evidence, opened_at, raised_at,
                        acknowledged_at, closed_at, outcome)
    SELECT 'alr_' || id, id, severity, 0.7, jsonb_build_object(
               'alert', 'alr_' || id, 'account', ref, 'severity', severity, 'risk', 0.7,
               'day', current_date, 'risk_days', '[]'::jsonb, 'themes', '[]'::jsonb,
               'changes', '[]'::jsonb, 'evidence', '{{"posts": 9, "active_days": 9}}'::jsonb),
           raised, raised, closed, closed, CASE WHEN closed IS NOT NULL THEN 'false_alarm' END
    FROM accounts, LATERAL (
        SELECT CASE WHEN mod(id, 700) = 0 THEN 'urgent' ELSE 'elevated' END AS severity,
               now() - mod(id, 83) * interval '1 day' AS raised,
               CASE WHEN mod(id, 20) = 0 THEN now() END AS closed
    ) made WHERE mod(id, 10) = 0
"""


def fill_scores(connection: Connection) -> None:
    models.register(connection, "model", "model", [], Thresholds(open=0.6, high=0.9, close=0.3))
    models.start_scoring(connection, "model")
    connection.execute(text(_FILL))


def report(name: str, work: Callable[[], object], runs: int) -> None:
    """The best of `runs`. Processor time leaves out the database server's."""
    seconds, before = [], sum(os.times()[:4])
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    busy = (sum(os.times()[:4]) - before) / runs
    print(f"{name:<32}{1000 * min(seconds):>8,.0f} ms{1000 * busy:>8,.0f} ms of CPU", flush=True)


def run(database: Database, folder: Path, accounts: int) -> None:
    settings = {"LOWTIDE_HOME": str(folder), "LOWTIDE_DATABASE_URL": database.conninfo}

    def command(*words: str, runs: int = 1, label: str = "") -> None:
        line, environment = [sys.executable, "-m", "lowtide", *words], os.environ | settings
        report(
            label or " ".join(words[:2]),
            lambda: subprocess.run(line, env=environment, check=True, capture_output=True),
            runs,
        )

    def call(name: str, work: Callable[[Connection], object], runs: int = 9) -> None:
        def once() -> None:
            with database.transaction() as connection:
                work(connection)

        report(name, once, runs)

    table, done = folder / "people.csv", 0
    for upto in (accounts // 10, accounts):
        rows = (f"s{n},UTC,form-{n},2025-01-01,g{n % 7}\n" for n in range(done, upto))
        table.write_text("account,timezone,consent_ref,consent_from,group\n" + "".join(rows))
        command("accounts", "import", str(table), label=f"accounts import, {upto - done:,} rows")
        done = upto
    with database.transaction() as connection:
        fill_scores(connection)
        connection.execute(text("ANALYZE"))

    now = datetime.now(UTC)
    call("queue page", lambda c: queue.page(c, Selection(), now))
    call("queue page, one group", lambda c: queue.page(c, Selection(), now, groups=["g1"]))
    call("case", lambda c: cases.case(c, "alr_10", actor="a", now=now))
    call("note", lambda c: Desk(c, "a", now).note("alr_10", "Called."))
    call("coverage", lambda c: coverage.coverage(c, now))
    call("workload", lambda c: coverage.workload(c, now))
    call("who is stale", lambda c: people.roster(c, now, standing=Standing.STALE, limit=50))
    command("alerts", "list", runs=5)
    command("calibrate", "--capacity", str(accounts), label="calibrate --capacity")
    command("accounts", "withdraw", "s9", "--yes")
    command("backup", str(folder / "backup.zip"), label="backup")
    database.engine.dispose()
    command("restore", str(folder / "backup.zip"), "--yes", label="restore")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, open_scratch(Path(scratch)) as opened:
        run(opened, Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100_000)
