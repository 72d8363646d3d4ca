"""The arguments, progress and tallies of every command that reads archives."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alerts.amounts import counted, tally
from detectors.records.errors import LowtideError
from lowtide.cli.terminal import progress, say

if TYPE_CHECKING:
    from stream.archives import Archive

_PANEL = "Reading archives"

Archives = Annotated[
    list[Path],
    typer.Argument(
        metavar="ARCHIVE",
        help="Files, folders or zips of posts, compressed or not; - is standard input.",
        show_default=False,
    ),
]
AccountOption = Annotated[
    str | None,
    typer.Option(
        "--account",
        metavar="ID",
        help="Whose posts these are: for one person's export, or a file that names no account.",
        rich_help_panel=_PANEL,
    ),
]
ZoneOption = Annotated[
    str | None,
    typer.Option(
        "--zone",
        metavar="ZONE",
        help="The zone of times that name none, such as UTC or Europe/Helsinki.",
        rich_help_panel=_PANEL,
    ),
]
DayFirstOption = Annotated[
    bool | None,
    typer.Option(
        "--day-first/--month-first",
        help="How to read a date such as 01/02/2026. It is never guessed.",
        show_default=False,
        rich_help_panel=_PANEL,
    ),
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=COLUMN",
        help="The column that holds a field, such as text=Body. Repeat it for each field.",
        rich_help_panel=_PANEL,
    ),
]


@contextmanager
def reading(
    paths: Sequence[Path],
    account: str | None,
    zone: str | None,
    day_first: bool | None,
    columns: Sequence[str] | None,
    *,
    latest_only: bool = False,
) -> Iterator["Archive"]:
    """Open the archives, and say on standard error what was read and what was not."""
    from lowtide.settings import load_settings
    from stream.archives import ReadOptions, open_archives

    options = ReadOptions(account, zone, day_first, _column_mapping(columns or ()))
    with ExitStack() as stack:
        with progress("Reading", "events") as on_progress:
            archive = stack.enter_context(
                open_archives(
                    paths,
                    now=datetime.now(UTC),
                    scratch=load_settings().scratch,
                    options=options,
                    on_progress=on_progress,
                    latest_only=latest_only,
                )
            )
        for line in _tallies(archive):
            say(line)
        yield archive


def _column_mapping(pairs: Sequence[str]) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        field, equals, column = pair.partition("=")
        if not equals:
            raise LowtideError(f"--column takes FIELD=COLUMN, as in text=Body, not {pair!r}.")
        mapping[field.strip().lower()] = column.strip()
    return mapping


def _tallies(archive: "Archive") -> Iterator[str]:
    for note in archive.notes:
        yield f"Note: {note}."
    for record in archive.set_aside:
        yield f"Set aside {record} ({record.reason})."
    yield f"Read {counted(archive.count, 'event')} of {counted(len(archive.accounts), 'account')}."
    if archive.skipped:
        yield f"Skipped {archive.skipped.total():,}: {tally(archive.skipped)}."
