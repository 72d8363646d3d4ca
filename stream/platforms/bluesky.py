"""Bluesky: items of an author feed, and commits of Jetstream's v1 wire.

The account is the author's DID and the id is the record's at:// address, so a post is the same
event by either way. A repost has no text.
"""

from datetime import datetime

from detectors.records.events import Delete, Post
from stream import fields
from stream.decoding import build_delete, build_post
from stream.platforms.shapes import dig, listed, notice
from stream.times import TimeReader
from stream.unreadable import Unreadable

POST, REPOST = "app.bsky.feed.post", "app.bsky.feed.repost"


def feed_post(item: object, times: TimeReader) -> Post:
    """An item of `getAuthorFeed`. The `post` of a repost is someone else's, and is not read."""
    reason = dig(item, "reason")
    if dig(reason, "$type") == "app.bsky.feed.defs#reasonRepost":
        seen = times.instant(dig(reason, "indexedAt"), "indexedAt")
        return _post(dig(reason, "by", "did"), dig(reason, "uri"), REPOST, None, seen, times)
    if reason is not None:
        raise notice()  # a pinned post, which also stands at its own time
    post = dig(item, "post")
    seen = times.instant(dig(post, "indexedAt"), "indexedAt")
    author, record = dig(post, "author", "did"), dig(post, "record")
    return _post(author, dig(post, "uri"), POST, record, seen, times)


def commit_event(message: object, times: TimeReader) -> Post | Delete:
    commit = dig(message, "commit")
    collection, operation = dig(commit, "collection"), dig(commit, "operation")
    if collection not in (POST, REPOST) or operation not in ("create", "update", "delete"):
        raise notice()
    did = fields.name(dig(message, "did"), "did")
    uri = f"at://{did}/{collection}/{fields.name(dig(commit, 'rkey'), 'rkey')}"
    if operation == "delete":
        return build_delete({"account": did, "id": uri}, times)
    seen = times.instant(dig(message, "time_us"), "time_us")
    return _post(did, uri, collection, dig(commit, "record"), seen, times, operation == "update")


def _post(
    did: object,
    uri: object,
    collection: object,
    record: object,
    seen: datetime,
    times: TimeReader,
    edited: bool = False,
) -> Post:
    if not fields.name(uri, "uri").startswith(f"at://{did}/{collection}/"):
        raise Unreadable("bad_field", "uri is not an address in the author's repository")
    values = {"account": did, "id": uri, "created_at": _written(record, seen, times)}
    if collection == REPOST:
        return build_post(values | {"text": "", "repost": True}, times)
    parent = dig(record, "reply", "parent", "uri")
    languages = listed(dig(record, "langs"))
    values |= {
        "text": dig(record, "text"),
        "reply_to": parent.removeprefix("at://").split("/")[0] if isinstance(parent, str) else None,
        "lang": languages[0] if len(languages) == 1 and isinstance(languages[0], str) else None,
        "edited_at": seen if edited else None,
    }
    return build_post(values, times)


def _written(record: object, seen: datetime, times: TimeReader) -> datetime:
    """`createdAt` is whatever the client chose: it needs a zone, and cannot be after `seen`."""
    try:
        return min(times.instant(dig(record, "createdAt"), "createdAt"), seen)
    except Unreadable:
        return seen
