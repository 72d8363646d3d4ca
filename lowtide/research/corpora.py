"""The texts of a corpus, one at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from detectors.records.errors import LowtideError
from detectors.records.events import Delete, Post
from stream import sheets
from stream.archives import Archive
from stream.decoding import require_utf8
from stream.unreadable import Unreadable


def standing_texts(archive: Archive) -> Iterator[str]:
    """People's own posts, less those that they have deleted."""
    deleted = {hash((each.account, each.id)) for each in archive if isinstance(each, Delete)}
    for post in archive:
        stands = hash((post.account, post.id)) not in deleted
        if isinstance(post, Post) and stands and not post.repost:
            yield post.text


def lines_of(paths: Sequence[Path]) -> Iterator[str]:
    for path in paths:
        with path.open("rb") as file:
            if why := sheets.why_not_text(file.peek(sheets.HEAD_BYTES)):
                raise LowtideError(f"Cannot read {path}: {why}.")
            for number, line in enumerate(sheets.lines(sheets.as_text(file)), 1):
                try:
                    require_utf8(line)
                except Unreadable as error:
                    raise LowtideError(f"{path}, line {number}: {error}.") from None
                yield line
