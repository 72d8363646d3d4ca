"""Reddit: dumps in Pushshift's form, a person's own data export, and eRisk's threads.

Dumps and exports name a comment's parent post but not its author, so they have no `reply_to`.
"""

from collections.abc import Iterator, Mapping

from detectors.records.events import Post
from stream.decoding import build_post
from stream.platforms.shapes import Outcome, dig, listed, outcome, paragraphs, private, unescaped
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
        "edited_at": edited if isinstance(edited, int | float) and edited > 1 else None,
    }
    return build_post(values, times)


def export_post(row: Mapping[str, object], account: str, times: TimeReader) -> Post:
    """A row of posts.csv or comments.csv."""
    text = _text(row, "title", "body")
    values = {"account": account, "id": row.get("id"), "created_at": row.get("date"), "text": text}
    return build_post(values, times)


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
        values = {
            "account": subject,
            "id": id,
            "created_at": dig(item, "date"),
            "text": _text(item, "title", "body"),
            "reply_to": None if parent_author in _GONE else parent_author,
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
