"""`lowtide replay`: an archive through the pipeline, notifying no one."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lowtide.cli.archives import (
    AccountOption,
    Archives,
    ColumnOption,
    DayFirstOption,
    ZoneOption,
    reading,
)
from lowtide.cli.terminal import progress, say

if TYPE_CHECKING:
    from lowtide.reports.replay import Summary

app = typer.Typer()

OutOption = Annotated[
    Path, typer.Option("--out", metavar="DIR", file_okay=False, help="The folder to write.")
]
ModelOption = Annotated[
    Path | None,
    typer.Option("--model", metavar="DIR", help="A model folder, in place of the bundled model."),
]


@app.command(epilog="Example: lowtide replay posts.jsonl.gz --accounts accounts.csv --out results")
def replay(
    archives: Archives,
    out: OutOption,
    accounts: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="Accounts' time zones and, if any, their consent dates."),
    ] = None,
    model: ModelOption = None,
    batch_size: Annotated[
        int,
        typer.Option(min=1, max=100_000, metavar="N", help="Events a batch. Results are the same."),
    ] = 2000,
    workers: Annotated[
        int,
        typer.Option(
            min=1, max=64, metavar="N", help="Processes, each with the model. Results are the same."
        ),
    ] = 1,
    measures: Annotated[
        bool, typer.Option("--measures", help="Also write all 43 daily measures.")
    ] = False,
    account: AccountOption = None,
    zone: ZoneOption = None,
    day_first: DayFirstOption = None,
    columns: ColumnOption = None,
) -> None:
    """Score archives in a scratch database that can notify no one."""
    from lowtide.settings import load_settings
    from stream.tables import read_accounts

    settings = load_settings()
    table = read_accounts(accounts, day_first=day_first) if accounts else []
    with reading(archives, account, zone, day_first, columns) as archive:
        from lowtide.models.loading import load_model
        from lowtide.replaying import replay_into, workers_for
        from store.database import open_scratch

        if table and (unlisted := len(archive.accounts - {row.account for row in table})):
            say(f"{unlisted:,} of the archive's accounts are not in {accounts}.")
        loaded = load_model(settings, model)
        with (
            open_scratch(settings.scratch) as database,
            workers_for(partial(load_model, settings, model), workers) as started,
            progress("Replaying", "events", archive.count) as on_progress,
        ):
            summary = replay_into(
                out,
                archive,
                database,
                loaded,
                table,
                batch_size=batch_size,
                measures=measures,
                workers=started,
                on_progress=on_progress,
            )
    report(summary, out)


def report(summary: "Summary", out: Path) -> None:
    say(
        f"Replayed {summary.posts:,} posts of {summary.accounts:,} accounts in "
        f"{summary.seconds:.1f} s on {summary.device}. Alerts: {summary.alerts:,}."
    )
    if summary.skipped:
        say(
            "Skipped in all: "
            + ", ".join(f"{why} {n:,}" for why, n in summary.skipped.items())
            + "."
        )
    say(f"See {out / 'report.html'}")
