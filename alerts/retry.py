"""When a failed delivery is tried again."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

DELAYS_S = (2, 5, 15, 30, 60, 120, 300)
"""After the first failure, the second, and so on. The last one repeats."""
URGENT_DELAY_S = 30
LONGEST_REST = timedelta(seconds=30)
"""How long an endpoint that is down is left alone, unless it asks for more."""
LONGEST_RETRY_AFTER = timedelta(hours=1)
GIVE_UP_AFTER = timedelta(days=3)
FEWEST_ATTEMPTS = 20
"""Days of downtime, snooze or trial do not use up a delivery's chances."""


@dataclass(frozen=True)
class Failure:
    problem: str
    """Our own words. They never quote the URL or the answer."""
    down: bool = False
    """The trouble is the endpoint's, so other messages would fare no better."""
    gone: bool = False
    retry_after: timedelta | None = None
    partial: bool = False
    """Some of its recipients have it, and would get it again with every retry."""


@dataclass(frozen=True)
class Retry:
    at: datetime
    rest_until: datetime | None
    """The endpoint gets nothing else before this."""


def schedule(
    failure: Failure, *, attempts: int, since: datetime, urgent: bool, jitter: float, now: datetime
) -> Retry | None:
    """None means give up. `jitter`, from 0 to 1, takes up to a fifth off the delay."""
    if attempts >= FEWEST_ATTEMPTS and now - since >= GIVE_UP_AFTER:
        return None
    seconds = DELAYS_S[min(attempts, len(DELAYS_S)) - 1]
    delay = timedelta(seconds=min(seconds, URGENT_DELAY_S) if urgent else seconds)
    delay *= 1 - jitter / 5
    asked = failure.retry_after or timedelta()
    rest = max(asked, min(delay, LONGEST_REST) if failure.down else timedelta())
    return Retry(now + max(delay, asked), now + rest if rest else None)


def retry_after(header: str, now: datetime) -> timedelta | None:
    """Read a Retry-After header, in seconds or as a date (RFC 9110, section 10.2.3)."""
    try:
        if header.strip().isdecimal():
            seconds = float(header)
        else:
            date = parsedate_to_datetime(header)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return None
    return timedelta(seconds=min(max(seconds, 0), LONGEST_RETRY_AFTER.total_seconds()))
