"""Text lines, and tables as people and spreadsheets save them."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, TextIO

from stream import fields
from stream.decoding import MAX_RECORD, require_utf8, too_long
from stream.unreadable import Unreadable

HEAD_BYTES = 2**16
"""How much of a file is looked at to tell what it is."""
HEADER_LINES = 50
WORKBOOK = "it is a workbook; save the sheet as CSV UTF-8"

_DELIMITERS = ",;\t|"
_KEPT_AS_TEXT = re.compile(r"""="(\d+)"|'(\s*[=+\-@].*)""")
_NOT_TEXT = {
    rb"\xff\xfe|\xfe\xff|\0?([^\0]\0){4}": "it is UTF-16; save it as UTF-8",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": WORKBOOK,
}

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))


def as_text(stream: IO[bytes]) -> TextIO:
    """Bytes that are not UTF-8 are kept apart, so that they cost only the record they are in."""
    return io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")


def why_not_text(head: bytes) -> str | None:
    """What to tell someone whose file is a spreadsheet's other way of saving."""
    return next((why for start, why in _NOT_TEXT.items() if re.match(start, head)), None)


def lines(text: TextIO) -> Iterator[str]:
    """Each line with its ending. One past `MAX_RECORD` is cut, to a length that shows it."""
    while line := text.readline(MAX_RECORD + 1):
        piece = line
        while len(piece) > MAX_RECORD and piece[-1] not in "\r\n":
            piece = text.readline(MAX_RECORD + 1)
        yield line


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    cells: list[str]
    spaced: bool
    """Whether a space follows each delimiter, as when a table is typed by hand."""

    @property
    def keys(self) -> list[str]:
        return [fields.key(cell) for cell in self.cells]


def find_header(head: bytes, known: Collection[str]) -> Header | None:
    """The line, under any title and blank rows, that names the most of the `known` keys."""
    best, most = None, 0
    for number, line in enumerate(islice(as_text(io.BytesIO(head)), HEADER_LINES), 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = Header(number, delimiter, cells, spaced=f"{delimiter} " in line)
            if (named := sum(key in known for key in set(header.keys))) > most:
                best, most = header, named
    return best


def rows(text: TextIO, header: Header) -> Iterator[tuple[int, list[str] | Unreadable]]:
    """The rows under a header, each with its first line's number.

    Blank rows and repeats of the header are passed over. A row may be shorter than the header.
    """
    feed = _Feed(islice(lines(text), header.line, None), header.line)
    reader = csv.reader(
        feed, delimiter=header.delimiter, skipinitialspace=header.spaced, strict=True
    )
    keys = header.keys
    while True:
        number = feed.start_row()
        try:
            try:
                cells = next(reader, None)
            except csv.Error:
                cells = _unquoted(*feed.recover(), header)
            if cells is None:
                return
            joined = "".join(cells)
            require_utf8(joined)
            if not joined.strip() or _repeats(cells, keys):
                continue
            if "".join(cells[len(keys) :]).strip():
                raise Unreadable(
                    "bad_row",
                    f"the row has {len(cells)} cells and the header {len(keys)}; put quotes "
                    f"around a cell that holds {header.delimiter!r}",
                )
        except Unreadable as error:
            yield number, error
        else:
            yield number, cells


def plain(cell: str) -> str:
    """Undo ="123" and '@name, which keep a spreadsheet from rounding an id or running it."""
    kept = _KEPT_AS_TEXT.fullmatch(cell)
    return (kept[1] or kept[2]) if kept else cell


def _unquoted(line: str, fault: Unreadable, header: Header) -> list[str]:
    """Many TSV files have no quoting, so a post may start with a quote that is just a quote."""
    cells = line.rstrip("\r\n").split("\t")
    if header.delimiter == "\t" and len(cells) == len(header.cells):
        return cells
    raise fault


def _repeats(cells: list[str], keys: list[str]) -> bool:
    return len(cells) == len(keys) and all(
        len(cell) <= fields.MAX_NAME and fields.key(cell) == key
        for cell, key in zip(cells, keys, strict=True)
    )


class _Feed:
    """Lines for `csv.reader`, able to give back those that an unclosed quote swallowed."""

    def __init__(self, source: Iterator[str], number: int) -> None:
        self._source = source
        self._number = number
        self._row: list[str] = []
        self._size = 0
        self._again: deque[str] = deque()
        self._given_back_through = 0

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        line = self._again.popleft() if self._again else next(self._source)
        self._number += 1
        self._row.append(line)
        self._size += len(line)
        if self._size > MAX_RECORD:
            raise csv.Error
        return line

    def start_row(self) -> int:
        self._row.clear()
        self._size = 0
        return self._number + 1

    def recover(self) -> tuple[str, Unreadable]:
        """End the row at its first line. Returns that line and what is wrong with it."""
        if len(self._row[0]) > MAX_RECORD:
            raise too_long()
        message = 'a quote is not closed, or one inside a quoted cell is not doubled ("")'
        swallowed = self._row[1:]
        # A line is given back once at most, which keeps the time linear.
        if self._number - len(swallowed) >= self._given_back_through:
            self._given_back_through = self._number
            self._number -= len(swallowed)
            self._again.extend(swallowed)
        elif swallowed:
            raise Unreadable("bad_row", f"{message}; the row runs to line {self._number}")
        return self._row[0], Unreadable("bad_row", message)
