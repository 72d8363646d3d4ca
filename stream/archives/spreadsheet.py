"""Posts as rows of a CSV or TSV file: our own columns, mapped ones, or Reddit's export."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import TextIO

from detectors.records.errors import LowtideError
from detectors.records.events import Event
from stream import sheets
from stream.archives import exports
from stream.archives.members import Member, opened
from stream.archives.reading import Reading
from stream.archives.records import our_event
from stream.platforms import reddit
from stream.unreadable import Unreadable

REDDIT_KEYS = frozenset({"id", "permalink", "date", "subreddit", "body"})
_REDDIT_MESSAGE_KEYS = frozenset({"from", "to", "threadid"})
_REDDIT_NAME = re.compile(rb"^account name,([\w-]+)", re.MULTILINE)


def missing_columns(header: sheets.Header, reading: Reading) -> list[str]:
    present = {reading.field_by_key.get(key) for key in header.keys}
    options = reading.options
    needed = ["account"] if options.account is None else []
    if options.columns.get("id") != "":
        needed.append("id")
    # A table may hold nothing but deletions or reply edges.
    if "type" not in present:
        needed += ["created_at", "text"]
    needed += [field for field, column in options.columns.items() if column]
    return [field for field in dict.fromkeys(needed) if field not in present]


def is_reddit_export(header: sheets.Header) -> bool:
    return REDDIT_KEYS.issubset(header.keys) and _REDDIT_MESSAGE_KEYS.isdisjoint(header.keys)


def read_table(text: TextIO, header: sheets.Header, reading: Reading) -> Iterator[Event]:
    return _read(text, header, reading.field_by_key, reading, lambda row: our_event(row, reading))


def read_reddit_export(
    text: TextIO,
    header: sheets.Header,
    path: PurePosixPath,
    beside: Sequence[Member],
    reading: Reading,
) -> Iterator[Event]:
    named = None
    for member in beside:
        if exports.plain_name(member.path) == "statistics.csv":
            with opened(member) as file:
                named = (found := _REDDIT_NAME.search(file.head)) and found[1].decode()
    account = exports.owner("Reddit", named, path.parent, reading)
    columns = {key: key for key in ("id", "date", "title", "body")}
    return _read(
        text, header, columns, reading, lambda row: reddit.export_post(row, account, reading.times)
    )


def _read(
    text: TextIO,
    header: sheets.Header,
    field_by_key: Mapping[str, str],
    reading: Reading,
    parse: Callable[[dict[str, object]], Event],
) -> Iterator[Event]:
    columns: dict[str, int] = {}
    for column, key in enumerate(header.keys):
        if (field := field_by_key.get(key)) and columns.setdefault(field, column) != column:
            raise LowtideError(f"{reading.name} has two columns for {field}; remove one.")
    ids = [field for field in ("account", "id", "reply_to", "from", "to") if field in columns]
    for line, cells in sheets.rows(text, header):
        try:
            if isinstance(cells, Unreadable):
                raise cells
            size = len(cells)
            row = {field: cells[at] if at < size else None for field, at in columns.items()}
            for field in ids:
                if (cell := row[field]) and cell[0] == "=":
                    row[field] = sheets.plain(cell)
            yield parse(dict(row))
        except Unreadable as error:
            reading.skip(line, error)
