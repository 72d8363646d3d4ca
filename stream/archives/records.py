"""Telling whose JSON a record is, and handing it to that platform's parser."""

from collections.abc import Iterator

from msgspec.structs import replace

from detectors.records.events import Event, Post
from stream import fields
from stream.archives.reading import Reading
from stream.decoding import build_event, by_field
from stream.platforms import mastodon, reddit, x
from stream.platforms.shapes import Outcome, dig, listed
from stream.unreadable import Unreadable

_LISTS = ("orderedItems", "statuses", "tweets", "posts", "events")
_V1_KEYS = frozenset({"id_str", "full_text", "delete"}) | x.V1_NOTICES | x.V1_MESSAGES
_V2_POST_KEYS = frozenset(
    {"author_id", "edit_history_tweet_ids", "edit_history_post_ids", "note_tweet", "note_post"}
    | {"referenced_tweets", "referenced_posts", "dm_conversation_id"}
)
_V2_PAGE_KEYS = frozenset({"data", "includes", "errors", "meta"})


def events_in(value: object, line: int, reading: Reading) -> Iterator[Event]:
    """The events of a record, or of a list of records. The rest is reported to `reading`."""
    for record in _records(value):
        try:
            for outcome in _outcomes(record, reading):
                if isinstance(outcome, Unreadable):
                    reading.skip(line, outcome)
                else:
                    yield outcome
        except Unreadable as error:
            reading.skip(line, error)


def our_event(values: dict[str, object], reading: Reading) -> Event:
    """An event from values under our own field names."""
    if "account" not in values:
        values["account"] = reading.given_account()
    if reading.options.columns.get("id") == "":
        values["id"] = fields.made_up_id(values.get("created_at"), values.get("text"))
    return build_event(values, reading.times)


def renamed(post: Post, platform: str, reading: Reading) -> Post:
    """A post of one person's export, under the account that the user gave for them."""
    account = reading.owner(platform, post.account)
    reply_to = account if post.reply_to == post.account else post.reply_to
    return replace(post, account=account, reply_to=reply_to)


def _records(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    if isinstance(value, dict) and "created_at" not in value:
        for key in _LISTS:
            if isinstance(records := value.get(key), list):
                return records
        # Pushshift's API answers under the same key as X's.
        if any(dig(each, "created_utc") for each in listed(value.get("data"))[:1]):
            return listed(value["data"])
    return [value]


def _outcomes(record: object, reading: Reading) -> Iterator[Outcome]:
    if not isinstance(record, dict):
        raise Unreadable("bad_json", "an event must be a JSON object")
    times = reading.times
    if isinstance(record.get("account"), dict):
        yield mastodon.status_post(record, times)
    elif "account" in record or _has_mapped_columns(record, reading):
        yield our_event(by_field(record, reading.field_by_key), reading)
    elif "created_utc" in record:
        yield reddit.dump_post(record, times)
    elif "submissionId" in record:
        yield from reddit.erisk_thread(record, times)
    elif "object" in record and "type" in record:
        yield renamed(mastodon.activity_post(record, times), "Mastodon", reading)
    elif isinstance(record.get("tweet"), dict):
        yield x.v1_event(record["tweet"], times, reading.given_account())
    elif isinstance(record.get("user"), dict):
        yield x.v1_event(record, times)
    elif not _V1_KEYS.isdisjoint(record):
        yield x.v1_event(record, times, reading.given_account())
    elif not _V2_PAGE_KEYS.isdisjoint(record) and "text" not in record:
        posts = listed(record.get("data"))
        named = all(dig(post, "author_id") for post in posts)
        yield from x.v2_events(record, times, None if named else reading.given_account())
    elif not _V2_POST_KEYS.isdisjoint(record) or isinstance(record.get("author"), dict):
        named = "author_id" in record or "author" in record
        yield x.v2_post(record, times, account=None if named else reading.given_account())
    else:
        yield our_event(by_field(record, reading.field_by_key), reading)


def _has_mapped_columns(record: dict[str, object], reading: Reading) -> bool:
    mapped = reading.options.columns
    return bool(mapped) and by_field(record, reading.field_by_key).keys() >= {
        field for field, column in mapped.items() if column
    }
