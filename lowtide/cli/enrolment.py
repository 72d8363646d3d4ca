"""`lowtide accounts add`, `import` and `update`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alerts.amounts import some_of
from detectors.records.errors import LowtideError
from lowtide.cli.actor import ByOption, actor
from lowtide.cli.archives import DayFirstOption
from lowtide.cli.opening import transaction
from lowtide.cli.terminal import JsonOption, say, show_json, show_table

if TYPE_CHECKING:
    from lowtide.people.enrolment import Step

commands = typer.Typer()

_NAMED = 5
_UNKNOWN = "unknown"

Account = Annotated[
    str, typer.Argument(metavar="ACCOUNT", help="Your own reference for the person, not a handle.")
]
_ConsentRef = typer.Option(metavar="REF", help="Where the signed consent is kept.")
_Timezone = Annotated[
    str | None, typer.Option(metavar="ZONE", help="Where they live: Europe/Helsinki, or unknown.")
]
_From = Annotated[
    str | None, typer.Option(metavar="DATE", help="No post from before this is read.")
]
_Until = Annotated[str | None, typer.Option(metavar="DATE", help="The last day, or none.")]
_Sources = Annotated[
    str | None,
    typer.Option(metavar="LIST", help="Any of archive,bluesky,mastodon,x; or all."),
]
_Group = Annotated[
    str | None, typer.Option(metavar="NAME", help="Decides routes and who may see them; or none.")
]


@commands.command(
    epilog="Example: lowtide accounts add s-104 --consent-ref form-77 --timezone Europe/Helsinki"
)
def add(
    account: Account,
    consent_ref: Annotated[str, _ConsentRef],
    timezone: _Timezone = None,
    consent_from: _From = None,
    consent_until: _Until = None,
    sources: _Sources = None,
    group: _Group = None,
    day_first: DayFirstOption = None,
    by: ByOption = None,
) -> None:
    """Enrol one person. By default consent starts now, has no end and covers every source."""
    if timezone is None:
        if not sys.stdin.isatty():
            raise LowtideError("Give --timezone, as in Europe/Helsinki, or --timezone unknown.")
        timezone = typer.prompt("Time zone, as in Europe/Helsinki", default=_UNKNOWN, err=True)
    given = (consent_ref, timezone, consent_from, consent_until, sources, group)
    _write_one(account, given, day_first, actor(by), existing=False)


@commands.command(
    epilog="Example: lowtide accounts update s-104 --consent-ref form-91 --consent-until 2028-06-30"
)
def update(
    account: Account,
    consent_ref: Annotated[str | None, _ConsentRef] = None,
    timezone: _Timezone = None,
    consent_from: _From = None,
    consent_until: _Until = None,
    sources: _Sources = None,
    group: _Group = None,
    day_first: DayFirstOption = None,
    by: ByOption = None,
) -> None:
    """Renew, narrow or correct someone's consent, zone or group. What is not given stays."""
    given = (consent_ref, timezone, consent_from, consent_until, sources, group)
    _write_one(account, given, day_first, actor(by), existing=True)


@commands.command("import", epilog="Example: lowtide accounts import people.csv --dry-run")
def import_(
    table: Annotated[
        Path,
        typer.Argument(
            metavar="CSV",
            help="Columns account and consent_ref, and any of timezone, consent_from, "
            "consent_until, sources and group.",
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how each row was read, and change nothing.")
    ] = False,
    day_first: DayFirstOption = None,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Enrol the people in a spreadsheet: all rows or none. Importing it again is harmless."""
    from alerts.routing import urgent_gaps
    from lowtide.people import enrolment
    from lowtide.people.register import Register
    from lowtide.settings import load_settings
    from stream.tables import read_accounts

    settings, who = load_settings(), actor(by)
    rows = read_accounts(table, day_first=day_first)
    with transaction(settings) as (connection, now):
        steps = enrolment.plan(connection, Register(settings), rows, now)
        if not dry_run:
            enrolment.apply(connection, steps, actor=who, now=now)
        gaps = urgent_gaps(connection)
    counts = enrolment.tally(steps)
    if as_json:
        each = [vars(step.new) | {"result": step.result, "notes": step.notes} for step in steps]
        show_json(counts | {"dry_run": dry_run, "accounts": each})
    elif listed := [step for step in steps if dry_run or step.result == "changed"]:
        _show_steps(listed)
    if unread := enrolment.unread_columns(rows):
        say(f"These columns are not used or kept: {', '.join(unread)}.")
    _say_notes(steps, gaps)
    summary = ", ".join(f"{count:,} {result}" for result, count in counts.items())
    say(f"Dry run, so nothing was changed. It would be {summary}." if dry_run else f"{summary}.")


def _write_one(
    account: str, given: tuple[str | None, ...], day_first: bool | None, who: str, *, existing: bool
) -> None:
    from alerts.routing import urgent_gaps
    from lowtide.people import enrolment
    from lowtide.people.register import Register
    from lowtide.settings import load_settings
    from store import consent
    from stream import fields
    from stream.tables import account_row
    from stream.times import TimeReader

    names = ("consent_ref", "timezone", "consent_from", "consent_until", "sources", "group")
    cells = {name: cell.strip() for name, cell in zip(names, given, strict=True) if cell}
    if cells.get("timezone", "").lower() == _UNKNOWN:
        cells["timezone"] = ""
    may_clear = {"timezone": "timezone", "consent_until": "consent_until", "group": "group_name"}
    clear = [field for name, field in may_clear.items() if fields.is_blank(cells.get(name, "kept"))]
    settings = load_settings()
    with transaction(settings) as (connection, now):
        if existing:  # a date is a day where the person lives
            cells.setdefault("timezone", consent.terms_of(connection, account).timezone or "")
        row = account_row(0, cells | {"account": account}, TimeReader(now, day_first=day_first))
        register = Register(settings)
        step = enrolment.plan_one(connection, register, row, now, clear=clear, existing=existing)
        enrolment.apply(connection, [step], actor=who, now=now)
        gaps = urgent_gaps(connection)
    _show_steps([step])
    _say_notes([step], gaps)


def _show_steps(steps: "list[Step]") -> None:
    from alerts.wording import local_time

    show_table(
        ("account", "result", "timezone", "group", "consent", "from", "until", "sources"),
        (
            (
                *(terms.ref, step.result, terms.timezone, terms.group_name, terms.consent_ref),
                local_time(terms.consent_from, terms.timezone),
                local_time(terms.consent_until, terms.timezone),
                "all" if terms.consent_sources is None else ",".join(terms.consent_sources) or None,
            )
            for step in steps
            for terms in [step.new]
        ),
    )


def _say_notes(steps: "list[Step]", gaps: list[str]) -> None:
    concerned: dict[str, list[str]] = {}
    for step in steps:
        for note in step.notes:
            concerned.setdefault(note, []).append(step.new.ref)
    for note, refs in concerned.items():
        say(f"Note for {some_of(refs, _NAMED)}: {note}.")
    for gap in gaps:
        say(f"Warning: {gap} See `lowtide routes list`.")
