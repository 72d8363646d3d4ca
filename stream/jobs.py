"""Runs jobs on APScheduler, and records how each last went.

A job works from the database's state and not from the schedule. So a run that was missed needs no
making up, and any number of schedulers may run the same job at once.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from store import health
from store.database import Database, Unavailable
from stream import faults

JOB_PREFIX = "job:"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    name: str
    every: timedelta
    action: Callable[[], Counter[str] | None]
    """Returns what it did, or None if it had to wait for something."""


def run(
    job: Job, database: Database, clock: Callable[[], datetime], within: timedelta
) -> Counter[str]:
    """Do the job, which is then due again `within` that time. A failure is recorded and raised."""

    def report(problem: str | None, detail: dict[str, object]) -> None:
        with database.transaction() as connection:
            part = JOB_PREFIX + job.name
            health.report(connection, part, clock(), problem, within=within, detail=detail)

    try:
        done = job.action()
    except Exception as error:
        with suppress(Unavailable):
            report(faults.describe(error), {})
        raise
    report(None, {} if done is None else {"finished_at": clock()})
    if done:
        _log.info("job_done", extra={"job": job.name, "counts": dict(done)})
    return done or Counter()


@contextmanager
def scheduled(
    jobs: Sequence[Job],
    perform: Callable[[Job], None],
    beat: Callable[[], None],
    retry_after: timedelta,
) -> Iterator[None]:
    """Perform each job now and then at its interval, or sooner after a failure.

    `beat` is called every few seconds for as long as the schedule turns.
    """
    from apscheduler.executors.pool import ThreadPoolExecutor
    from apscheduler.schedulers.background import BackgroundScheduler

    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns of every run it merges
    threads = ThreadPoolExecutor(len(jobs) + 1)
    scheduler = BackgroundScheduler(
        executors={"default": threads},
        timezone=UTC,
        job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None},
    )

    def attempt(job: Job) -> None:
        try:
            perform(job)
        except Exception as error:
            _log.warning("job_failed", extra={"job": job.name}, exc_info=error)
            if job.every > retry_after and scheduler.running:
                scheduler.modify_job(job.name, next_run_time=datetime.now(UTC) + retry_after)

    for job in jobs:
        seconds, now = job.every.total_seconds(), datetime.now(UTC)
        scheduler.add_job(
            attempt, "interval", [job], id=job.name, seconds=seconds, next_run_time=now
        )
    scheduler.add_job(beat, "interval", seconds=2)
    beat()
    scheduler.start()
    try:
        yield
    finally:
        scheduler.shutdown(wait=False)  # waiting here would hold its lock against `modify_job`
        threads.shutdown()
