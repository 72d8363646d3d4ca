"""Dates and times as people and platforms spell them.

Nothing is guessed: not a zone, not a time of day, and not the order of day and month. General
parsers such as dateutil fill in all three, which is why the grammar is spelled out here.
"""

import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from stream import fields
from stream.unreadable import Unreadable

EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)
CLOCK_SKEW = timedelta(minutes=10)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, month in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (month, month[:3], month[:4])
}
_ISO = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d(:?\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?")
_UNIX = re.compile(r"(\d{9,10}|\d{12,13}|\d{15,16}|\d{18,19})(\.\d+)?")
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_CLOCK = re.compile(
    r"(?:t|\bat )?(?<![\d:])(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)? ?(?:(?P<half>[ap])\.?m\b\.?)? ?"
    r"(?P<utc>(?:z|utc|gmt)\b)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?\b)?"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})", r"(?P<y>\d{4}|\d\d)"
_GAP = r"[-/., ]+"
_DATES = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<y>\d{{4}}){_GAP}(?P<m>\d\d?|[a-z]{{3,9}}){_GAP}{_DAY}",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        rf"{_DAY}[-/., ]*{_MONTH}[-/., ]*{_YEAR}",
        rf"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}",
    )
]
_EITHER_ORDER = re.compile(rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?{_YEAR}")


@dataclass
class TimeReader:
    """Reads the times of one file.

    `zone` is for times that name none. `orders_shown` collects, for dates such as 13/02/2026
    that can be read only one way, whether the day came first.
    """

    now: datetime
    zone: tzinfo | None = None
    day_first: bool | None = None
    orders_shown: set[bool] = field(default_factory=set)

    def instant(self, value: object, name: str) -> datetime:
        """When something happened, in UTC."""
        moment = self.parse(value, name)
        if not isinstance(moment, datetime):
            raise Unreadable("bad_time", f"{name} is {moment}, a date with no time of day")
        if moment.tzinfo is None:
            if self.zone is None:
                raise Unreadable(
                    "no_zone",
                    f"{name} is {moment}, with no time zone; add Z or an offset, or pass --zone",
                )
            moment = moment.replace(tzinfo=self.zone)
        if moment < EARLIEST:
            raise Unreadable("too_early", f"{name} is {moment}, before {EARLIEST.year}")
        if moment > self.now + CLOCK_SKEW:
            raise Unreadable("future", f"{name} is {moment}, in the future")
        return moment.astimezone(UTC)

    def parse(self, value: object, name: str) -> datetime | date:
        """A date, or a time that may have no zone."""
        if isinstance(value, datetime):
            return value
        if fields.is_blank(value):
            raise fields.missing(name)
        try:
            if isinstance(value, str | int | float) and len(spelled := str(value)) <= 80:
                return self._parse(fields.mend(spelled).strip(), name)
        except (ValueError, OverflowError):
            pass
        raise Unreadable(
            "bad_time",
            f"{name} is not a date or time that can be read; write it as 2026-03-02 or "
            "2026-03-02T23:15:00Z",
        )

    def _parse(self, spelled: str, name: str) -> datetime | date:
        if _ISO.fullmatch(spelled):
            return datetime.fromisoformat(spelled)
        if unix := _UNIX.fullmatch(spelled):
            # Seconds, milli-, micro- and nanoseconds since 1990 differ in their number of digits.
            microseconds = float(spelled) * 1000.0 ** (2 - (len(unix[1]) - 9) // 3)
            return _EPOCH + timedelta(microseconds=microseconds)
        if _SERIAL.fullmatch(spelled):
            raise Unreadable(
                "bad_time",
                f"{name} is {spelled}, a spreadsheet's count of days; format the column as "
                "year-month-day and save it again",
            )
        spelled = _WEEKDAY.sub("", " ".join(spelled.lower().split()))
        clock = _CLOCK.search(spelled)
        if clock is None:
            return self._date(spelled, name)
        rest = f"{spelled[: clock.start()]} {spelled[clock.end() :]}".strip(" ,")
        return datetime.combine(self._date(rest, name), _time_of_day(clock))

    def _date(self, spelled: str, name: str) -> date:
        for pattern in _DATES:
            if found := pattern.fullmatch(spelled):
                month = _MONTHS.get(found["m"]) or int(found["m"])
                return date(_year(found["y"]), month, int(found["d"]))
        if not (found := _EITHER_ORDER.fullmatch(spelled)):
            raise ValueError("not a date")
        first, second = int(found[1]), int(found[2])
        day_first = self.day_first
        if day_first is None:
            # With a short year, 26/03/02 could also start with the year.
            if len(found["y"]) == 2 or (first != second and max(first, second) <= 12):
                raise Unreadable(
                    "ambiguous_date",
                    f"{name} is {spelled}, which is ambiguous; pass --day-first or "
                    "--month-first, or write it as year-month-day",
                )
            day_first = first > 12
            if first != second:
                self.orders_shown.add(day_first)
        day, month = (first, second) if day_first else (second, first)
        return date(_year(found["y"]), month, day)


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (1900 if year >= 69 else 2000)


def _time_of_day(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("not an hour of a 12-hour clock")
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    zone = UTC if clock["utc"] else None
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        zone = timezone(offset if clock["sign"] == "+" else -offset)
    microsecond = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    return time(hour, int(clock["minute"]), int(clock["second"] or 0), microsecond, zone)


def named_zone(name: str) -> ZoneInfo:
    """An IANA zone, in any letter case. Offsets are refused: they miss daylight saving."""
    known = _zone_names().get(name.strip().lower().replace(" ", "_"))
    if known is None:
        raise Unreadable(
            "bad_zone", f"{name[:40]!r} is not a time zone; use an IANA name, as in Europe/Helsinki"
        )
    return ZoneInfo(known)


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}
