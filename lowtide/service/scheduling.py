"""The monitor's jobs: on a schedule in the scheduler, or each once for `run --once`."""

import logging
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from datetime import timedelta
from functools import partial

from alerts.notices import tell_operator
from lowtide.feeds.feeding import kafka_options, new_intake, wall_clock
from lowtide.people import consent
from lowtide.service import health as checks
from lowtide.service.dispatching import dispatcher
from lowtide.service.parts import Part
from lowtide.settings import Settings
from store import health
from store.database import Database
from store.health import ONCE
from stream import jobs, retention, ticks
from stream.intake import Intake
from stream.jobs import Job
from stream.patience import Patience

_MINUTE, _HOUR = timedelta(minutes=1), timedelta(hours=1)
_TELL_AFTER = timedelta(minutes=10)
_log = logging.getLogger(__name__)


def serve(settings: Settings, part: Part) -> None:
    """Be the scheduler until told to stop."""
    database = part.database
    intake = new_intake(settings, database, Patience(0))
    part.patience(intake.pipeline)  # a model that cannot load should fail now, not at midnight
    stall = timedelta(seconds=settings.stall_seconds)

    def perform(job: Job) -> None:
        part.beat(job.name)
        try:
            jobs.run(job, database, wall_clock, job.every + stall)
        finally:
            part.rest(job.name)

    with ExitStack() as stack:
        beat = partial(part.beat, "tick")
        if settings.kafka:
            tick = _kafka_tick(settings, intake, stack, beat)
        else:
            tick = partial(_tick, intake, beat)
        every = [
            Job("tick", timedelta(seconds=settings.tick_seconds), tick),
            _consent(settings, database),
            _retention(settings, database, partial(part.beat, "retention")),
            Job("deliveries", _MINUTE, partial(_stand_in, settings, database)),
            Job("watch", _MINUTE, _Watch(settings, database).look),
        ]
        with jobs.scheduled(every, perform, part.beat, retry_after=_MINUTE / 2):
            part.stop.wait()


def run_once(settings: Settings, database: Database) -> dict[str, Counter[str]]:
    """Do all that is due now, and say what each job did.

    A job that fails stops none of the others: alerts go out even while the broker is down. The
    first failure is raised at the end.
    """
    from lowtide.feeds.following import (
        poll_once,  # the scheduler has no use for the platforms' clients
    )

    intake = new_intake(settings, database, Patience(0))
    within = timedelta(minutes=settings.once_minutes)
    tick = partial(_drain_and_tick, settings) if settings.kafka else _tick
    done, failures = {}, []
    for job in (
        _consent(settings, database),
        Job("sources", within, partial(poll_once, settings, database)),
        Job("tick", within, partial(tick, intake)),
        Job("deliveries", within, partial(_deliver, settings, database)),
        _retention(settings, database),
    ):
        try:
            done[job.name] = jobs.run(job, database, wall_clock, max(within, job.every))
        except Exception as error:
            failures.append(error)
    with database.transaction() as connection:
        for name in checks.needed_parts(settings):
            health.report(connection, name, wall_clock(), instance=ONCE, within=within)
    if failures:
        raise failures[0]
    return done


def _tick(intake: Intake, beat: Callable[[], None] = lambda: None) -> Counter[str]:
    return ticks.carry_out(intake, ticks.plan(intake.database, wall_clock()), beat)


def _drain_and_tick(settings: Settings, intake: Intake) -> Counter[str]:
    from stream.kafka.consuming import Consumer
    from stream.kafka.topic import Topic

    with Topic(kafka_options(settings)) as topic:
        consumer = Consumer(intake, topic, settings.batch_size)
        consumed = consumer.drain()
        planned = ticks.plan(intake.database, wall_clock())
        consumed += consumer.drain()  # what the feeds had sent by the time of the plan
    return Counter(messages=consumed) + ticks.carry_out(intake, planned, lambda: None)


def _kafka_tick(
    settings: Settings, intake: Intake, stack: ExitStack, beat: Callable[[], None]
) -> Callable[[], Counter[str] | None]:
    from stream.kafka.lag import LagWatch
    from stream.kafka.ticking import KafkaTicks
    from stream.kafka.topic import Topic

    topic = stack.enter_context(Topic(kafka_options(settings)))
    ticking = KafkaTicks(intake, LagWatch(topic))

    def tick() -> Counter[str] | None:
        topic.ensure()  # a topic that is gone would look like one with nothing waiting
        done = ticking.step(beat)
        assert ticking.waiting
        detail = {"lag": ticking.lag, "waiting_since": ticking.waiting.made_at}
        within = timedelta(seconds=3 * settings.tick_seconds + 60)
        with intake.database.transaction() as connection:
            health.report(connection, checks.KAFKA, wall_clock(), within=within, detail=detail)
        return done

    return tick


def _consent(settings: Settings, database: Database) -> Job:
    def maintain() -> Counter[str]:
        consent.maintain(settings, database, wall_clock())
        return Counter()

    return Job("consent", 10 * _MINUTE, maintain)


def _retention(
    settings: Settings, database: Database, beat: Callable[[], None] = lambda: None
) -> Job:
    keep = timedelta(days=settings.keep_days)
    return Job("retention", _HOUR, lambda: retention.enforce(database, wall_clock(), keep, beat))


def _deliver(settings: Settings, database: Database) -> Counter[str]:
    return +Counter(asdict(dispatcher(settings, database).drain()))


def _stand_in(settings: Settings, database: Database) -> Counter[str]:
    """Send and retry while no dispatcher is running, which is also how its death is reported."""
    now = wall_clock()
    with database.transaction() as connection:
        beats = health.heartbeats(connection)
    if any(b.part == "dispatcher" and b.instance != ONCE and b.expires_at > now for b in beats):
        return Counter()
    return _deliver(settings, database)


class _Watch:
    """Logs changes of health, and once a day tells the operator if it has stayed bad."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self._healthy_at = wall_clock()
        self._problems: list[str] = []

    def look(self) -> Counter[str]:
        now = wall_clock()
        problems = checks.check(self._settings, self._database, now).problems
        if problems != self._problems:
            self._problems = problems
            _log.log(
                logging.WARNING if problems else logging.INFO,
                "health",
                extra={"problems": problems},
            )
        if not problems:
            self._healthy_at = now
        elif now - self._healthy_at >= _TELL_AFTER:
            data = {"message": f"The monitor is unhealthy. {problems[0]}", "problems": problems}
            with self._database.transaction() as connection:
                tell_operator(connection, "monitor.unhealthy", str(now.date()), data, now)
        return Counter()
