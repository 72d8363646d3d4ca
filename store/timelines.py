"""Where the pipeline stands with each account. Days are proleptic ordinals, as `date.toordinal`."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from store.accounts import zone_of
from store.database import Connection, fetch_binary

DAY_ZERO = "(DATE '0001-01-01' - 1)"
"""Add an ordinal to it for a date; subtract it from a date for an ordinal."""


@dataclass(slots=True)
class Timeline:
    account_id: int
    reading_id: str
    timezone: str | None
    first_day: int | None = None
    last_post_day: int | None = None
    closed_through: int | None = None
    live_since: datetime | None = None
    baseline: bytes = b""
    episode: bytes = b"{}"
    state: str | None = None
    risk: float | None = None


def use_indexes(connection: Connection) -> None:
    """Keep this transaction's keyed lookups on their indexes.

    A plan made while a table was nearly empty would scan it whole for every key once it has grown.
    """
    fetch_binary(connection, "SET LOCAL enable_seqscan = off")


def load(connection: Connection, account_ids: Collection[int]) -> dict[int, Timeline]:
    query = f"""
        SELECT account_id, reading_id, timezone, first_day - {DAY_ZERO},
               last_post_day - {DAY_ZERO}, closed_through - {DAY_ZERO}, live_since,
               baseline, episode, state, risk
        FROM timelines WHERE account_id = ANY(%b::bigint[])
    """
    return {row[0]: Timeline(*row) for row in fetch_binary(connection, query, list(account_ids))}


def save(connection: Connection, timelines: Collection[Timeline]) -> None:
    query = f"""
        INSERT INTO timelines
        SELECT account_id, reading_id, timezone, {DAY_ZERO} + first, {DAY_ZERO} + last,
               {DAY_ZERO} + closed, live_since, baseline, episode, state, risk
        FROM unnest(%b::bigint[], %b::text[], %b::text[], %b::int[], %b::int[], %b::int[],
                    %b::timestamptz[], %b::bytea[], %b::bytea[], %b::text[], %b::real[])
          AS t(account_id, reading_id, timezone, first, last, closed,
               live_since, baseline, episode, state, risk)
        ON CONFLICT (account_id) DO UPDATE SET
            reading_id = excluded.reading_id, timezone = excluded.timezone,
            first_day = excluded.first_day, last_post_day = excluded.last_post_day,
            closed_through = excluded.closed_through, live_since = excluded.live_since,
            baseline = excluded.baseline, episode = excluded.episode,
            state = excluded.state, risk = excluded.risk
    """
    columns = ([getattr(timeline, name) for timeline in timelines] for name in Timeline.__slots__)
    fetch_binary(connection, query, *columns)


@dataclass(frozen=True, slots=True)
class Due:
    """An account that a tick may have days to close for."""

    account_id: int
    ref: str
    timezone: str | None
    closed_through: int
    horizon: datetime
    """The time up to which its consent ran and all its feeds have been read."""

    @property
    def last_ended_day(self) -> int:
        """The latest of the account's days that was over by the horizon."""
        return self.horizon.astimezone(zone_of(self.timezone)).toordinal() - 1


def due(connection: Connection, now: datetime, *, window_days: int) -> list[Due]:
    """Accounts whose window is not yet empty, or whose history is still held."""
    query = f"""
        WITH holding AS (SELECT * FROM feeds WHERE expires_at IS NULL OR expires_at > %b)
        SELECT a.id, a.ref, a.timezone, t.closed_through - {DAY_ZERO},
               LEAST(%b, a.consent_until + interval '1 microsecond', own.read_through,
                     (SELECT min(read_through) FROM holding WHERE account_id IS NULL),
                     (SELECT lower(pause) FROM unnest(a.pauses) pause WHERE upper_inf(pause)))
        FROM timelines t JOIN accounts a ON a.id = t.account_id
        LEFT JOIN (SELECT account_id, min(read_through) AS read_through FROM holding GROUP BY 1) own
            USING (account_id)
        WHERE t.closed_through < t.last_post_day + %b::int - 1
           OR (t.live_since IS NULL AND t.closed_through IS NOT NULL)
        ORDER BY a.id
    """
    return [Due(*row) for row in fetch_binary(connection, query, now, now, window_days)]


def count_started(connection: Connection) -> int:
    """How many accounts have had a post."""
    return int(fetch_binary(connection, "SELECT count(first_day) FROM timelines")[0][0])
