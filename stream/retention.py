"""Erases what has left the window by the wall clock, whether or not the account's days close."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta

from detectors.records.days import WINDOW_DAYS
from store import accounts, attempts, feeds, health, posts, retention, set_aside, timelines
from store.database import Database

STALL_GRACE = timedelta(days=1)
"""It counts from when the account is seen to be stuck, so a monitor that was off can catch up."""

_WINDOW = timedelta(days=WINDOW_DAYS)
_ACCOUNTS_AT_ONCE = 500


def enforce(
    database: Database, now: datetime, keep: timedelta, beat: Callable[[], None] = lambda: None
) -> Counter[str]:
    """Erase all that is due, and count it. Scores and closed alerts stay for `keep`."""
    erased: Counter[str] = Counter()
    with database.transaction() as connection:
        # No zone's date is more than a day ahead of UTC's.
        stalls = retention.note_stalls(connection, (now - _WINDOW).date() + timedelta(2), now)
    for start in range(0, len(stalls), _ACCOUNTS_AT_ONCE):
        erased["windows"] += _trim(database, stalls[start : start + _ACCOUNTS_AT_ONCE], now)
        beat()

    with database.transaction() as connection:
        erased["tombstones"] = retention.drop_tombstones(connection, now - _WINDOW)
        erased["set_aside"] = set_aside.expire(connection, now, now - _WINDOW)
        erased["alerts"] = retention.drop_alerts(connection, now - keep)
        feeds.drop_expired(connection, now)
        attempts.forget(connection, now - timedelta(days=1))
        health.forget_instances(connection, now - timedelta(days=1))
        # The scores of a history count from enrolment, or they would go as they came.
        settled = retention.enrolled_before(connection, now - keep)
    for start in range(0, len(settled), _ACCOUNTS_AT_ONCE):
        with database.transaction() as connection:
            some = settled[start : start + _ACCOUNTS_AT_ONCE]
            erased["scores"] += retention.drop_scores(connection, some, (now - keep).date())
        beat()
    return +erased


def _trim(database: Database, stalls: list[retention.Stall], now: datetime) -> int:
    """Cut back to the wall clock's window each account that no longer needs its older days."""
    with database.transaction() as connection:
        locked = accounts.lock(connection, [stall.account_id for stall in stalls])
        known = timelines.load(connection, locked)
        first_kept = {}
        for stall in stalls:
            account, timeline = locked.get(stall.account_id), known.get(stall.account_id)
            if not account or not timeline or timeline.closed_through != stall.closed_through:
                continue
            kept = now.astimezone(account.zone).toordinal() + 1 - WINDOW_DAYS
            never_ticks_again = (
                timeline.live_since is not None
                and stall.closed_through >= (timeline.last_post_day or 0) + WINDOW_DAYS - 1
            )
            given_up = now - stall.since >= STALL_GRACE and not stall.being_ingested
            if account.lapse(now) or never_ticks_again or given_up:
                first_kept[account.id] = kept
        if first_kept:
            posts.drop_before(connection, first_kept)
    return len(first_kept)
