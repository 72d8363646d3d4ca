"""X: API v2, API v1.1, and the v1.1 shape that "download your data" keeps.

The account is the author's numeric id, and `reply_to` the id of the person replied to. Only
the author's own record is read, never the posts that X sends along as context.
"""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta

from detectors.records.events import Delete, Event, Post
from stream import fields
from stream.decoding import build_delete, build_post
from stream.platforms.shapes import (
    Outcome,
    dig,
    first,
    listed,
    notice,
    outcome,
    private,
    unescaped,
)
from stream.times import TimeReader

V1_NOTICES = frozenset(
    {"limit", "scrub_geo", "warning", "disconnect", "status_withheld", "user_withheld", "friends"}
)
V1_MESSAGES = frozenset({"direct_message", "sender_id", "message_create", "dmConversation"})

# X's codes for a post of only links, mentions, tags or media, or of no language it can tell.
_NO_LANGUAGE = ("und", "zxx", "art", "qam", "qct", "qht", "qme", "qst")
_SNOWFLAKE_EPOCH = datetime(2010, 11, 4, 1, 42, 54, 657_000, UTC)
_LONGEST_EDIT_WINDOW = timedelta(hours=2)


def v2_events(payload: object, times: TimeReader, account: str | None = None) -> Iterator[Outcome]:
    """What a timeline page, a lookup or a stream line holds: an event or a fault for each post.

    `account` stands in for a missing `author_id`. An empty page yields nothing.
    """
    users = included_users(payload)
    records = listed(dig(payload, "data"))
    if not records and dig(payload, "errors"):
        yield notice()
    for record in records:
        yield outcome(_v2_event, record, times, users, account)


def included_users(payload: object) -> dict[str, object]:
    return {str(dig(user, "id")): user for user in listed(dig(payload, "includes", "users"))}


def _v2_event(
    record: object, times: TimeReader, users: Mapping[str, object], account: str | None
) -> Event:
    kind = dig(record, "event_type")
    if kind == "post.create":
        return v2_post(dig(record, "payload"), times, users, account)
    removed = dig(record, "payload") if kind == "post.delete" else dig(record, "delete", "tweet")
    if removed is not None:
        when = dig(record, "delete", "event_at")
        return _delete(dig(removed, "author_id"), dig(removed, "id"), when, times)
    if kind is not None and kind != "MessageCreate":
        raise notice()
    return v2_post(record, times, users, account)


def v2_post(
    post: object,
    times: TimeReader,
    users: Mapping[str, object] | None = None,
    account: str | None = None,
) -> Post:
    """One post, plain or flattened by twarc, under X's `tweet` or `post` field names."""
    author_id = first(post, "author_id", "author.id") or account
    author = dig(post, "author") or (users or {}).get(str(author_id))
    if dig(author, "protected") is True or first(post, "dm_conversation_id", "event_type"):
        raise private()
    references = listed(first(post, "referenced_tweets", "referenced_posts"))
    return _post(
        {
            "account": author_id,
            "id": dig(post, "id"),
            "created_at": dig(post, "created_at"),
            "text": first(post, "note_tweet.text", "note_post.text", "text"),
            "repost": any(dig(each, "type") in ("retweeted", "reposted") for each in references),
            "reply_to": dig(post, "in_reply_to_user_id"),
            "lang": dig(post, "lang"),
            "followers": dig(author, "public_metrics", "followers_count"),
            "following": dig(author, "public_metrics", "following_count"),
        },
        first(post, "edit_history_tweet_ids", "edit_history_post_ids"),
        times,
    )


def v1_event(record: Mapping[str, object], times: TimeReader, account: str | None = None) -> Event:
    """A line of a v1.1 stream or timeline, or a post of an export, whose author is `account`."""
    if removed := dig(record, "delete", "status"):
        author, id = first(removed, "user_id_str", "user_id"), first(removed, "id_str", "id")
        return _delete(author, id, dig(record, "delete", "timestamp_ms"), times)
    user = record.get("user")
    if dig(user, "protected") is True or not V1_MESSAGES.isdisjoint(record):
        raise private()
    if not V1_NOTICES.isdisjoint(record) and "created_at" not in record:
        raise notice()
    versions = first(
        record,
        "edit_info.initial.editTweetIds",
        "edit_info.edit.editControlInitial.editTweetIds",
        "edit_info.edit.initialTweetId",
        "edit_history.edit_tweet_ids",
    )
    text = first(record, "note_tweet.text", "extended_tweet.full_text", "full_text", "text")
    return _post(
        {
            "account": first(user, "id_str", "id") or account,
            "id": first(record, "id_str", "id"),
            "created_at": record.get("created_at"),
            "text": text,
            "repost": record.get("retweeted_status") is not None,
            "reply_to": first(record, "in_reply_to_user_id_str", "in_reply_to_user_id"),
            "lang": record.get("lang"),
            "followers": dig(user, "followers_count"),
            "following": dig(user, "friends_count"),
        },
        versions,
        times,
    )


def _post(values: dict[str, object], versions: object, times: TimeReader) -> Post:
    text = values["text"] = unescaped(values["text"])
    # An export marks a repost by this prefix alone.
    values["repost"] = values["repost"] or (isinstance(text, str) and text.startswith("RT @"))
    if values["repost"]:
        values["reply_to"] = versions = None
    if values["lang"] in _NO_LANGUAGE:
        values["lang"] = None
    for original in listed(versions)[:1]:
        # Each edit has an id and a time of its own. It becomes a version of the first post.
        original = fields.name(original, "the first version's id")
        if original != fields.name(values["id"], "id"):
            edited_at = times.instant(values["created_at"], "created_at")
            created_at = _first_posted(original, edited_at)
            values |= {"id": original, "created_at": created_at, "edited_at": edited_at}
    return build_post(values, times)


def _first_posted(id: str, edited_at: datetime) -> datetime:
    """The time inside an id, to the second as X gives it, if it fits the edit."""
    if id.isdecimal() and len(id) <= 19:
        posted = (_SNOWFLAKE_EPOCH + timedelta(milliseconds=int(id) >> 22)).replace(microsecond=0)
        if edited_at - _LONGEST_EDIT_WINDOW <= posted <= edited_at:
            return posted
    return edited_at


def _delete(account: object, id: object, when: object, times: TimeReader) -> Delete:
    return build_delete({"account": account, "id": id, "deleted_at": when}, times)
