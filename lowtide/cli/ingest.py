"""`lowtide ingest`: archives into the live monitor."""

from pathlib import Path

import typer

from alerts.amounts import tally
from lowtide.cli.archives import (
    AccountOption,
    Archives,
    ColumnOption,
    DayFirstOption,
    ZoneOption,
    reading,
)
from lowtide.cli.terminal import progress, say

app = typer.Typer()

_OUTAGE_SECONDS = 120
_ADVICE = {
    "no_consent": "no_consent: the account is not enrolled. See `lowtide accounts import`.",
    "before_consent": "before_consent: the post is older than the account's consent_from.",
    "too_old": "too_old: the account's window has moved on. Feed history before newer posts.",
    "failed": "failed: the event could not be processed. See `lowtide set-aside list`.",
}


@app.command(epilog="Example: lowtide ingest history.jsonl.gz && lowtide run --once")
def ingest(
    archives: Archives,
    account: AccountOption = None,
    zone: ZoneOption = None,
    day_first: DayFirstOption = None,
    columns: ColumnOption = None,
) -> None:
    """Feed archives to the live monitor: through Kafka when it is set, or else directly.

    Only events that consent covers are read. If it is cut short, run it again: nothing doubles.
    """
    import hashlib

    from lowtide.database.connection import connect
    from lowtide.feeds.feeding import ensure_topic, open_sink, wall_clock
    from lowtide.service import logs
    from lowtide.settings import load_settings
    from stream import ingest as ingesting
    from stream.patience import Patience

    settings = load_settings()
    logs.silence()
    arguments = (sorted(map(Path.resolve, archives)), account, zone, day_first, columns)
    patience = Patience(_OUTAGE_SECONDS, on_outage=lambda cause: say(cause or "It is back."))
    if settings.kafka:
        ensure_topic(settings)  # a wrong address fails now, before anything is held or waited for
    with (
        connect(settings) as database,
        reading(archives, account, zone, day_first, columns) as archive,
        open_sink(settings, database, patience) as sink,
        progress("Feeding", "events", archive.count) as on_progress,
    ):
        skipped = ingesting.ingest(
            database,
            sink,
            archive,
            name=hashlib.sha256(ascii(arguments).encode()).hexdigest()[:16],
            batch_size=settings.batch_size,
            clock=wall_clock,
            patience=patience,
            on_progress=on_progress,
        )
    verb = "Published" if settings.kafka else "Took in"
    say(f"{verb} {archive.count - skipped.total():,} of {archive.count:,} events.")
    if skipped:
        say(f"Dropped {skipped.total():,}: {tally(skipped)}.")
    for reason in sorted(skipped.keys() & _ADVICE):
        say(_ADVICE[reason])
