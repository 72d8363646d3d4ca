"""Mastodon: statuses of the API, and activities of an export's outbox.

Public and unlisted posts are read. A boost is a repost with no text, and a content warning is
the first paragraph of its post.
"""

import html
import re

from detectors.records.events import Post
from stream import fields
from stream.decoding import build_post
from stream.platforms.shapes import (
    SOMEONE,
    dig,
    first,
    known_count,
    listed,
    notice,
    paragraphs,
    private,
)
from stream.times import TimeReader

_PUBLIC = ("https://www.w3.org/ns/activitystreams#Public", "as:Public", "Public")
_LINE_BREAK = re.compile(r"<br\b[^<>]*>|</li>", re.IGNORECASE)
_BLOCK_END = re.compile(r"</(?:p|div|blockquote|pre|h[1-6])>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_ENTITY = re.compile(r"&#?\w{1,32};")


def status_post(status: object, times: TimeReader) -> Post:
    """A status of the API. Its ids, the account's too, are those of the server that sent it."""
    if dig(status, "visibility") not in ("public", "unlisted"):
        raise private()
    boost = dig(status, "reblog") is not None
    values = {
        "account": dig(status, "account", "id"),
        "id": dig(status, "id"),
        "created_at": dig(status, "created_at"),
        "text": "",
        "repost": boost,
        "followers": known_count(dig(status, "account", "followers_count")),
        "following": known_count(dig(status, "account", "following_count")),
    }
    if not boost:
        values |= {
            "text": paragraphs(dig(status, "spoiler_text"), _plain(dig(status, "content"))),
            "reply_to": dig(status, "in_reply_to_account_id"),
            "lang": dig(status, "language"),
            "edited_at": dig(status, "edited_at"),
        }
    return build_post(values, times)


def activity_post(activity: object, times: TimeReader) -> Post:
    """An item of outbox.json. Accounts and posts go by their addresses."""
    kind, note = dig(activity, "type"), dig(activity, "object")
    if kind not in ("Create", "Announce"):
        raise notice()
    addressed = activity if kind == "Announce" or first(activity, "to", "cc") else note
    audience = [*listed(dig(addressed, "to")), *listed(dig(addressed, "cc"))]
    if not any(each in _PUBLIC for each in audience):
        raise private()
    values = {
        "account": first(activity, "actor.id", "actor", "object.attributedTo"),
        "created_at": dig(activity, "published"),
    }
    if kind == "Announce":
        return build_post(values | {"id": dig(activity, "id"), "text": "", "repost": True}, times)
    by_language = dig(note, "contentMap")
    values |= {
        "id": dig(note, "id"),
        "created_at": values["created_at"] or dig(note, "published"),
        "text": paragraphs(dig(note, "summary"), _plain(dig(note, "content"))),
        "reply_to": _replied_to(note),
        "lang": next(iter(by_language), None) if isinstance(by_language, dict) else None,
        "edited_at": dig(note, "updated"),
    }
    return build_post(values, times)


def _replied_to(note: object) -> object:
    """The outbox names the parent post. Its author is in its address or is mentioned first."""
    parent = dig(note, "inReplyTo")
    if not isinstance(parent, str):
        return None
    author, statuses, _ = parent.rpartition("/statuses/")
    if statuses:
        return author
    mentions = (tag for tag in listed(dig(note, "tag")) if dig(tag, "type") == "Mention")
    return dig(next(mentions, None), "href") or SOMEONE


def _plain(content: object) -> str | None:
    """The text of HTML that a server has already reduced to a few tags."""
    if not isinstance(content, str):
        return None
    text = _TAG.sub("", _BLOCK_END.sub("\n\n", _LINE_BREAK.sub("\n", fields.mend(content))))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
