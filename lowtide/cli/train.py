"""`lowtide train`: from a labelled cohort to a model folder."""

from pathlib import Path
from typing import Annotated

import typer

import lowtide
from detectors.fitting.systems import NAMES
from lowtide.cli import cohorts
from lowtide.cli.archives import (
    AccountOption,
    Archives,
    ColumnOption,
    DayFirstOption,
    ZoneOption,
)
from lowtide.cli.replay import OutOption
from lowtide.cli.terminal import say
from lowtide.research.plan import Protocol

app = typer.Typer()


@app.command(epilog="Example: lowtide train phq9 posts.jsonl.gz --accounts accounts.csv --out mine")
def train(
    context: typer.Context,
    system: Annotated[
        str,
        typer.Argument(
            metavar="SYSTEM", help=f"{', '.join(NAMES)}; or SYSTEM:VARIANT for an ablation."
        ),
    ],
    archives: Archives,
    accounts: cohorts.AccountsOption,
    out: OutOption,
    scores: Annotated[
        Path | None,
        typer.Option(metavar="CSV", dir_okay=False, help="Write each training account's score."),
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=100,
            metavar="N",
            help="Folds for the card's figures: 5 unless costly; 0 for none.",
        ),
    ] = None,
    gap: cohorts.GapOption = 0,
    protocol: cohorts.ProtocolOption = Protocol.DAILY,
    total: cohorts.TotalOption = None,
    cutoff: cohorts.CutoffOption = None,
    without_season: cohorts.WithoutSeasonOption = False,
    seed: cohorts.SeedOption = 0,
    steps: cohorts.StepsOption = None,
    members: cohorts.MemberOption = None,
    summariser: cohorts.SummariserOption = None,
    encoder: cohorts.EncoderOption = None,
    teacher: cohorts.TeacherOption = None,
    rate: cohorts.RateOption = None,
    reader: cohorts.ReaderOption = None,
    account: AccountOption = None,
    zone: ZoneOption = None,
    day_first: DayFirstOption = None,
    columns: ColumnOption = None,
) -> None:
    """Fit a system on a labelled cohort. The folder then works as --model."""
    from lowtide.reports.tables import write_table

    with cohorts.steps_shown():
        trained = lowtide.train(**cohorts.given(context, but="scores"))
    if scores:
        days = trained.scores["day"].dt.strftime("%Y-%m-%d")
        write_table(scores, trained.scores.assign(day=days).to_dict("records"))
    for warning in trained.warnings:
        say(f"Warning: {warning}")
    say(f"Trained {system} on {len(trained.scores):,} accounts. {trained.cross_validation}")
    say(f"See {out / 'README.md'}")
