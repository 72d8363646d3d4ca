"""The options of every command that reads a labelled cohort."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from lowtide.research.plan import Protocol

WINDOWS = "Labels and windows"
FITTING = "Fitting"

AccountsOption = Annotated[
    Path,
    typer.Option(
        "--accounts",
        metavar="CSV",
        help="The accounts, with `label` and any of `onset`, `timezone` and `split`.",
    ),
]
GapOption = Annotated[
    int,
    typer.Option(
        "--gap",
        metavar="DAYS",
        help="Days to take off the end of every account, case or control.",
        rich_help_panel=WINDOWS,
    ),
]
ProtocolOption = Annotated[
    Protocol,
    typer.Option(
        "--protocol",
        help="daily: as the monitor runs. erisk: a post a round. depcov: 28 posting days.",
        rich_help_panel=WINDOWS,
    ),
]
TotalOption = Annotated[
    str | None,
    typer.Option(
        "--total",
        metavar="COLUMN",
        help="Label by this column of PHQ-9 or CES-D totals, with --cutoff.",
        rich_help_panel=WINDOWS,
    ),
]
CutoffOption = Annotated[
    float | None,
    typer.Option(
        "--cutoff", metavar="N", help="The least total of a case.", rich_help_panel=WINDOWS
    ),
]
WithoutSeasonOption = Annotated[
    bool,
    typer.Option(
        "--without-season",
        help="Leave out posts that name a month, a season, a holiday or a year.",
        rich_help_panel=WINDOWS,
    ),
]
SeedOption = Annotated[
    int,
    typer.Option("--seed", metavar="N", help="For all that is random.", rich_help_panel=FITTING),
]
StepsOption = Annotated[
    int | None,
    typer.Option(
        "--steps",
        metavar="N",
        help="Steps of gradient descent. By default they follow the cohort's size.",
        rich_help_panel=FITTING,
    ),
]
MemberOption = Annotated[
    list[str] | None,
    typer.Option(
        "--member",
        metavar="SYSTEM",
        help="A system of the ensemble, in place of the usual ones. Repeat it for each.",
        rich_help_panel=FITTING,
    ),
]
SummariserOption = Annotated[
    str | None,
    typer.Option(
        "--summariser",
        metavar="NAME",
        help="DepressionNet's summariser, a Hugging Face name or a folder, in place of BART.",
        rich_help_panel=FITTING,
    ),
]
EncoderOption = Annotated[
    str | None,
    typer.Option(
        "--encoder",
        metavar="NAME",
        help="For mood2content: tune this encoder, a Hugging Face name or a folder.",
        rich_help_panel=FITTING,
    ),
]
TeacherOption = Annotated[
    Path | None,
    typer.Option(
        "--teacher",
        metavar="DIR",
        help="For mood2content: tune against this folder from `lowtide build teacher`.",
        rich_help_panel=FITTING,
    ),
]
RateOption = Annotated[
    float | None,
    typer.Option(
        "--rate",
        metavar="RATE",
        help="The peak learning rate of an encoder that is tuned. By default 5e-5.",
        rich_help_panel=FITTING,
    ),
]
ReaderOption = Annotated[
    Path | None,
    typer.Option(
        "--reader",
        metavar="DIR",
        help="Fit on the reader of this model folder, in place of the bundled one.",
        rich_help_panel=FITTING,
    ),
]


@contextmanager
def steps_shown() -> Iterator[None]:
    """Tuning an encoder can take hours, so its steps and losses go to standard error."""
    log, handler = logging.getLogger("detectors.fitting"), logging.StreamHandler(sys.stderr)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def given(context: typer.Context, *, but: str) -> dict[str, Any]:
    """A command's arguments, for the function of the Python API that has the same names."""
    return {name: value for name, value in context.params.items() if name != but and value != ()}
