"""`lowtide convert`: any supported archive as events."""

import re
import sys
from typing import Annotated

import typer

from lowtide.cli.archives import (
    AccountOption,
    Archives,
    ColumnOption,
    DayFirstOption,
    ZoneOption,
    reading,
)

app = typer.Typer()

# JSON leaves these as they are, but terminals obey C1 controls and some readers split lines there.
_C1_CONTROL = re.compile(rb"\xc2[\x80-\x9f]")
_LINE_SEPARATOR = re.compile(rb"\xe2\x80[\xa8\xa9]")


@app.command(epilog="Example: lowtide convert twitter.zip --account a1 > a1.jsonl")
def convert(
    archives: Archives,
    account: AccountOption = None,
    zone: ZoneOption = None,
    day_first: DayFirstOption = None,
    columns: ColumnOption = None,
    all_versions: Annotated[
        bool,
        typer.Option(
            "--all-versions", help="Keep every version of an edited post, as replay does."
        ),
    ] = False,
) -> None:
    """Print archives as events in time order, one JSON object a line and each post once."""
    from stream.decoding import encode

    with reading(archives, account, zone, day_first, columns, latest_only=not all_versions) as read:
        sys.stdout.buffer.writelines(_one_line(encode(event)) for event in read)
        sys.stdout.buffer.flush()


def _one_line(json: bytes) -> bytes:
    if not json.isascii():
        for pattern in (_C1_CONTROL, _LINE_SEPARATOR):
            json = pattern.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), json)
    return json + b"\n"
