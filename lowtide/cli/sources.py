"""`lowtide sources`: follow people on Bluesky, Mastodon and X."""

from typing import Annotated

import typer

from alerts.amounts import duration, tally
from detectors.records.errors import LowtideError
from lowtide.cli.actor import ByOption, actor
from lowtide.cli.opening import transaction
from lowtide.cli.service import PortOption
from lowtide.cli.terminal import JsonOption, say, show, show_json, show_table

app = typer.Typer(
    name="sources", help="Follow people on Bluesky, Mastodon and X.", no_args_is_help=True
)

_MAX_REFERENCE = 500


@app.command(epilog="Example: lowtide sources run")
def run(metrics_port: PortOption = None) -> None:
    """Read the confirmed handles, as `lowtide run` does. A second process stands by."""
    from lowtide.feeds import following
    from lowtide.service import parts
    from lowtide.settings import load_settings

    settings = load_settings()
    with parts.running(settings, "sources", port=metrics_port) as part:
        following.serve(settings, part)


@app.command("list", epilog="Example: lowtide sources list --all")
def list_(
    every: Annotated[
        bool, typer.Option("--all", help="Show every handle, and not only those in trouble.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show how each source stands, and the handles that cannot be read."""
    from lowtide.feeds import source_states
    from lowtide.settings import load_settings

    settings = load_settings()
    with transaction(settings) as (connection, now):
        states = source_states.describe(settings, connection, now)
    if as_json:
        show_json(states)
        return
    show_table(
        ("source", "state", "handles", "last report", "faults so far"),
        (
            (
                state.platform,
                state.state,
                len(state.handles),
                f"{duration(now - state.seen_at)} ago" if state.seen_at else None,
                tally(state.faults) if state.faults else None,
            )
            for state in states
        ),
    )
    notes = [f"{state.platform}: {state.problem}" for state in states if state.problem]
    notes += [
        f"x: approval {given.reference}, recorded by {given.recorded_by} on "
        f"{given.recorded_at.date()}."
        for state in states
        if (given := state.approval) and given.reference
    ]
    for line in [""] * bool(notes) + notes:
        show(line)
    rows = [
        (
            each.account,
            state.platform,
            each.handle,
            f"{duration(now - each.read_through)} ago" if each.read_through else "not yet",
            each.problem,
        )
        for state in states
        for each in state.handles
        if every or each.problem
    ]
    if rows:
        show()
        show_table(("account", "source", "handle", "read up to", "problem"), rows)


@app.command(epilog='Example: lowtide sources approve "Letter from X of 2026-03-02, file DPO-17"')
def approve(
    reference: Annotated[
        str, typer.Argument(metavar="REFERENCE", help="The document, and where it is kept.")
    ],
    by: ByOption = None,
) -> None:
    """Record that X has approved this use in writing, which turns the X source on.

    X's terms forbid inferring health from its posts. A person's consent does not lift that ban.
    """
    from lowtide.settings import load_settings
    from store import approvals

    if not (0 < len(reference.strip()) <= _MAX_REFERENCE and reference.isprintable()):
        raise LowtideError(f"Name the document in one line of 1 to {_MAX_REFERENCE} characters.")
    settings = load_settings()
    with transaction(settings) as (connection, now):
        approvals.record(connection, reference.strip(), actor=actor(by), now=now)
    say("X's approval is recorded.")
    if not settings.x_bearer_token:
        say("The source also needs LOWTIDE_X_BEARER_TOKEN.")


@app.command(epilog="Example: lowtide sources revoke")
def revoke(by: ByOption = None) -> None:
    """Record that X's approval has ended, which turns the X source off."""
    from lowtide.feeds import platforms
    from lowtide.settings import load_settings
    from store import approvals

    settings = load_settings()
    with transaction(settings) as (connection, now):
        if not (approval := approvals.latest(connection)):
            raise LowtideError("No approval was ever recorded, so X is off already.")
        if approval.reference:
            approvals.record(connection, None, actor=actor(by), now=now)
    say("X is off. Unlink its handles, or their accounts' days go on waiting for it.")
    try:
        platforms.remove_x_rules(settings)
    except LowtideError as error:
        raise LowtideError(f"Our stream rules are still at X; run this again. {error}") from None
