"""`lowtide evaluate`: detectors and baselines compared on a labelled cohort."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

import lowtide
from lowtide.cli import cohorts
from lowtide.cli.archives import (
    AccountOption,
    Archives,
    ColumnOption,
    DayFirstOption,
    ZoneOption,
)
from lowtide.cli.replay import OutOption
from lowtide.cli.terminal import JsonOption, say, show_json, show_table
from lowtide.research.plan import Protocol
from lowtide.research.trial import Trial

app = typer.Typer()

_SHOWN = ("auroc", "auroc_low", "auroc_high", "auprc", "coverage", "f1", "erde50")


@app.command(
    epilog="Example: lowtide evaluate posts.jsonl.gz --accounts accounts.csv --out results "
    "--system phq9"
)
def evaluate(
    context: typer.Context,
    archives: Archives,
    accounts: cohorts.AccountsOption,
    out: OutOption,
    models: Annotated[
        list[Path] | None,
        typer.Option(
            "--model", metavar="DIR", help="A model folder, or bundled, as it is. Repeatable."
        ),
    ] = None,
    systems: Annotated[
        list[str] | None,
        typer.Option(
            "--system", metavar="SYSTEM", help="A system to fit in each fold, or all. Repeatable."
        ),
    ] = None,
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Also fit each variant of those systems.")
    ] = False,
    scores: Annotated[
        list[Path] | None,
        typer.Option(metavar="CSV", help="An outside detector's account and score. Repeatable."),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Also give results by this column. Repeatable."),
    ] = None,
    folds: Annotated[int, typer.Option(metavar="N", help="With no split column.")] = Trial.folds,
    repeats: Annotated[int, typer.Option(metavar="N", help="Of the folds.")] = Trial.repeats,
    resamples: Annotated[
        int, typer.Option(metavar="N", help="For the bootstrap intervals.")
    ] = Trial.resamples,
    prevalence: Annotated[
        float, typer.Option(metavar="SHARE", help="At which to state precision.")
    ] = Trial.prevalence,
    last_window: Annotated[
        bool,
        typer.Option("--last-window", help="Score only that: much quicker, but no alerts."),
    ] = False,
    shuffle_labels: Annotated[
        bool, typer.Option("--shuffle-labels", help="A control: all should fall to chance.")
    ] = False,
    allow_overlap: Annotated[
        bool,
        typer.Option("--allow-overlap", help="Go on if a model was trained on these names."),
    ] = False,
    as_json: JsonOption = False,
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
    """Measure the bundled model, or others, against baselines on a labelled cohort."""
    result = lowtide.evaluate(**cohorts.given(context, but="as_json"))
    if as_json:
        show_json(json.loads((out / "metrics.json").read_bytes()))
    else:
        rows = result.metrics.reindex(columns=_SHOWN).itertuples()
        show_table(
            ("detector", *_SHOWN),
            ([name, *(None if math.isnan(v) else f"{v:.3f}" for v in row)] for name, *row in rows),
        )
    for warning in result.warnings:
        say(f"Warning: {warning}")
    say(f"See {out / 'report.html'}")
