import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream.times import TimeReader
from stream.unreadable import Unreadable
from tests.support.archives import AT, NOW

HELSINKI = ZoneInfo("Europe/Helsinki")


@pytest.mark.parametrize(
    "spelled",
    [
        "2026-03-02T23:15:00Z",
        "2026-03-02t23:15z",
        "20260302T231500Z",
        " 2026-03-02 23:15:00 UTC ",
        "2026-03-02 23:15:00+00",
        "2026-03-03T08:15:00.000000123+09:00",
        "2026-03-02 18:15:00 -0500",
        "2026/3/2 11:15 PM GMT",
        "Mon Mar 02 23:15:00 +0000 2026",
        "Mon, 02 Mar 2026 23:15:00 GMT",
        "Tuesday, March 3rd, 2026 at 12:15\u202fa.m. UTC+1",
        "02-Mar-26 23:15 Z",
        "1772493300",
        1772493300.0,
        1772493300000,
        "1772493300000000",
        1772493300000000000,
    ],
)
def test_spellings_of_one_instant(spelled):
    assert TimeReader(NOW).instant(spelled, "at") == AT


@pytest.mark.parametrize(
    ("spelled", "day_first", "expected"),
    [
        ("02/03/2026", True, (3, 2)),
        ("02/03/2026", False, (2, 3)),
        ("2.3.26", True, (3, 2)),
        ("13.02.2026", None, (2, 13)),
        ("02-13-2026", None, (2, 13)),
        ("03/03/2026", None, (3, 3)),
        ("2026-02-03", True, (2, 3)),
    ],
)
def test_the_order_of_day_and_month(spelled, day_first, expected):
    day = TimeReader(NOW, day_first=day_first).parse(spelled, "at")
    assert (day.year, day.month, day.day) == (2026, *expected)


@pytest.mark.parametrize(
    ("spelled", "reason"),
    [
        ("02/03/2026 23:15 UTC", "ambiguous_date"),
        ("26/03/02 23:15 UTC", "ambiguous_date"),
        ("2026-03-02 23:15 EST", "bad_time"),
        ("2026-03-02 13:15 PM", "bad_time"),
        ("2026-02-30T10:00:00Z", "bad_time"),
        ("March 2026 10:00", "bad_time"),
        ("March 2 10:00", "bad_time"),
        ("23:15", "bad_time"),
        ("46083.96875", "bad_time"),
        ("20260302", "bad_time"),
        (True, "bad_time"),
    ],
)
def test_nothing_is_guessed(spelled, reason):
    with pytest.raises(Unreadable) as refused:
        TimeReader(NOW, UTC).instant(spelled, "at")
    assert refused.value.reason == reason


def test_local_times_follow_their_zone_through_summer_and_not_the_host():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/Los_Angeles")
        time.tzset()
        times = TimeReader(NOW, HELSINKI)
        read = [times.instant(each, "at") for each in ("2026-01-15 23:30", "2026-07-16 00:30")]
    time.tzset()
    assert read == [datetime(2026, month, 15, 21, 30, tzinfo=UTC) for month in (1, 7)]


@given(
    st.integers(10**9, int(NOW.timestamp())),
    st.sampled_from(
        [
            "%Y-%m-%d %H:%M:%S%z",
            "%a %b %d %H:%M:%S %z %Y",
            "%d %B %Y, %I:%M:%S %p %z",
            "%d.%m.%Y %H:%M:%S %z",
        ]
    ),
    st.sampled_from([UTC, HELSINKI, ZoneInfo("America/St_Johns")]),
)
def test_any_instant_reads_back(seconds, layout, zone):
    spelled = datetime.fromtimestamp(seconds, zone).strftime(layout)
    assert TimeReader(NOW, day_first=True).instant(spelled, "at").timestamp() == seconds
