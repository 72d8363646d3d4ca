"""JSON Lines, and JSON documents too large to hold in memory."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from detectors.records.events import Event
from stream import sheets
from stream.archives.reading import Reading
from stream.archives.records import events_in
from stream.decoding import LENIENT_JSON, MAX_RECORD, clean_post, load_json, require_utf8, too_long
from stream.times import CLOCK_SKEW
from stream.unreadable import Unreadable

LIST_INSIDE_OBJECT = re.compile(r'"orderedItems"\s{0,80}:\s{0,80}(?=\[)')
"""An outbox is one object around a list of any length."""

_CHUNK = 2**18
_SEPARATORS = re.compile(r"[\s,;\ufeff]*")


def read_lines(text: TextIO, reading: Reading) -> Iterator[Event]:
    latest = reading.times.now + CLOCK_SKEW
    as_named = not reading.options.columns
    for number, line in enumerate(sheets.lines(text), 1):
        if len(line) > MAX_RECORD:
            reading.skip(number, too_long())
        elif line.isspace():
            continue
        elif as_named and (post := clean_post(line, latest)):
            yield post
        # Joined files keep their byte-order marks, and lines cut from an array their commas.
        elif line := line.lstrip("\ufeff").strip().removesuffix(","):
            try:
                record = load_json(line)
            except Unreadable as error:
                reading.skip(number, error)
            else:
                yield from events_in(record, number, reading)


def read_document(
    text: TextIO, reading: Reading, after: re.Pattern[str] | None = None
) -> Iterator[Event]:
    for line, record in Document(text, reading).values(after):
        yield from events_in(record, line, reading)


class Document:
    """The elements of arrays, or values laid out over many lines, one at a time.

    The standard parser runs on a sliding window. Streaming parsers such as ijson give no line
    numbers and fail the whole document on a stray control character.
    """

    def __init__(self, text: TextIO, reading: Reading) -> None:
        self._text, self._reading = text, reading
        self._window = ""
        self._at = 0
        self._line = 1

    def values(self, after: re.Pattern[str] | None = None) -> Iterator[tuple[int, object]]:
        """Each with its line. With `after`, only of the arrays that follow that pattern."""
        while (after is None or self._find(after)) and (char := self._next_char()):
            if char != "[":
                yield from self._value()
                continue
            self._advance(self._at + 1)
            while (char := self._next_char()) != "]":
                if not char:
                    raise self._reading.broken(self._line, "it is cut short")
                yield from self._value()
            self._advance(self._at + 1)

    def _value(self) -> Iterator[tuple[int, object]]:
        line = self._line
        value, end = self._parse()
        try:
            require_utf8(self._window[self._at : end])
        except Unreadable as error:
            self._reading.skip(line, error)
        else:
            yield line, value
        self._advance(end)

    def _parse(self) -> tuple[object, int]:
        while True:
            try:
                return LENIENT_JSON.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                line = self._line + self._window.count("\n", self._at, error.pos)
            except (RecursionError, ValueError):
                what = "it is nested too deeply, or a number has thousands of digits"
                raise self._reading.broken(self._line, what) from None
            held = len(self._window) - self._at
            if held >= MAX_RECORD:
                what = f"it is not valid JSON, or a record is over {MAX_RECORD // 2**20} MiB"
                raise self._reading.broken(line, what)
            if not self._read_more(min(max(held, _CHUNK), MAX_RECORD - held)):
                raise self._reading.broken(line, "it is cut short or is not valid JSON")

    def _next_char(self) -> str:
        while True:
            if separators := _SEPARATORS.match(self._window, self._at):
                self._advance(separators.end())
            if self._at < len(self._window) or not self._read_more(_CHUNK):
                return self._window[self._at : self._at + 1]

    def _find(self, pattern: re.Pattern[str]) -> bool:
        while not (found := pattern.search(self._window, self._at)):
            self._advance(max(self._at, len(self._window) - 256))  # a match may span two reads
            if not self._read_more(_CHUNK):
                return False
        self._advance(found.end())
        return True

    def _advance(self, to: int) -> None:
        self._line += self._window.count("\n", self._at, to)
        self._at = to

    def _read_more(self, size: int) -> bool:
        more = self._text.read(size)
        self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)
