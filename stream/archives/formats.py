"""Telling what a file is from its content."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from detectors.records.errors import LowtideError
from detectors.records.events import Event
from stream import sheets
from stream.archives import json_files, members, spreadsheet
from stream.archives.reading import Reading, ReadOptions, Report


def read_paths(
    paths: Sequence[Path], now: datetime, scratch: Path, options: ReadOptions, report: Report
) -> Iterator[Event]:
    for path in paths:
        reading = Reading(str(path), now, options, report)
        with members.opened(members.on_disk(path)) as file:
            text = sheets.as_text(file.stream)
            header = sheets.find_header(file.head, reading.field_by_key)
            if header and not spreadsheet.missing_columns(header, reading):
                events = spreadsheet.read_table(text, header, reading)
            else:
                events = json_files.read_lines(text, reading)
            for event in events:
                reading.any_read = True
                yield event
        reading.finish()
        if not reading.any_read:
            why = next(iter(reading.first_skipped.values()), "It is empty")
            raise LowtideError(f"Nothing in {path} could be read. {why}.")
