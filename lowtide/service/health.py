"""Whether the monitor is working, so that a dead one never looks like a calm week."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from alerts import routing
from alerts.amounts import counted, duration
from detectors.records.errors import LowtideError
from lowtide.feeds import source_states
from lowtide.settings import Settings
from store import consent, deliveries, feeds, health, set_aside
from store.database import Connection, Database, Unavailable
from store.health import Heartbeat
from stream import ingest, rejects
from stream.jobs import JOB_PREFIX

KAFKA = "kafka"
"""The heartbeat in which the scheduler leaves the lag."""

_UNDELIVERED = timedelta(minutes=15)
_FEED_BEHIND = timedelta(hours=6)


@dataclass(frozen=True)
class Running:
    part: str
    instance: str
    seen_at: datetime


@dataclass
class Source:
    newest_post_at: datetime | None = None
    seen_at: datetime | None = None
    """When a live source last reported."""
    problem: str | None = None


@dataclass
class Health:
    """It names no account, and holds no post text and no secret."""

    healthy: bool = True
    problems: list[str] = field(default_factory=list)
    """Each is a reason that an alert may be missed or late, with its fix."""
    warnings: list[str] = field(default_factory=list)
    parts: list[Running] = field(default_factory=list)
    lag: int | None = None
    """Messages waiting in Kafka; None without Kafka, or if it is not known."""
    sources: dict[str, Source] = field(default_factory=dict)
    undelivered: int = 0
    oldest_undelivered: datetime | None = None
    last_tick: datetime | None = None
    model: str | None = None
    device: str | None = None
    set_aside: dict[str, int] = field(default_factory=dict)
    consent_ending: int = 0
    """People whose consent ends within `consent_warning_days`."""
    totals: dict[str, dict[str, float]] = field(default_factory=dict)

    def fail(self, problem: str) -> None:
        self.healthy = False
        if problem not in self.problems:
            self.problems.append(problem)


def needed_parts(settings: Settings) -> list[str]:
    return ["scheduler", "dispatcher", *(["worker"] if settings.kafka else [])]


def check(settings: Settings, database: Database, now: datetime) -> Health:
    """Read from the database alone, in a few quick queries. An outage is a problem like another."""
    found = Health()
    try:
        with database.transaction() as connection:
            beats = health.heartbeats(connection)
            found.totals = health.totals(connection)
            _parts(found, beats, settings, now)
            _jobs(found, beats, settings, now)
            _sources(found, beats, settings, connection, now)
            _deliveries(found, connection, now)
            _set_aside(found, connection)
            _consent(found, connection, settings.consent_warning_days, now)
    except Unavailable as error:
        found.fail(str(error))
    return found


def ask_broker(found: Health, settings: Settings) -> None:
    """Put the lag of this moment in place of the scheduler's last."""
    from lowtide.feeds.feeding import kafka_options
    from stream.kafka.topic import Topic

    try:
        with Topic(kafka_options(settings)) as topic:
            found.lag = sum(len(each.waiting) for each in topic.offsets().values())
    except LowtideError as error:
        found.lag = None
        found.fail(str(error))


def _parts(found: Health, beats: list[Heartbeat], settings: Settings, now: datetime) -> None:
    processes = [beat for beat in beats if beat.instance]
    alive = [beat for beat in processes if beat.expires_at > now]
    found.parts = [Running(beat.part, beat.instance, beat.seen_at) for beat in alive]
    for name in needed_parts(settings):
        if all(beat.part != name for beat in alive):
            last = [beat.seen_at for beat in processes if beat.part == name]
            since = f" (last seen {duration(now - max(last))} ago)" if last else ""
            found.fail(f"No {name} is running{since}. Start `lowtide run`.")
    for beat in alive:
        if beat.problem:
            found.fail(beat.problem)
    # A worker's word comes last: with Kafka, it is the one that reads the posts.
    for beat in [beat for beat in beats if beat.part == health.MODEL] + alive:
        found.model = beat.detail.get("model", found.model)
        found.device = beat.detail.get("device", found.device)


