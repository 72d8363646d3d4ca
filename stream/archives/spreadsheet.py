"""Posts as rows of a CSV or TSV file."""

from collections.abc import Iterator
from typing import TextIO

from detectors.records.errors import LowtideError
from detectors.records.events import Event
from stream import sheets
from stream.archives.reading import Reading
from stream.archives.records import our_event
from stream.unreadable import Unreadable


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


def read_table(text: TextIO, header: sheets.Header, reading: Reading) -> Iterator[Event]:
    columns: dict[str, int] = {}
    for column, key in enumerate(header.keys):
        if (field := reading.field_by_key.get(key)) and columns.setdefault(field, column) != column:
            raise LowtideError(f"{reading.name} has two columns for {field}; remove one.")
    for line, cells in sheets.rows(text, header):
        try:
            if isinstance(cells, Unreadable):
                raise cells
            values: dict[str, object] = {
                field: cells[at] if field == "text" else sheets.plain(cells[at])
                for field, at in columns.items()
                if at < len(cells)
            }
            if "account" in columns:
                values.setdefault("account", "")
            yield our_event(values, reading)
        except Unreadable as error:
            reading.skip(line, error)
