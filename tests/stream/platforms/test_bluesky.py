import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.records.events import Delete, Post
from stream.platforms import bluesky
from stream.times import TimeReader
from stream.unreadable import LeftOut, Unreadable

SEEN = datetime(2026, 3, 2, 12, tzinfo=UTC)
TIMES = TimeReader(SEEN)
URI = "at://did:plc:kit/app.bsky.feed.post/3k"
RECORD = {
    "text": "tea & toast\0",
    "createdAt": "2026-03-02T10:00:00Z",
    "langs": ["en"],
    "reply": {"parent": {"uri": "at://did:plc:pal/app.bsky.feed.post/3j"}},
}
VIEW = {"uri": URI, "author": {"did": "did:plc:kit"}, "indexedAt": "2026-03-02T12:00:00Z"}
ITEM = {"post": VIEW | {"record": RECORD}}
COMMIT = {"operation": "create", "collection": bluesky.POST, "rkey": "3k", "record": RECORD}
MESSAGE = {"did": "did:plc:kit", "time_us": int(SEEN.timestamp()) * 10**6, "commit": COMMIT}


def test_a_post_is_the_same_event_by_the_feed_and_by_the_stream():
    written = SEEN.replace(hour=10)
    post = Post("did:plc:kit", URI, written, "tea & toast", reply_to="did:plc:pal", lang="en")
    assert bluesky.feed_post(ITEM, TIMES) == bluesky.commit_event(MESSAGE, TIMES) == post
    deletion = MESSAGE | {"commit": COMMIT | {"operation": "delete", "record": None}}
    assert bluesky.commit_event(deletion, TIMES) == Delete("did:plc:kit", URI)


def test_a_repost_holds_nothing_of_the_original():
    uri = "at://did:plc:ash/app.bsky.feed.repost/3m"
    reason = {"$type": "app.bsky.feed.defs#reasonRepost", "by": {"did": "did:plc:ash"}}
    item = ITEM | {"reason": reason | {"uri": uri, "indexedAt": VIEW["indexedAt"]}}
    assert bluesky.feed_post(item, TIMES) == Post("did:plc:ash", uri, SEEN, "", repost=True)


def test_pins_and_other_collections_are_left_out_and_a_foreign_address_is_refused():
    with pytest.raises(LeftOut):
        bluesky.feed_post(ITEM | {"reason": {"$type": "app.bsky.feed.defs#reasonPin"}}, TIMES)
    with pytest.raises(LeftOut):
        like = MESSAGE | {"commit": COMMIT | {"collection": "app.bsky.feed.like"}}
        bluesky.commit_event(like, TIMES)
    with pytest.raises(Unreadable, match="author's repository"):
        bluesky.feed_post({"post": ITEM["post"] | {"uri": "1900000000000000001"}}, TIMES)


def places(value):
    for key, inner in value.items():
        yield value, key
        if isinstance(inner, dict):
            yield from places(inner)


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@given(st.data(), anything)
def test_any_value_in_any_place_gives_an_event_or_a_reason(data, value):
    for parse, sound in ((bluesky.feed_post, ITEM), (bluesky.commit_event, MESSAGE)):
        record = json.loads(json.dumps(sound))
        holder, key = data.draw(st.sampled_from(list(places(record))))
        holder[key] = value
        with suppress(Unreadable):
            assert parse(record, TIMES).created_at <= SEEN