def _jobs(found: Health, beats: list[Heartbeat], settings: Settings, now: datetime) -> None:
    named = {beat.part: beat for beat in beats if not beat.instance}
    scheduled = any(part.part == "scheduler" for part in found.parts)
    for name in ("tick", "retention", "consent"):
        beat = named.get(JOB_PREFIX + name)
        if beat and beat.problem:
            found.fail(f"The {name} job failed: {beat.problem}")
        elif beat and scheduled and beat.expires_at <= now:
            found.fail(f"The {name} job last ran {duration(now - beat.seen_at)} ago. See the log.")
    if (tick := named.get(JOB_PREFIX + "tick")) and "finished_at" in tick.detail:
        found.last_tick = datetime.fromisoformat(tick.detail["finished_at"])
    if settings.kafka and (kafka := named.get(KAFKA)) and kafka.expires_at > now:
        found.lag = kafka.detail["lag"]
        since = datetime.fromisoformat(kafka.detail["waiting_since"])
        if (kafka.seen_at - since).total_seconds() > settings.stall_seconds:
            found.fail(
                f"The workers are at least {duration(now - since)} behind, with {found.lag:,} "
                "messages waiting, so no tick closes a day. See their logs, or add workers."
            )


def _sources(
    found: Health, beats: list[Heartbeat], settings: Settings, connection: Connection, now: datetime
) -> None:
    for name, at in found.totals.pop(health.NEWEST_POST, {}).items():
        found.sources[name] = Source(datetime.fromtimestamp(at, UTC))
    for beat in beats:
        if (name := beat.part.removeprefix(health.SOURCE_PREFIX)) != beat.part:
            source = found.sources.setdefault(name, Source())
            source.seen_at, source.problem = beat.seen_at, beat.problem
            if beat.expires_at <= now:
                source.problem = f"It has not reported for {duration(now - beat.seen_at)}."
    for name, problem in source_states.unreported(settings, connection, beats, now).items():
        source = found.sources.setdefault(name, Source())
        source.problem = source.problem or problem
    for name, source in found.sources.items():
        if source.problem:
            found.fail(f"The {name} source: {source.problem}")
    holding = feeds.holding(connection, now)
    for feed in ingest.abandoned(holding, now):
        found.fail(
            f"An ingest did not finish, so no tick closes a day for its {feed.accounts:,} "
            "accounts. Run it again."
        )
    behind = [
        feed
        for feed in holding
        if not feed.name.startswith(feeds.INGEST_PREFIX) and now - feed.read_through > _FEED_BEHIND
    ]
    if behind:
        oldest = min(feed.read_through for feed in behind)
        found.warnings.append(
            f"A source is {duration(now - oldest)} behind for some accounts, whose days wait."
        )


def _deliveries(found: Health, connection: Connection, now: datetime) -> None:
    backlog = deliveries.backlog(connection, now)
    found.undelivered, found.oldest_undelivered = backlog.undelivered, backlog.oldest_undelivered
    if backlog.unrouted:
        found.fail(
            f"Alerts with nowhere to go: {backlog.unrouted:,}. Run `lowtide webhooks add URL`, or "
            "see `lowtide routes list`."
        )
    elif (oldest := backlog.oldest_undelivered) and now - oldest > _UNDELIVERED:
        found.fail(f"An alert has waited {duration(now - oldest)}. See `lowtide webhooks list`.")
    for endpoint in backlog.disabled:
        found.fail(f"The endpoint {endpoint.name} is disabled: {endpoint.problem}")
    for endpoint in backlog.failing:
        found.warnings.append(f"The endpoint {endpoint.name} is failing: {endpoint.problem}")
    if backlog.failed:
        found.fail(f"Messages given up on: {backlog.failed:,}. See `lowtide webhooks redeliver`.")
    if not routing.has_urgent_route(connection):
        found.warnings.append("Urgent alerts have no route. Run `lowtide webhooks add URL`.")
    for gap in routing.urgent_gaps(connection):
        found.warnings.append(f"The {gap} See `lowtide routes list`.")
    if backlog.trial_since:
        found.warnings.append("Trial mode is on: only urgent alerts are sent.")


def _consent(found: Health, connection: Connection, days: int, now: datetime) -> None:
    found.consent_ending = consent.count_ending(connection, now, now + timedelta(days=days))
    if found.consent_ending:
        found.warnings.append(
            f"Consent ends within {counted(days, 'day')} for "
            f"{counted(found.consent_ending, 'account')}. See `lowtide accounts list --ending`."
        )


def _set_aside(found: Health, connection: Connection) -> None:
    found.set_aside = counts = set_aside.counts(connection)
    if rejects.EXPIRED in counts:
        found.fail(
            "Kafka deleted messages before they were read, so no tick closes a day. Feed them "
            "again if you can, then run `lowtide set-aside discard --reason expired`."
        )
    if failed := counts.get(rejects.FAILED, 0) + counts.get(rejects.CRASHED, 0):
        found.fail(f"Events that could not be processed: {failed:,}. See `lowtide set-aside list`.")
    if unread := sum(counts.values()) - failed - counts.get(rejects.EXPIRED, 0):
        found.warnings.append(f"Unreadable messages: {unread:,}. See `lowtide set-aside list`.")
