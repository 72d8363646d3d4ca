"""`lowtide alerts`: the queue, and what staff do with it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from alerts.amounts import duration
from detectors.records.errors import LowtideError
from lowtide.cli.actor import ByOption, actor
from lowtide.cli.opening import transaction
from lowtide.cli.terminal import JsonOption, say, show, show_json, show_table

if TYPE_CHECKING:
    from alerts.desk import Desk

app = typer.Typer(name="alerts", help="Work through the alerts.", no_args_is_help=True)

_Alert = Annotated[str, typer.Argument(metavar="ALERT", help="An id from `lowtide alerts list`.")]
GroupsOption = Annotated[
    list[str] | None,
    typer.Option("--group", metavar="NAME", help="Only this account group. It may be repeated."),
]
OutcomeName = Literal[
    "needed_support", "already_supported", "false_alarm", "unreachable", "duplicate"
]
_HOURS = {"h": 1, "d": 24, "w": 168}


@app.command("list", epilog="Example: lowtide alerts list --unassigned")
def list_(
    view: Annotated[
        Literal["open", "snoozed", "closed"], typer.Option(help="Which alerts.")
    ] = "open",
    mine: Annotated[bool, typer.Option("--mine", help="Only those assigned to you.")] = False,
    unassigned: Annotated[
        bool, typer.Option("--unassigned", help="Only those that no one has.")
    ] = False,
    severity: Annotated[
        Literal["urgent", "high", "elevated"] | None, typer.Option(help="Only this severity.")
    ] = None,
    account: Annotated[str | None, typer.Option(metavar="ID", help="Only this person's.")] = None,
    groups: GroupsOption = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to show.")] = 50,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip.")] = 0,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """The queue: urgent first, then by risk."""
    from alerts import queue
    from lowtide.reports import casefile
    from store.casework import Selection, count

    if mine and unassigned:
        raise LowtideError("Give --mine or --unassigned, not both.")
    selection = Selection(
        view=view,
        assignee=actor(by) if mine else None,
        unassigned=unassigned,
        severity=severity,
        account=account,
    )
    with transaction() as (connection, now):
        page = queue.page(connection, selection, now, groups=groups, limit=limit, offset=offset)
        in_view = page.total or count(connection, Selection(view=view), now, None)
    if as_json:
        show_json(page.items)
    elif page.items:
        show_table(
            ("alert", "severity", "account", "risk now", "28 days", "age", "status", "assignee"),
            (
                (
                    *(item.alert.id, item.alert.severity, item.person.account),
                    casefile.risk_now(item.person),
                    casefile.bars([point.risk for point in item.risks]),
                    duration(now - item.alert.raised_at),
                    (item.alert.outcome or item.status)
                    + (", resolved" if item.alert.resolved_at else ""),
                    item.alert.assignee,
                )
                for item in page.items
            ),
        )
    if not in_view:
        say(f"No {view} alerts. `lowtide alerts summary` shows who cannot be scored.")
    elif not page.total:
        say(f"None of the {in_view:,} {view} alerts matches.")
    elif len(page.items) < page.total:
        say(f"Showing {len(page.items):,} of {page.total:,}. Use --limit and --offset for more.")


@app.command("show", epilog="Example: lowtide alerts show ALERT --posts")
def show_(
    alert: _Alert,
    posts: Annotated[
        bool, typer.Option("--posts", help="Also print the posts behind the risk days.")
    ] = False,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Why an alert was raised, and how the person has been since. The look is audited."""
    from alerts import cases
    from lowtide.reports import casefile

    with transaction() as (connection, now):
        case = cases.case(connection, alert, actor=actor(by), now=now)
        evidence = cases.evidence(connection, alert, actor=actor(by), now=now) if posts else None
    if as_json:
        show_json(vars(case) | (vars(evidence) if evidence else {}))
        return
    casefile.show_case(case, now)
    if evidence:
        casefile.show_evidence(evidence, case.profile.person.timezone)


@contextmanager
def _desk(by: str | None) -> Iterator["Desk"]:
    from alerts.desk import Desk

    with transaction() as (connection, now):
        yield Desk(connection, actor(by), now)


@app.command(epilog="Example: lowtide alerts ack ALERT")
def ack(alert: _Alert, by: ByOption = None) -> None:
    """Say that you have seen an alert. An urgent one then stops repeating."""
    with _desk(by) as desk:
        done = desk.acknowledge(alert)
    say(f"Acknowledged by {done.acknowledged_by}.")


