"""Events from and to JSON. Every event that enters the system is checked and mended here."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import astuple

from detectors.records.events import Delete, Event, Post, Reply
from stream import fields
from stream.times import CLOCK_SKEW, EARLIEST, TimeReader
from stream.unreadable import Unreadable

MAX_RECORD = 16 * 2**20
"""Characters in one line, row or array element. A page of 500 posts from X takes about 3 MiB."""

FIELDS = (
    *("type", "account", "id", "created_at", "text", "repost", "reply_to", "lang"),
    *("followers", "following", "edited_at", "deleted_at", "from", "to", "source"),
)
FIELD_BY_KEY = {fields.key(field): field for field in FIELDS}

# Real JSON holds NaN, raw control characters and half surrogates. Only this parser takes them.
LENIENT_JSON = json.JSONDecoder(strict=False)

_T = TypeVar("_T")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_NO_VALUE = "|".join(map(re.escape, sorted(fields.NO_VALUE)))
_PLAIN = rf"(?!\d+\.)[\w:/@#.-]{{1,{fields.MAX_NAME}}}\Z"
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
    kind = (_optional_name(values, "type") or "post").lower()
    if kind == "post":
        return build_post(values, times)
    if kind == "delete":
        return build_delete(values, times)
    if kind != "reply":
        raise Unreadable("unknown_type", "type must be post, delete or reply")
    return Reply(
        _name(values, "account"),
        _name(values, "id"),
        times.instant(values.get("created_at"), "created_at"),
        sender=_name(values, "from"),
        recipient=_name(values, "to"),
        source=_optional_name(values, "source"),
    )


def build_post(values: Mapping[str, object], times: TimeReader) -> Post:
    account, id = _name(values, "account"), _name(values, "id")
    created_at = times.instant(values.get("created_at"), "created_at")
    edited_at = _optional(values, "edited_at", times.instant)
    return Post(
        account,
        id,
        created_at,
        fields.text(values.get("text")),
        repost=_optional(values, "repost", fields.flag) or False,
        reply_to=_optional_name(values, "reply_to"),
        lang=_optional_name(values, "lang"),
        followers=_optional(values, "followers", fields.count),
        following=_optional(values, "following", fields.count),
        edited_at=edited_at and max(edited_at, created_at),
        source=_optional_name(values, "source"),
    )


def build_delete(values: Mapping[str, object], times: TimeReader) -> Delete:
    return Delete(
        _name(values, "account"),
        _name(values, "id"),
        deleted_at=_optional(values, "deleted_at", times.instant),
        source=_optional_name(values, "source"),
    )


def _name(values: Mapping[str, object], field: str) -> str:
    return fields.name(values.get(field), field)


def _optional_name(values: Mapping[str, object], field: str) -> str | None:
    return _optional(values, field, fields.name)


def _optional(
    values: Mapping[str, object], field: str, read: Callable[[object, str], _T]
) -> _T | None:
    value = values.get(field)
    return None if value is None or fields.is_blank(value) else read(value, field)
