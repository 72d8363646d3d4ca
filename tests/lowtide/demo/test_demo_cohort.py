from collections import Counter
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from detectors.records.events import Delete, Post, Reply
from lowtide.demo.cohort import DAYS, events, people
from lowtide.demo.deck import pools

LAST_DAY = date(2026, 4, 30)  # The span takes in clock changes in both hemispheres.
FIRST_DAY = LAST_DAY - timedelta(days=DAYS - 1)
SENTENCES = Path(__file__).parents[3] / "detectors" / "fitting" / "sentences"


@pytest.fixture(scope="module")
def stream():
    return events(LAST_DAY)


@pytest.fixture(scope="module")
def posts(stream):
    return [event for event in stream if isinstance(event, Post) and not event.edited_at]


def days_and_texts(person, posts):
    zone = ZoneInfo(person.timezone or "UTC")
    return [
        ((post.created_at.astimezone(zone).date() - FIRST_DAY).days, post.text)
        for post in posts
        if post.account == person.account
    ]


def expecting(outcome):
    (person,) = (person for person in people() if outcome in person.expects)
    return person


def test_the_stream_is_the_same_every_time(stream):
    assert events(LAST_DAY) == stream


def test_events_are_in_order_and_fill_the_span(stream):
    times = [event.at for event in stream]
    assert times == sorted(times)
    assert times[0].astimezone(UTC).date() == FIRST_DAY
    assert times[-1].astimezone(UTC).date() == LAST_DAY


def test_thirty_people_write_about_eight_thousand_posts(posts):
    assert len(people()) == 30
    assert {post.account for post in posts} == {person.account for person in people()}
    assert 7500 < len(posts) < 8500


def test_ids_are_unique(stream, posts):
    made = posts + [event for event in stream if isinstance(event, Reply)]
    assert len({event.id for event in made}) == len(made) > len(posts)


def test_edits_and_deletions_follow_their_posts(stream, posts):
    created = {post.id: post.created_at for post in posts}
    deletions = [event for event in stream if isinstance(event, Delete)]
    edits = [event for event in stream if isinstance(event, Post) and event.edited_at]
    assert deletions
    assert edits
    assert all(created[event.id] < event.at for event in deletions + edits)


def test_nobody_repeats_a_text_within_a_month(posts):
    last_said = {}
    for post in posts:
        key = post.account, post.text.split(" https://")[0]
        before = last_said.get(key, datetime.min.replace(tzinfo=UTC))
        assert post.created_at - before > timedelta(days=31)
        last_said[key] = post.created_at


def test_only_the_unwell_tell_of_symptoms_and_only_from_onset(posts):
    assert sum(person.label for person in people()) == 4
    for person in people():
        written = days_and_texts(person, posts)
        days = [day for day, text in written if text in pools()["symptoms"]]
        assert bool(days) == bool(person.label) == ("episode" in person.expects)
        if days:
            assert person.onset_day <= days[0] < person.onset_day + 7
            while_unwell = sum(days[0] <= day <= days[-1] for day, _ in written)
            assert 0.23 < len(days) / while_unwell < 0.4


def test_one_recovers_with_55_well_days(posts):
    written = days_and_texts(expecting("resolved"), posts)
    assert max(day for day, text in written if text in pools()["symptoms"]) < DAYS - 55


def test_one_is_silent_for_the_last_16_days(posts):
    assert days_and_texts(expecting("quiet"), posts)[-1][0] == DAYS - 17


def test_one_is_in_crisis_two_days_before_the_end(posts):
    (statement,) = (post for post in posts if post.text in pools()["crisis"])
    assert [day for day, _ in days_and_texts(expecting("urgent"), [statement])] == [DAYS - 3]


def test_no_text_is_in_two_pools_or_among_the_labelled_sentences():
    texts = Counter(text.casefold() for pool in pools().values() for text in pool)
    labelled = {
        line.casefold()
        for path in SENTENCES.glob("*/*.txt")
        for line in path.read_text(encoding="utf-8").splitlines()
    }
    assert labelled
    assert max(texts.values()) == 1
    assert not labelled & texts.keys()
