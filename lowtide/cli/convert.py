"""`lowtide convert`: any supported archive as events."""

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
        sys.stdout.buffer.writelines(encode(event) + b"\n" for event in read)
        sys.stdout.buffer.flush()
