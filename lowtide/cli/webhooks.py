"""`lowtide webhooks`: the endpoints that alerts go to."""

import sys
from datetime import timedelta
from enum import StrEnum
from typing import Annotated

import typer

from detectors.records.errors import LowtideError
from lowtide.cli.actor import ByOption, actor
from lowtide.cli.opening import opened, transaction
from lowtide.cli.routes import GroupOption, SeverityOption, StandbyOption, gaps, severities
from lowtide.cli.terminal import JsonOption, say, show, show_json, show_table

app = typer.Typer(
    name="webhooks",
    help="Where alerts go: signed webhooks, Slack, Teams, PagerDuty and email.",
    no_args_is_help=True,
)


class Channel(StrEnum):
    WEBHOOK = "webhook"
    SLACK = "slack"
    TEAMS = "teams"
    PAGERDUTY = "pagerduty"
    EMAIL = "email"


class State(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"
    WITHHELD = "withheld"
    WAITING = "waiting"
    HELD = "held"
    HISTORY = "history"
    REMOVED = "removed"


Name = Annotated[str, typer.Argument(help="The endpoint's name.")]
OperatorOption = Annotated[
    bool | None,
    typer.Option(
        "--digest/--no-digest",
        help="Also send the daily digest and operator notices. On at first for chat and email.",
    ),
]


def _ask(what: str) -> str:
    """Read a secret from standard input, which keeps it out of the shell's history."""
    if sys.stdin.isatty():
        return str(typer.prompt(what, hide_input=True, err=True)).strip()
    return sys.stdin.readline(10_000).strip()


@app.command(epilog="Example: lowtide webhooks add https://example.org/hooks/lowtide")
def add(
    url: Annotated[
        str, typer.Argument(help="An https:// or mailto: URL, or - to read it from standard input.")
    ],
    name: Annotated[str | None, typer.Option(help="What listings and logs call it.")] = None,
    channel: Annotated[
        Channel | None,
        typer.Option(help="Signed JSON, unless the URL is Slack's, PagerDuty's or mailto:."),
    ] = None,
    severity: SeverityOption = None,
    group: GroupOption = None,
    standby: StandbyOption = False,
    operator: OperatorOption = None,
    by: ByOption = None,
) -> None:
    """Add an endpoint that gets every alert, and print its signing secret once."""
    from alerts import endpoints, urls
    from lowtide.service.dispatching import send_options
    from lowtide.settings import load_settings
    from store.endpoints import same_place

    url = _ask("URL") if url == "-" else url
    kind = urls.check(url, channel and channel.value)
    options = send_options(load_settings())
    if kind == "email":
        options.mail_server()
    key = _ask("Integration key") if kind == "pagerduty" else None
    with transaction() as (connection, now):
        added = endpoints.register(
            connection,
            url,
            name=name,
            channel=kind,
            routing_key=key,
            operator=operator,
            severities=severities(severity, standby),
            groups=group,
            actor=actor(by),
            now=now,
        )
        twins = same_place(connection, added.name)
        warnings = gaps(connection)
    say(f"Added {added.name}. Try it with: lowtide webhooks test {added.name}")
    for twin in twins:
        say(f"Warning: {twin} has the same URL, so an alert that both take arrives twice.")
    for warning in warnings:
        say(warning)
    if added.secret:
        say("Its signing secret is shown only this once:")
        show(added.secret)
    elif not options.console_url:
        say("Set console_url for its messages to link to the console.")


@app.command("list", epilog="Example: lowtide webhooks list --json")
def list_(as_json: JsonOption = False) -> None:
    """List the endpoints and how each is faring. URLs and secrets are never shown."""
    from alerts.wording import local_time
    from store import endpoints

    with transaction() as (connection, _):
        known = list(endpoints.load(connection).values())
    if as_json:
        return show_json(known)
    if not known:
        return say("There are no endpoints. Add one with: lowtide webhooks add URL")
    rows = (
        (
            each.name,
            each.channel,
            "yes" if each.operator else "no",
            "disabled" if each.disabled_at else "failing" if each.failing_since else "active",
            local_time(each.delivered_at),
            each.problem,
        )
        for each in known
    )
    return show_table(("name", "channel", "digest", "state", "last delivery", "problem"), rows)


@app.command(epilog="Example: lowtide webhooks test webhook-1")
def test(name: Name) -> None:
    """Send a test message now, and fail if it does not arrive."""
    from alerts import endpoints
    from alerts.sending import Sender
    from lowtide.service.dispatching import send_options

    with opened() as (settings, database, now):
        endpoints.probe(database, Sender(send_options(settings)), name, now)
    say(f"{name} accepted the test.")


@app.command(epilog="Example: lowtide webhooks rotate webhook-1 --overlap 0")
def rotate(
    name: Name,
    overlap: Annotated[
        int, typer.Option(min=0, max=720, metavar="HOURS", help="How long the old one also signs.")
    ] = 24,
    by: ByOption = None,
) -> None:
    """Print a new signing secret once. For PagerDuty, ask for the new integration key."""
    from alerts import endpoints

    with transaction() as (connection, _):
        channel = endpoints.find(connection, name).channel
    key = _ask("Integration key") if channel == "pagerduty" else None
    with transaction() as (connection, now):
        old_for = timedelta(hours=overlap)
        secret = endpoints.rotate(
            connection, name, overlap=old_for, routing_key=key, actor=actor(by), now=now
        )
    if secret is None:
        return say(f"{name} has its new key.")
    say(f"The old secret also signs for {overlap} h. The new one is shown only this once:")
    return show(secret)


@app.command("set", epilog="Example: lowtide webhooks set webhook-1 --digest")
def set_(
    name: Name,
    url: Annotated[
        str | None, typer.Option(help="A new URL, or - to read it from standard input.")
    ] = None,
    operator: OperatorOption = None,
    by: ByOption = None,
) -> None:
    """Change an endpoint. It keeps its secret, its routes and all that waits for it."""
    from alerts import endpoints

    if url is None and operator is None:
        raise LowtideError("Give --url, --digest or --no-digest. For the rest see: lowtide routes")
    url = _ask("URL") if url == "-" else url
    with transaction() as (connection, now):
        endpoints.change(connection, name, url=url, operator=operator, actor=actor(by), now=now)
    say(f"Changed {name}.")


@app.command(epilog="Example: lowtide webhooks enable webhook-1")
def enable(name: Name, by: ByOption = None) -> None:
    """Use a disabled endpoint again, and retry at once what waits for a failing one."""
    from alerts import endpoints

    with transaction() as (connection, now):
        endpoints.enable(connection, name, actor=actor(by), now=now)
    say(f"Enabled {name}.")


@app.command(epilog="Example: lowtide webhooks remove webhook-1")
def remove(name: Name, by: ByOption = None) -> None:
    """Remove an endpoint and its routes. Alerts that only it was to get wait for another."""
    from alerts import endpoints

    with transaction() as (connection, now):
        endpoints.remove(connection, name, actor=actor(by), now=now)
        warnings = gaps(connection)
    for line in (f"Removed {name}.", *warnings):
        say(line)


@app.command(epilog="Example: lowtide webhooks deliveries --state pending")
def deliveries(
    about: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Only this alert or notice.")
    ] = None,
    endpoint: Annotated[str | None, typer.Option(help="Only this endpoint.")] = None,
    state: Annotated[State | None, typer.Option(help="Only this state.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many of the latest.")] = 50,
    as_json: JsonOption = False,
) -> None:
    """List what was sent, what is on its way, and what was not sent and why."""
    from alerts import endpoints
    from alerts.wording import local_time
    from store import dispatches

    with transaction() as (connection, now):
        if endpoint is not None:
            endpoints.find(connection, endpoint)
        found = dispatches.find(
            connection,
            now,
            about=about,
            endpoint=endpoint,
            state=state and state.value,
            limit=limit,
        )
    if as_json:
        return show_json(found)
    rows = (
        (
            *(local_time(each.written_at), each.id, each.type, each.account, each.endpoint),
            *(each.state, each.attempts, local_time(each.due_at), each.reason),
        )
        for each in found
    )
    headings = ("written", "id", "type", "account", "endpoint", "state", "tries", "due", "reason")
    return show_table(headings, rows)


@app.command(epilog="Example: lowtide webhooks redeliver --failed")
def redeliver(
    ids: Annotated[list[str] | None, typer.Argument(help="Ids of notices or of alerts.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="All that was given up on.")] = False,
    to: Annotated[str | None, typer.Option(help="Send to this endpoint instead.")] = None,
    by: ByOption = None,
) -> None:
    """Send notices again, each under the id that it had."""
    from alerts import redelivery

    if not ids and not failed:
        raise LowtideError("Give the id of a notice or an alert, or --failed.")
    with transaction() as (connection, now):
        count = redelivery.redeliver(
            connection, ids or [], failed=failed, to=to, actor=actor(by), now=now
        )
    say(f"Queued {count:,}. The running monitor sends them, as does: lowtide run --once")


@app.command(epilog="Example: lowtide webhooks schema > lowtide.schema.json")
def schema() -> None:
    """Print the JSON Schema of the webhook bodies."""
    from alerts import payloads

    show_json(payloads.schema())
