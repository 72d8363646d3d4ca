"""`lowtide webhooks`: the endpoints that alerts go to."""

import sys
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

import typer

from lowtide.cli.actor import ByOption, actor
from lowtide.cli.routes import GroupOption, SeverityOption, StandbyOption, severities, transaction
from lowtide.cli.terminal import say, show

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
    from lowtide.dispatching import send_options
    from lowtide.settings import load_settings

    url = _ask("URL") if url == "-" else url
    kind = urls.check(url, channel and channel.value)
    options = send_options(load_settings())
    if kind == "email":
        options.mail_server()
    key = _ask("Integration key") if kind == "pagerduty" else None
    with transaction() as connection:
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
            now=datetime.now(UTC),
        )
    say(f"Added {added.name}. Try it with: lowtide webhooks test {added.name}")
    if added.secret:
        say("Its signing secret is shown only this once:")
        show(added.secret)
    elif not options.console_url:
        say("Set console_url for its messages to link to the console.")
