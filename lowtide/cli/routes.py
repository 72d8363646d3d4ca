"""`lowtide routes`: which alerts go to which endpoint, when, and who comes next."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from detectors.records.errors import LowtideError

if TYPE_CHECKING:
    from store.database import Connection


class Level(StrEnum):
    ELEVATED = "elevated"
    HIGH = "high"
    URGENT = "urgent"


SeverityOption = Annotated[
    list[Level] | None, typer.Option(help="Take only this severity. Repeat it for more.")
]
GroupOption = Annotated[
    list[str] | None, typer.Option(help="Take only this group of accounts. Repeat it for more.")
]
StandbyOption = Annotated[
    bool, typer.Option("--standby", help="Take only what another route passes on.")
]


@contextmanager
def transaction() -> Iterator["Connection"]:
    from lowtide.connection import connect
    from lowtide.settings import load_settings

    with connect(load_settings()) as database, database.transaction() as connection:
        yield connection


def severities(chosen: list[Level] | None, standby: bool) -> list[str]:
    if standby and chosen:
        raise LowtideError("Give --severity or --standby, not both.")
    return [] if standby else [level.value for level in Level if level in (chosen or Level)]
