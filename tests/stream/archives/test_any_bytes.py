"""No input makes a reader fail in any way but with a message."""

import copy
import gzip
import json
import lzma
import os
from contextlib import suppress

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.records.errors import LowtideError
from stream.decoding import decode, encode
from stream.tables import read_accounts
from tests.stream.archives.test_exports import ACCOUNT, individual, tweets
from tests.stream.archives.test_files import table
from tests.stream.archives.test_packing import tarred
from tests.stream.platforms.test_parsers import COMMENT, ISO, STATUS, V2
from tests.stream.test_tables import CLEAN
from tests.support.archives import NOW, jsonl, post, read, tweet, write, x_file, zipped

many = settings(max_examples=int(os.environ.get("LOWTIDE_TEST_EXAMPLES", 60)))

ACTIVITY = {
    "type": "Create",
    "actor": "ann",
    "published": ISO,
    "to": ["Public"],
    "object": {
        "id": "1",
        "content": "<p>a</p>",
        "contentMap": {"en": "a"},
        "updated": ISO,
        "inReplyTo": "u",
        "tag": [{"type": "Mention", "href": "bob"}],
    },
}
RECORDS = [
    post(type="post", reply_to="b", followers=1, repost=False, edited_at=ISO, lang="en"),
    tweet(user={"id_str": "42"}, lang="en", edit_info={"initial": {"editTweetIds": ["0"]}}),
    {"delete": {"status": {"id_str": "1", "user_id_str": "42"}, "timestamp_ms": "1772493300000"}},
    {
        "data": [V2 | {"referenced_tweets": [{"type": "quoted"}], "edit_history_tweet_ids": ["0"]}],
        "includes": {"users": [{"id": "42", "public_metrics": {"followers_count": 1}}]},
    },
    STATUS,
    {"orderedItems": [ACTIVITY]},
    COMMENT | {"title": "a", "selftext": "b"},
    {
        "submissionId": "s",
        "author": "me",
        "targetSubject": "me",
        "date": ISO,
        "body": "a",
        "comments": [{"commentId": "c", "author": "me", "date": ISO, "body": "b", "parent": "s"}],
    },
]
NOTE = x_file("note_tweet", [{"noteTweet": {"createdAt": ISO, "core": {"text": "tea for two"}}}])
LINES = jsonl(*RECORDS[:2]).encode()
FILES = {
    "lines": LINES,
    "document": json.dumps(RECORDS, indent=1).encode(),
    "outbox": json.dumps({"orderedItems": [ACTIVITY]}).encode(),
    "table": table(at="2 Mar 2026 11:15 PM +01:00").encode(),
    "x": tweets(tweet()).encode(),
    "erisk": individual(("a", "2026-03-02 23:15:00", "b")).encode(),
    "zip": zipped({"tweets.js": tweets(tweet()), "account.js": ACCOUNT, "note-tweet.js": NOTE}),
    "tar": tarred(LINES)[:2048],
    "gzip": gzip.compress(LINES, mtime=0),
    "xz": lzma.compress(LINES),
    "zstd": zstandard.compress(LINES),
}

pieces = st.binary(max_size=4) | st.sampled_from(
    [*(bytes([byte]) for byte in b'"\n\r,[]{}<&\0\xff9'), b"\\ud800", b"\\u0000", b"1e999"]
)
edits = st.lists(st.tuples(st.integers(0, 2**16), st.integers(0, 4), pieces), max_size=4)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(codec=None), max_size=8)
    | st.sampled_from(["9" * 19, "0001-01-01T00:00:00+23:00", "&#" + "9" * 5000 + ";", "²"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("id"), inner),
    max_leaves=3,
)


def damaged(content, changes):
    for at, length, piece in changes:
        at %= len(content) + 1
        content = content[:at] + piece + content[at + length :]
    return content


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def check(folder, content):
    try:
        events = read(folder, content).events
    except LowtideError as error:
        assert str(error)
    else:
        assert [decode(encode(event), NOW) for event in events] == events


@pytest.mark.parametrize("kind", FILES)
def test_the_samples_are_sound(tmp_path, kind):
    assert read(tmp_path, FILES[kind]).skipped == {}


@pytest.mark.parametrize("kind", FILES)
@many
@given(changes=edits)
def test_damaged_files(tmp_path, kind, changes):
    check(tmp_path, damaged(FILES[kind], changes))


@pytest.mark.parametrize("record", RECORDS)
@many
@given(where=st.integers(0, 100), value=values)
def test_any_value_in_any_place(tmp_path, record, where, value):
    record = copy.deepcopy(record)
    found = list(places(record))
    holder, key = found[where % len(found)]
    holder[key] = value
    check(tmp_path, jsonl(record, post()))


@many
@given(st.binary())
def test_any_bytes(tmp_path, content):
    check(tmp_path, content)
    with suppress(LowtideError):
        assert decode(content, NOW).id


@many
@given(edits)
def test_damaged_accounts_tables(tmp_path, changes):
    with suppress(LowtideError):
        rows = read_accounts(write(tmp_path / "t", damaged(CLEAN.encode(), changes)))
        assert all(row.account and "\0" not in row.account for row in rows)
