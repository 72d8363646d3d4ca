"""Events from and to JSON. Every event that enters the system is checked and mended here."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import astuple

from detectors.records.events import Delete, Event, Post, Reply
from stream import fields
from stream.times import CLOCK_SKEW, EARLIEST, TimeReader
from stream.unreadable import Unreadable

__all__ = ["Unreadable", "decode", "encode"]

MAX_RECORD = 16 * 2**20
"""Characters in one line, row or array element. A page of 500 posts from X takes about 3 MiB."""

FIELDS = (
    *("type", "account", "id", "created_at", "text", "repost", "reply_to", "lang"),
    *("followers", "following", "edited_at", "deleted_at", "from", "to", "source"),
)
FIELD_BY_KEY = {fields.key(field): field for field in FIELDS}

# Real JSON holds NaN, raw control characters and half surrogates. Only this parser takes them.
LENIENT_JSON = json.JSONDecoder(strict=False)

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_NO_VALUE = "|".join(map(re.escape, sorted(fields.NO_VALUE)))
_PLAIN = rf"[\w:/@#-]{{1,{fields.MAX_NAME}}}\Z"
_Name = Annotated[str, Meta(pattern=rf"\A{_PLAIN}")]
_OptionalName = Annotated[str, Meta(pattern=rf"\A(?!(?i:{_NO_VALUE})\Z){_PLAIN}")] | None
_Count = Annotated[int, Meta(ge=0, le=fields.MAX_COUNT)]


class _CleanPost(Post, tag="post", frozen=True, forbid_unknown_fields=True):
    """A post that needs no mending, which msgspec can check as it parses."""

    account: _Name
    id: _Name
    created_at: Annotated[datetime, Meta(tz=True)]
    text: Annotated[str, Meta(max_length=fields.MAX_TEXT)]
    reply_to: _OptionalName = None
    lang: _OptionalName = None
    followers: _Count | None = None
    following: _Count | None = None
    edited_at: None = None
    source: _OptionalName = None


_decode_clean = msgspec.json.Decoder(_CleanPost).decode
_encode = msgspec.json.Encoder().encode


def decode(raw: bytes, now: datetime) -> Event:
    """The event in one JSON line or Kafka message. Raises `Unreadable`."""
    if len(raw) > MAX_RECORD:
        raise too_long()
    if post := clean_post(raw, now + CLOCK_SKEW):
        return post
    record = load_json(raw.decode("utf-8-sig", "surrogateescape"))
    if not isinstance(record, dict):
        raise Unreadable("bad_json", "an event must be a JSON object")
    return build_event(by_field(record, FIELD_BY_KEY), TimeReader(now))


def encode(event: Event) -> bytes:
    """One line of JSON, without the line break."""
    return _encode(event)


def clean_post(raw: bytes | str, latest: datetime) -> Post | None:
    """The fast path: what `build_event` would give for the usual line, or else None."""
    try:
        post = _decode_clean(raw)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    created_at = post.created_at
    if not EARLIEST <= created_at <= latest or "\0" in post.text:
        return None
    if created_at.tzinfo is not UTC:
        return Post(post.account, post.id, created_at.astimezone(UTC), *astuple(post)[3:])
    return Post(*astuple(post))


def load_json(line: str) -> object:
    """Parse text that was decoded with `surrogateescape`."""
    require_utf8(line)
    try:
        return LENIENT_JSON.decode(line)
    except json.JSONDecodeError as error:
        raise Unreadable("bad_json", f"not valid JSON at column {error.pos + 1}") from None
    except RecursionError:
        raise Unreadable("too_deep", "the JSON is nested too deeply") from None
    except ValueError:
        raise Unreadable("too_long", "a number has thousands of digits") from None


def require_utf8(line: str) -> None:
    if not line.isascii() and _UNDECODED_BYTE.search(line):
        raise Unreadable("not_utf8", "the text is not UTF-8; save the file with that encoding")


def too_long() -> Unreadable:
    return Unreadable("too_long", f"the record is longer than {MAX_RECORD // 2**20} MiB")


def by_field(record: Mapping[str, object], field_by_key: Mapping[str, str]) -> dict[str, object]:
    """The values of a record under their fields' own names, however its keys are spelled."""
    values: dict[str, object] = {}
    for name, value in record.items():
        if len(name) <= fields.MAX_NAME and (field := field_by_key.get(fields.key(name))):
            if field in values:
                raise Unreadable("bad_field", f"{field} is given twice")
            values[field] = value
    return values


def build_event(values: Mapping[str, object], times: TimeReader) -> Event:
    """Check and mend values that are keyed by `FIELDS`."""
    get = values.get
    given = {field for field, value in values.items() if not fields.is_blank(value)}

    def name(field: str) -> str:
        return fields.name(get(field), field)

    def time(field: str) -> datetime:
        return times.instant(get(field), field)

    kind = name("type").lower() if "type" in given else "post"
    if kind not in ("post", "delete", "reply"):
        raise Unreadable("unknown_type", "type must be post, delete or reply")
    account, id = name("account"), name("id")
    source = name("source") if "source" in given else None
    if kind == "delete":
        return Delete(account, id, time("deleted_at") if "deleted_at" in given else None, source)
    created_at = time("created_at")
    if kind == "reply":
        return Reply(account, id, created_at, name("from"), name("to"), source)
    return Post(
        account,
        id,
        created_at,
        fields.text(get("text")),
        repost="repost" in given and fields.flag(get("repost"), "repost"),
        reply_to=name("reply_to") if "reply_to" in given else None,
        lang=name("lang") if "lang" in given else None,
        followers=fields.count(get("followers"), "followers") if "followers" in given else None,
        following=fields.count(get("following"), "following") if "following" in given else None,
        edited_at=max(time("edited_at"), created_at) if "edited_at" in given else None,
        source=source,
    )
