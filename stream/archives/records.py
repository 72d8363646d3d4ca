"""From one decoded record to its events."""

from collections.abc import Iterator

from detectors.records.events import Event
from stream import fields
from stream.archives.reading import Reading
from stream.decoding import build_event, by_field
from stream.unreadable import Unreadable


def our_event(values: dict[str, object], reading: Reading) -> Event:
    if "account" not in values:
        values["account"] = reading.given_account()
    if reading.options.columns.get("id") == "":
        values["id"] = fields.made_up_id(values.get("created_at"), values.get("text"))
    return build_event(values, reading.times)


def events_in(record: object, line: int, reading: Reading) -> Iterator[Event]:
    try:
        if not isinstance(record, dict):
            raise Unreadable("bad_json", "an event must be a JSON object")
        yield our_event(by_field(record, reading.field_by_key), reading)
    except Unreadable as error:
        reading.skip(line, error)
