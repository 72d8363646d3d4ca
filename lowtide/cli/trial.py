"""`lowtide trial`: hold back all but urgent alerts."""

from typing import Annotated

import typer

from lowtide.cli.actor import ByOption, actor
from lowtide.cli.opening import transaction
from lowtide.cli.terminal import JsonOption, say, show, show_json

app = typer.Typer(name="trial", help="Hold back all but urgent alerts.", no_args_is_help=True)


@app.command(epilog="Example: lowtide trial on")
def on(by: ByOption = None) -> None:
    """Send only urgent alerts. The rest still reach the queue."""
    from alerts import trial

    with transaction() as (connection, now):
        begun = trial.begin(connection, actor=actor(by), now=now)
    say(f"Trial mode is on{'' if begun else ' already'}: only urgent alerts are sent.")


@app.command(epilog="Example: lowtide trial off --no-send-open")
def off(
    send_open: Annotated[
        bool, typer.Option(help="Send the alerts held back that are neither resolved nor closed.")
    ] = True,
    by: ByOption = None,
) -> None:
    """Send every alert again."""
    from alerts import trial

    with transaction() as (connection, now):
        released = trial.end(connection, send_open=send_open, actor=actor(by), now=now)
    if released is None:
        say("Trial mode is off already.")
    else:
        say(f"Trial mode is off. Alerts from the trial that will now be sent: {released:,}.")


@app.command("show", epilog="Example: lowtide trial show --json")
def show_(as_json: JsonOption = False) -> None:
    """Say whether trial mode is on."""
    from alerts.wording import local_time
    from store import trial

    with transaction() as (connection, _):
        since = trial.since(connection)
    if as_json:
        show_json({"on": since is not None, "since": since})
    else:
        show(f"On since {local_time(since)}." if since else "Off.")
