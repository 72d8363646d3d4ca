"""Runs an archive through the pipeline on the archive's own clock."""

from collections.abc import Callable, Sequence
from datetime import datetime

from detectors.records.events import Event
from store import accounts
from stream.archives import Archive
from stream.batching import batched
from stream.pipeline import Outcome, Pipeline
from stream.tables import AccountRow
from stream.times import EARLIEST
from stream.workers import SharedPipeline

BATCH_SIZE = 2000


def replay(
    archive: Archive,
    pipeline: Pipeline | SharedPipeline,
    table: Sequence[AccountRow] = (),
    *,
    batch_size: int = BATCH_SIZE,
    on_progress: Callable[[int], None] | None = None,
) -> Outcome:
    """Fill the pipeline's empty database, up to the end of the last event's day.

    Every account is read, unless `table` gives consent dates: then only those that it lists are,
    each within its dates.
    """
    with pipeline.database.transaction() as connection:
        accounts.insert(connection, _enrolments(archive.accounts, table), EARLIEST)
    outcome = Outcome(skipped=archive.skipped.copy())
    for done in pipeline.stream(batched(archive, batch_size), _clock):
        outcome.add(done)
        if on_progress:
            on_progress(outcome.done["events"])
    if archive.last_at:
        outcome.add(pipeline.tick(archive.last_at, including_today=True))
    return outcome


def _clock(batch: Sequence[Event]) -> datetime:
    return next((event.at for event in batch if event.at), EARLIEST)


def _enrolments(refs: set[str], table: Sequence[AccountRow]) -> list[accounts.Enrolment]:
    rows = {row.account: row for row in table}
    if any(row.has_consent_dates for row in table):
        refs = refs & rows.keys()
    return [_enrolment(ref, rows.get(ref)) for ref in sorted(refs)]


def _enrolment(ref: str, row: AccountRow | None) -> accounts.Enrolment:
    return accounts.Enrolment(
        ref=ref,
        timezone=row.timezone if row else None,
        consent_ref="replay",
        consent_from=(row.consent_from if row else None) or EARLIEST,
        consent_until=row.consent_until if row else None,
        group_name=row.group if row else None,
    )
