import math
from collections import defaultdict
from datetime import UTC, datetime, time, timedelta
from statistics import fmean, pvariance
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.measures import MEASURES, describe
from detectors.records.days import NETWORK_MEASURES
from detectors.records.events import Post
from detectors.records.tallies import WORD_LISTS
from detectors.timelines import daily_windows, local_times
from detectors.words.lexicons import default_lists
from tests.detectors.made import post, random_windows, window_of, windows_of

TEXTS = {
    "I think we never cry about the sad things": "i think we never cry about the sad things",
    "@sam are you happy with it?": "are you happy with it",
    "Ugh, maybe they should stop https://a.example/?q=1": "ugh maybe they should stop",
    "She takes 50 of sertraline and DOESN'T feel depressed": (
        "she takes of sertraline and doesnt feel depressed"
    ),
    "yeah lol that is all so damn good": "yeah lol that is all so damn good",
}
LISTS = default_lists()
# The 60 days from here take in the spring or autumn change of each zone below.
FIRST = datetime(2026, 2, 20, tzinfo=UTC)

posts = st.builds(
    Post,
    account=st.just("a"),
    id=st.just("p"),
    created_at=st.integers(0, 60 * 24 * 60).map(lambda minute: FIRST + timedelta(minutes=minute)),
    text=st.sampled_from(list(TEXTS)),
    repost=st.booleans(),
    reply_to=st.sampled_from([None, "b"]),
    followers=st.none() | st.integers(0, 300_000_000),
    following=st.none() | st.integers(0, 5000),
)


def mean(values):
    values = [value for value in values if value is not None]
    return fmean(values) if values else None


def listed(word, name):
    return any(word == p or (p[-1] == "*" and word.startswith(p[:-1])) for p in LISTS[name])


COUNTED = {
    text: {name: sum(listed(word, name) for word in words.split()) for name in WORD_LISTS}
    for text, words in TEXTS.items()
}


def one_day(day, zone, affect, network):
    own = [p for p in day if not p.repost]
    clock = [p.created_at.astimezone(zone).time() for p in day] if zone else []
    words = sum(len(TEXTS[p.text].split()) for p in own)
    return {
        "volume": len(day),
        "replies": mean([p.reply_to is not None and not p.repost for p in day]),
        "reposts": mean([p.repost for p in day]),
        "links": mean(["https" in p.text and not p.repost for p in day]),
        "questions": mean([p.text.endswith("?") and not p.repost for p in day]),
        "insomnia_index": mean([-1 if time(6, 1) <= t < time(21) else 1 for t in clock]),
        "followers": mean([p.followers for p in day]),
        "following": mean([p.following for p in day]),
        "activation": mean([affect[p.text][1] for p in own]),
        "dominance": mean([affect[p.text][2] for p in own]),
        **dict(
            zip(NETWORK_MEASURES, [None] * 7 if network is None else network.tolist(), strict=True)
        ),
        **{n: sum(COUNTED[p.text][n] for p in own) / words if words else None for n in WORD_LISTS},
    }


def statistics(series, signed):
    values = [value for value in series if value is not None]
    if not values:
        return [None] * 5
    before = [mean(series[max(0, day - 7) : day]) for day in range(len(series))]
    rises = [v - b for v, b in zip(series, before, strict=True) if None not in (v, b)]
    sizes = [(value + 1) / 2 if signed else value for value in values]
    entropy = -sum(size / sum(sizes) * math.log(size / sum(sizes)) for size in sizes if size)
    return [series[-1], fmean(values), pvariance(values), mean(rises), entropy]


@pytest.fixture(scope="module")
def affect(model):
    return dict(zip(TEXTS, model.reader.read(list(TEXTS)).affect.tolist(), strict=True))


@settings(max_examples=20)
@given(
    st.lists(posts, min_size=1, max_size=80),
    st.sampled_from([None, "America/New_York", "Europe/London", "Australia/Lord_Howe"]),
)
def test_all_43_match_a_plain_reference(model, affect, timeline, zone):
    zone = zone and ZoneInfo(zone)
    by_day = defaultdict(list)
    for one in timeline:
        by_day[one.created_at.astimezone(zone or UTC).toordinal()].append(one)
    network = {day: np.arange(7, dtype=np.float32) * (day % 5) for day in list(by_day)[::2]}
    first, last = min(by_day), max(by_day)
    ends = [first, (first + last) // 2, last, last + 30]
    days, seconds = local_times(timeline, zone)
    found = describe(daily_windows(model.read(timeline, seconds), days, ends, network), "cpu")

    for end, table in zip(ends, found, strict=True):
        window = range(max(first, end - 27), end + 1)
        daily = [one_day(by_day[day], zone, affect, network.get(day)) for day in window]
        assert len(daily[0]) == len(MEASURES) == 43
        for name, row in zip(MEASURES, table, strict=True):
            expected = statistics([day[name] for day in daily], name == "insomnia_index")
            rounded = 3e-4 if name in ("activation", "dominance") else 1e-6
            np.testing.assert_allclose(row, np.array(expected, float), 1e-9, rounded, err_msg=name)


def test_volumes_of_2_0_and_4():
    volume = describe(window_of([0, 0, 2, 2, 2, 2], end=2), "cpu")[0, MEASURES.index("volume")]
    assert volume == pytest.approx([4, 2, 2.6667, 0.5, 0.6365], abs=1e-4)


@pytest.mark.parametrize(
    ("second", "index"),
    [(0, 1), (6 * 3600 + 59, 1), (6 * 3600 + 60, -1), (21 * 3600 - 1, -1), (21 * 3600, 1)],
)
def test_the_edges_of_night(model, second, index):
    windows = windows_of(model, [post("Tea time", hour=second / 3600)])
    assert describe(windows, "cpu")[0, MEASURES.index("insomnia_index"), 0] == index


def test_a_large_batch_is_cut_up_without_changing_a_window():
    windows = random_windows(0)
    which = np.arange(1200) % len(windows)
    np.testing.assert_allclose(
        describe(windows.take(which), "cpu"), describe(windows, "cpu")[which], atol=1e-12
    )
