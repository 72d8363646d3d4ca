"""Cover hours, such as `mon-fri 09:00-17:00, sat 10:00-14:00`, on a zone's wall clock."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

from detectors.records.errors import LowtideError

MAX_CHARACTERS = 500

_NAMES = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = 24 * 60
_WEEK = 7 * _DAY
_NAME = "|".join(_NAMES)
_TIME = r"(?:[01]?[0-9]|2[0-3]):[0-5][0-9]"
_SHIFT = re.compile(rf"(?:({_NAME})(?:-({_NAME}))?)? ?(?:({_TIME})-({_TIME}|24:00))?")


@dataclass(frozen=True)
class Hours:
    minutes: frozenset[int]
    """The covered minutes of the week, from Monday 00:00."""
    zone: ZoneInfo

    def covers(self, moment: datetime) -> bool:
        local = moment.astimezone(self.zone)
        return local.weekday() * _DAY + local.hour * 60 + local.minute in self.minutes

    def next_cover(self, moment: datetime) -> datetime:
        """The first covered moment from `moment` on."""
        moment = moment.astimezone(UTC)
        while not self.covers(moment):  # stepping in UTC gets a change of the clocks right
            moment = moment.replace(second=0, microsecond=0) + timedelta(minutes=1)
        return moment


@lru_cache(maxsize=256)
def parse(hours: str, timezone: str) -> Hours:
    """A shift that ends at or before its start runs into the next day."""
    if timezone not in available_timezones():
        raise LowtideError(f"{timezone!r} is not a time zone such as Europe/London.")
    if len(hours) > MAX_CHARACTERS:
        raise LowtideError(f"Cover hours can have {MAX_CHARACTERS} characters at most.")
    minutes: set[int] = set()
    for shift in hours.lower().split(","):
        found = _SHIFT.fullmatch(" ".join(shift.split()))
        if not found or not found[0]:
            raise LowtideError(
                f"Cannot read the cover hours {shift.strip()!r}. "
                "Write them like 'mon-fri 09:00-17:00, sat 10:00-14:00'."
            )
        first = _NAMES.index(found[1] or "mon")
        last = _NAMES.index(found[2] or found[1] or "sun")
        start, end = _minute(found[3] or "0:00"), _minute(found[4] or "24:00")
        for day in range(first, first + (last - first) % 7 + 1):
            covered = range(day * _DAY + start, day * _DAY + end + _DAY * (end <= start))
            minutes.update(minute % _WEEK for minute in covered)
    return Hours(frozenset(minutes), ZoneInfo(timezone))


def _minute(time: str) -> int:
    hour, minute = time.split(":")
    return int(hour) * 60 + int(minute)
