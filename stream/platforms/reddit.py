"""Reddit: dumps in Pushshift's form, a person's own data export, and eRisk's threads.

Every comment is a reply. Dumps and exports name its parent post, but not who wrote that.
"""

from collections.abc import Iterator, Mapping

from detectors.records.events import Post
from stream.decoding import build_post
from stream.platforms.shapes import (
    SOMEONE,
    Outcome,
    dig,
    listed,
    outcome,
    paragraphs,
    private,
    unescaped,
)
from stream.times import TimeReader
from stream.unreadable import LeftOut

_GONE = ("[deleted]", "[removed]", "[deleted by user]", "[ Removed by Reddit ]")


def dump_post(record: Mapping[str, object], times: TimeReader) -> Post:
    """A comment or a submission."""
    if record.get("subreddit_type") == "private":
        raise private()
    if record.get("author") in _GONE:
        raise _removed()
    edited = record.get("edited")  # false, a time, or in old dumps true
    values = {
        "account": record.get("author"),
        "id": record.get("id"),
        "created_at": record.get("created_utc"),
        "text": unescaped(_text(record, "title", "selftext", "body")),
        "repost": bool(record.get("crosspost_parent")),
        "reply_to": replied_to(record.get("title")),
        "edited_at": edited if isinstance(edited, int | float) and edited > 1 else None,
    }
    return build_post(values, times)


def export_post(row: Mapping[str, object], account: str, times: TimeReader) -> Post:
    """A row of posts.csv or comments.csv."""
    values = {
        "account": account,
        "id": row.get("id"),
        "created_at": row.get("date"),
        "text": _text(row, "title", "body"),
        "reply_to": replied_to(row.get("title")),
    }
    return build_post(values, times)


def replied_to(title: object) -> str | None:
    """A submission must have a title, so whatever has none is a comment."""
    return None if paragraphs(title) else SOMEONE


def erisk_thread(thread: object, times: TimeReader) -> Iterator[Outcome]:
    """What the thread's subject wrote in it. Everyone else's part is context."""
    subject = dig(thread, "targetSubject")
    items = [(dig(thread, "submissionId"), thread)]
    items += [(dig(comment, "commentId"), comment) for comment in listed(dig(thread, "comments"))]
    authors = {str(id): dig(item, "author") for id, item in items if id is not None}

    def post(id: object, item: object) -> Post:
        if subject is not None and dig(item, "author") != subject:
            raise LeftOut("someone_else", "the post is by someone other than the subject")
        parent_author = authors.get(str(dig(item, "parent")))
        if not parent_author or parent_author in _GONE:
            parent_author = SOMEONE
        values = {
            "account": subject,
            "id": id,
            "created_at": dig(item, "date"),
            "text": _text(item, "title", "body"),
            "reply_to": None if item is thread else parent_author,
        }
        return build_post(values, times)

    for id, item in items:
        yield outcome(post, id, item)


def _text(record: object, *keys: str) -> str | None:
    parts = [dig(record, key) for key in keys]
    text = paragraphs(*(part for part in parts if part not in _GONE))
    if not text and any(part in _GONE for part in parts):
        raise _removed()
    return text


def _removed() -> LeftOut:
    return LeftOut("removed", "the post or its author was deleted")
