import json
from contextlib import suppress
from datetime import UTC, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.records.events import Delete, Post, Reply
from stream.decoding import MAX_RECORD, build_event, clean_post, decode, encode
from stream.times import TimeReader
from stream.unreadable import Unreadable
from tests.support.archives import AT, NOW, post


def decoded(record):
    return decode(json.dumps(record).encode(), NOW)


@pytest.mark.parametrize(
    "event",
    [
        Post("a1", "p1", AT, ""),
        Post("a 1", "at://did:plc:x/p.q/3", AT, "é\u2028😀", True, "b", "en", 0, 8, NOW, "x"),
        Delete("a1", "p1"),
        Delete("a1", "p1", AT, "mastodon"),
        Reply("a1", "r1", AT, "b7", "a1"),
    ],
)
def test_an_event_survives_the_round_trip(event):
    assert decode(encode(event), NOW) == event


@pytest.mark.parametrize(
    ("changes", "field", "value"),
    [
        ({"text": "ok\0fine"}, "text", "okfine"),
        ({"text": "cut \ud83d"}, "text", "cut \ufffd"),
        ({"text": r"typed \u0000"}, "text", r"typed \u0000"),
        ({"text": "null"}, "text", "null"),
        ({"reply_to": "a\0"}, "reply_to", "a"),
        ({"lang": "en\udc00"}, "lang", "en\ufffd"),
        ({"account": " a1 "}, "account", "a1"),
        ({"id": 1800000000000000001}, "id", "1800000000000000001"),
        ({"id": 12.0}, "id", "12"),
        ({"id": "1e5"}, "id", "1e5"),  # a Reddit id
        ({"reply_to": ""}, "reply_to", None),
        ({"followers": float("nan")}, "followers", None),
        ({"followers": "1,200"}, "followers", 1200),
        ({"followers": 120.0}, "followers", 120),
        ({"followers": 2**30 - 1}, "followers", 2**30 - 1),
        ({"Repost": "TRUE"}, "repost", True),
        ({"repost": None, "type": None, "likes": [3]}, "repost", False),
        ({"edited_at": "2026-03-02T23:14:59Z"}, "edited_at", AT),
        ({"created_at": "2026-08-01T00:10:00Z"}, "created_at", NOW + timedelta(minutes=10)),
    ],
)
def test_what_is_unambiguous_is_mended(changes, field, value):
    assert getattr(decoded(post(**changes)), field) == value


@pytest.mark.parametrize("extra", [{}, {"likes": 1}])
def test_times_come_back_in_utc(extra):
    created_at = decoded(post(created_at="2026-03-03T08:15:00+09:00", **extra)).created_at
    assert (created_at, created_at.tzinfo) == (AT, UTC)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"account": None}, "missing_field"),
        ({"account": "\0 "}, "missing_field"),
        ({"text": None}, "missing_field"),
        ({"type": "reply"}, "missing_field"),
        ({"type": "secret"}, "unknown_type"),
        ({"text": ["secret"]}, "bad_field"),
        ({"id": True}, "bad_field"),
        ({"ID": "p2"}, "bad_field"),
        ({"repost": "secret"}, "bad_field"),
        ({"followers": -1}, "bad_field"),
        ({"followers": 2**30}, "bad_field"),
        ({"followers": 1.5}, "bad_field"),
        ({"followers": "12.000"}, "bad_field"),
        ({"account": "1.8E+18"}, "rounded_id"),
        ({"id": 1.8e18}, "rounded_id"),
        ({"reply_to": "1800000000000000000.0"}, "rounded_id"),
        ({"id": "secret" * 86}, "too_long"),
        ({"text": "secret" + "x" * 99_995}, "too_long"),
        ({"created_at": "secret"}, "bad_time"),
        ({"created_at": "2026-03-02"}, "bad_time"),
        ({"created_at": "2026-03-02T23:15:00"}, "no_zone"),
        ({"created_at": "2026-08-01T00:10:01Z"}, "future"),
        ({"edited_at": "9999-12-31T23:59:59-23:00"}, "future"),
        ({"type": "delete", "deleted_at": "2099-01-01T00:00:00Z"}, "future"),
        ({"created_at": "1970-01-01T00:00:00Z"}, "too_early"),
        ({"created_at": "0001-01-01T00:00:00+23:00"}, "too_early"),
    ],
)
def test_the_rest_is_refused_without_quoting_it(changes, reason):
    with pytest.raises(Unreadable) as refused:
        decoded(post(text="secret") | changes)
    assert refused.value.reason == reason
    assert "secret" not in repr(refused.value)


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        pytest.param(b"", "bad_json", id="empty"),
        pytest.param(b'{"text":"secret', "bad_json", id="cut"),
        pytest.param(b'["secret"]', "bad_json", id="list"),
        pytest.param(b'{"text":"secr\xe9t"}', "not_utf8", id="latin-1"),
        pytest.param(b'{"a":' + b"[" * 200_000, "too_deep", id="deep"),
        pytest.param(b'{"id":' + b"9" * 10_000 + b"}", "too_long", id="digits"),
        pytest.param(b" " * (MAX_RECORD + 1), "too_long", id="long"),
    ],
)
def test_broken_json_is_refused(raw, reason):
    with pytest.raises(Unreadable) as refused:
        decode(raw, NOW)
    assert refused.value.reason == reason


names = st.from_regex(r"[a1 .eE+\0-]{0,5}", fullmatch=True) | st.sampled_from(["a1", "NA", "12.0"])


@given(
    st.fixed_dictionaries(
        {"account": names, "text": st.text()},
        optional={"reply_to": names, "lang": names, "followers": st.integers(-1, 2**30)},
    )
)
def test_the_fast_path_agrees_with_the_slow_one(changes):
    record = post(**changes)
    if fast := clean_post(json.dumps(record), NOW):
        assert fast == build_event(record, TimeReader(NOW))


def test_the_usual_line_takes_the_fast_path():
    record = post(reply_to="b7", lang="en", followers=3, repost=False, type="post")
    assert clean_post(json.dumps(record), NOW) == Post("a1", "p1", AT, "tea", False, "b7", "en", 3)


@given(st.text(st.characters(codec=None)), st.sampled_from(["account", "id", "text", "reply_to"]))
def test_whatever_is_accepted_can_be_stored_and_sent_on(string, field):
    with suppress(Unreadable):
        event = decoded(post() | {field: string})
        assert "\0" not in (getattr(event, field) or "")
        assert decode(encode(event), NOW) == event
