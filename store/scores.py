"""The closing score of each day."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from sqlalchemy import text

from store.database import Connection, copy_rows


class DayScore(NamedTuple):
    account_id: int
    day: date
    state: str
    risk: float | None
    model: str
    detectors: list[float]


_COLUMNS = dict(
    zip(DayScore._fields, ("int8", "date", "text", "float4", "text", "float4[]"), strict=True)
)


def insert(connection: Connection, scores: Sequence[DayScore], *, shadow: bool = False) -> None:
    copy_rows(connection, "shadow_scores" if shadow else "scores", _COLUMNS, scores)


def every(connection: Connection) -> Iterator[tuple[str, DayScore]]:
    """Every score with its account's reference, by account and day, in bounded memory."""
    query = f"""
        SELECT ref, {", ".join(_COLUMNS)} FROM accounts JOIN scores ON account_id = id
        ORDER BY ref, day
    """
    for ref, *score in connection.execute(text(query).execution_options(yield_per=10_000)):
        yield ref, DayScore(*score)
