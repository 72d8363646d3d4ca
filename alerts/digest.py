"""The daily digest, which is also a heartbeat. It holds counts and names no one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, time, tzinfo

from alerts import notices
from alerts.payloads import DigestBody, DigestData, stable_id
from store import endpoints, outbox, trial
from store.coverage import coverage
from store.database import Database


@dataclass(frozen=True, kw_only=True)
class Digest:
    at: time
    zone: tzinfo
    ending_days: int
    """How near its end a consent is counted as ending."""
    problems: Callable[[datetime], Sequence[str]]
    """What is wrong with the monitor, so that a live dispatcher never vouches for a dead worker."""

    def write_if_due(self, database: Database, now: datetime) -> None:
        """Write today's, once. After downtime it comes late, and missed days are not made up."""
        local = now.astimezone(self.zone)
        if local.time() < self.at:
            return
        id_ = stable_id("msg", "digest.daily", local.date())
        with database.transaction() as connection:
            wanted = any(each.operator for each in endpoints.load(connection).values())
            if not wanted or outbox.exists(connection, id_):
                return
        problems = tuple(self.problems(now))
        with database.transaction() as connection:
            counts = coverage(connection, now, ending_days=self.ending_days)
            data = DigestData(
                day=local.date(),
                open_alerts=counts.open_alerts,
                unacknowledged=counts.unacknowledged,
                people={standing.value: count for standing, count in counts.standings.items()},
                consent_ending=counts.consent_ending,
                trial=trial.since(connection) is not None,
                problems=problems,
            )
            outbox.add(connection, notices.notice(id_, DigestBody("digest.daily", now, data)), now)