@app.command(epilog="Example: lowtide alerts assign ALERT amina")
def assign(
    alert: _Alert,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Who takes it. By default, you.")
    ] = None,
    nobody: Annotated[bool, typer.Option("--nobody", help="Leave it unassigned.")] = False,
    by: ByOption = None,
) -> None:
    """Hand an alert to someone. That does not acknowledge it."""
    if nobody and name is not None:
        raise LowtideError("Give a name or --nobody, not both.")
    with _desk(by) as desk:
        done = desk.assign(alert, desk.actor if name is None and not nobody else name)
    say(f"Assigned to {done.assignee or 'no one'}.")


@app.command(epilog='Example: lowtide alerts note ALERT "Left a message; try again at 4"')
def note(
    alert: _Alert, text: Annotated[str, typer.Argument(metavar="TEXT")], by: ByOption = None
) -> None:
    """Leave a note for whoever comes next. The person can get it in their export."""
    with _desk(by) as desk:
        desk.note(alert, text)
    say("Noted.")


@app.command(epilog='Example: lowtide alerts snooze ALERT --for 3d --reason "Meeting Friday"')
def snooze(
    alert: _Alert,
    span: Annotated[
        str, typer.Option("--for", metavar="TIME", help="Such as 12h, 3d or 2w; at most 30d.")
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it can wait.")],
    by: ByOption = None,
) -> None:
    """Take an alert off the queue for a while, unless it escalates. Never an urgent one."""
    from alerts.wording import local_time

    typed = re.fullmatch(r"(\d{1,4}) ?(h|d|w)(?:ours?|ays?|eeks?)?", span.strip().lower())
    if not typed:
        raise LowtideError("Give --for in hours, days or weeks, as in 12h, 3d or 2w.")
    with _desk(by) as desk:
        done = desk.snooze(alert, timedelta(hours=int(typed[1]) * _HOURS[typed[2]]), reason)
    say(f"Snoozed until {local_time(done.snoozed_until)}.")


@app.command(epilog="Example: lowtide alerts wake ALERT")
def wake(alert: _Alert, by: ByOption = None) -> None:
    """End a snooze early."""
    with _desk(by) as desk:
        desk.wake(alert)
    say("It is on the queue.")


@app.command(epilog="Example: lowtide alerts close ALERT --outcome needed_support")
def close(
    alert: _Alert,
    outcome: Annotated[OutcomeName, typer.Option(help="What you found.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="Anything to add.")] = "",
    by: ByOption = None,
) -> None:
    """Take an alert off the queue, with what came of it. It returns if the episode escalates."""
    from store.coverage import Outcome

    with _desk(by) as desk:
        desk.close(alert, Outcome(outcome), note)
    say("Closed.")


@app.command(epilog="Example: lowtide alerts summary --weeks 4")
def summary(
    weeks: Annotated[int, typer.Option(min=1, max=520, help="How far back to look.")] = 12,
    groups: GroupsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Who can be scored, alerts a week, time to acknowledge, outcomes and precision."""
    from alerts import wording
    from lowtide.settings import load_settings
    from store import coverage

    settings = load_settings()
    days = settings.consent_warning_days
    with transaction(settings) as (connection, now):
        covered = coverage.coverage(connection, now, groups=groups, ending_days=days)
        work = coverage.workload(connection, now, groups=groups, weeks=weeks)
    if as_json:
        show_json({"coverage": covered, **vars(work)})
        return
    people = [(wording.STANDING_WORDS[each], n) for each, n in covered.standings.items() if n]
    show_table(("people", "count"), [*people, ("all", covered.accounts)])
    show()
    show(f"Consent ending within {days} days: {covered.consent_ending:,}")
    show(f"Handles waiting to be confirmed: {covered.unconfirmed_handles:,}")
    opened = ", ".join(f"{count:,} {severity}" for severity, count in covered.open_alerts.items())
    show(f"Open alerts: {opened}; {covered.unacknowledged:,} not acknowledged")
    show()
    by_week = ((week.monday, *week.alerts.values()) for week in work.weeks)
    show_table(("week of", *coverage.SEVERITIES), by_week)
    show()

    def waited(seconds: float | None) -> str | None:
        return None if seconds is None else duration(timedelta(seconds=seconds))

    columns = [
        (
            *(each.alerts, each.acknowledged),
            *(waited(each.median_wait_seconds), waited(each.p90_wait_seconds)),
            *each.outcomes.values(),
            right and f"{right.share:.0%} ({right.low:.0%}-{right.high:.0%})",
        )
        for each in work.handling
        for right in [each.precision]
    ]
    labels = (
        *("alerts", "acknowledged", "half within", "nine in ten within"),
        *wording.OUTCOME_WORDS.values(),
        "precision (95% interval)",
    )
    show_table(("", *(each.severity for each in work.handling)), zip(labels, *columns, strict=True))
