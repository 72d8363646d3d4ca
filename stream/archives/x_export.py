"""X's "download your data": JavaScript files that each assign one JSON array."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import TextIO

from msgspec.structs import replace

from detectors.records.events import Event, Post
from stream import fields, sheets
from stream.archives import exports
from stream.archives.json_files import Document
from stream.archives.members import Member, opened
from stream.archives.reading import Reading
from stream.platforms import x
from stream.platforms.shapes import dig, first, unescaped
from stream.unreadable import Unreadable

ASSIGNMENT = re.compile(r"window\.YTD\.(\w{1,80})\.part\d{1,9}\s{0,80}=")
POST_TABLES = ("tweets", "tweet", "community_tweet")

_POSTS = re.compile(rf"window\.YTD\.({'|'.join(POST_TABLES)})\.part\d{{1,9}}\s{{0,80}}=")
_NOTES = re.compile(r"note-tweet(-part\d+)?\.js")
_ACCOUNT_ID = re.compile(rb'"accountId"\s*:\s*"?(\w+)')
_NOT_WORDS = re.compile(r"https?://\S+|@\w+|\W")
_NOTES_A_SECOND = 25  # a thread is posted at once, and has at most so many posts


def read_posts(
    text: TextIO, path: PurePosixPath, beside: Sequence[Member], reading: Reading
) -> Iterator[Event]:
    """One part of the posts. `beside` holds the other files of its folder."""
    export = path
    if exports.X_POSTS.fullmatch(exports.plain_name(path)):
        export = path.parent.parent if path.parent.name == "data" else path.parent
    else:
        beside = ()
    named = _account_id(beside)
    account = exports.owner("X", named, export, reading)
    notes = _LongPosts(beside, reading)
    for line, item in Document(text, reading).values(after=_POSTS):
        record = dig(item, "tweet") or item  # the wrapper came in 2020
        try:
            if not isinstance(record, dict):
                raise Unreadable("bad_json", "a post must be a JSON object")
            event = x.v1_event(record, reading.times, account)
            if isinstance(event, Post):
                reply_to = account if named and event.reply_to == named else event.reply_to
                event = replace(event, account=account, text=notes.whole(event), reply_to=reply_to)
            yield event
        except Unreadable as error:
            reading.skip(line, error)


def _account_id(beside: Sequence[Member]) -> str | None:
    """Only the id is taken from these files, which also hold an email address."""
    for name in ("account.js", "manifest.js"):
        for member in beside:
            if exports.plain_name(member.path) == name:
                with opened(member) as file:
                    if found := _ACCOUNT_ID.search(file.head):
                        return found[1].decode()
    return None


class _LongPosts:
    """The whole text of posts over 280 characters, which is kept apart under other ids."""

    def __init__(self, beside: Sequence[Member], reading: Reading) -> None:
        self._by_id: dict[str, str] = {}
        self._by_second: defaultdict[int, list[str]] = defaultdict(list)
        for member in beside:
            if _NOTES.fullmatch(exports.plain_name(member.path)):
                self._load(member, reading.of(str(member.path)))

    def _load(self, member: Member, reading: Reading) -> None:
        with opened(member) as file:
            document = Document(sheets.as_text(file.stream), reading)
            for line, item in document.values(after=ASSIGNMENT):
                note = dig(item, "noteTweet") or item
                try:
                    text = fields.text(unescaped(first(note, "core.text", "noteTweetResults.text")))
                    if id := dig(note, "tweetId"):
                        self._by_id[fields.name(id, "tweetId")] = text
                    else:
                        written = reading.times.instant(dig(note, "createdAt"), "createdAt")
                        self._by_second[int(written.timestamp())].append(text)
                except Unreadable as error:
                    reading.skip(line, error)

    def whole(self, post: Post) -> str:
        """The note that was written within a second of the post and starts as it does."""
        if post.edited_at is None and post.id in self._by_id:
            return self._by_id[post.id]
        second = int(post.at.timestamp())
        for near in (second, second - 1, second + 1):
            for text in self._by_second.get(near, [])[:_NOTES_A_SECOND]:
                start = _words(post.text)[:200]
                if start and _words(text).startswith(start):
                    return text
        return post.text


def _words(text: str) -> str:
    """A post shortens its links and puts mentions in front, and its note does neither."""
    return _NOT_WORDS.sub("", text[:2000])
