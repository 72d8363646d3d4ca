"""JSON Lines."""

from collections.abc import Iterator
from typing import TextIO

from detectors.records.events import Event
from stream import sheets
from stream.archives.reading import Reading
from stream.archives.records import events_in
from stream.decoding import MAX_RECORD, clean_post, load_json, too_long
from stream.times import CLOCK_SKEW
from stream.unreadable import Unreadable


def read_lines(text: TextIO, reading: Reading) -> Iterator[Event]:
    latest = reading.times.now + CLOCK_SKEW
    as_named = not reading.options.columns
    for number, line in enumerate(sheets.lines(text), 1):
        if len(line) > MAX_RECORD:
            reading.skip(number, too_long())
        elif as_named and (post := clean_post(line, latest)):
            yield post
        elif line := line.lstrip("\ufeff").strip():  # joined files keep their byte-order marks
            try:
                record = load_json(line)
            except Unreadable as error:
                reading.skip(number, error)
            else:
                yield from events_in(record, number, reading)
