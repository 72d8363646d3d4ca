"""`lowtide accounts link`, `confirm` and `unlink`."""

from typing import Annotated

import typer

from detectors.records.errors import LowtideError
from lowtide.cli.actor import ByOption, actor
from lowtide.cli.enrolment import Account
from lowtide.cli.opening import transaction
from lowtide.cli.terminal import JsonOption, say, show, show_json

commands = typer.Typer()

_Platform = Annotated[str, typer.Argument(metavar="PLATFORM", help="bluesky, mastodon or x.")]
_Handle = Annotated[
    str, typer.Argument(metavar="HANDLE", help="The handle, or a link to its profile.")
]


@commands.command(epilog="Example: lowtide accounts link s-104 bluesky kit.bsky.social")
def link(
    account: Account,
    platform: _Platform,
    handle: _Handle,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a handle to an account, and print its one-time code. It is inactive until confirmed."""
    from lowtide import linking

    with transaction() as (connection, now):
        linked = linking.link(connection, account, platform, handle, actor=actor(by), now=now)
    if as_json:
        show_json(linked)
    elif linked.code:
        show(linked.code)
        say(
            f"{linked.handle} is not read yet. Ask the person to put this code in their profile "
            f"within {linking.CODE_LIFE.days} days, then run `lowtide accounts confirm`."
        )
    else:
        say(f"{linked.handle} is already confirmed.")


@commands.command(
    epilog='Example: lowtide accounts confirm s-104 bluesky kit.bsky.social --checked "Showed me '
    'the app, signed in"'
)
def confirm(
    account: Account,
    platform: _Platform,
    handle: _Handle,
    profile: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The text of the profile, pasted with the code in it."),
    ] = None,
    checked: Annotated[
        str | None,
        typer.Option(metavar="HOW", help="In place of the code: how you made sure it is theirs."),
    ] = None,
    by: ByOption = None,
) -> None:
    """Make a handle active, by the code in its profile or by a check that is recorded."""
    from lowtide import linking

    if (profile is None) == (checked is None):
        raise LowtideError("Give either --profile with the profile's text, or --checked.")
    activate = linking.confirm_by_staff if profile is None else linking.confirm_by_code
    with transaction() as (connection, now):
        linked = linking.linked(connection, account, platform, handle)
        activate(connection, linked, profile or checked or "", actor=actor(by), now=now)
    say(f"{linked.handle} is confirmed for {account}.")


@commands.command(epilog="Example: lowtide accounts unlink s-104 bluesky kit.bsky.social")
def unlink(account: Account, platform: _Platform, handle: _Handle, by: ByOption = None) -> None:
    """Stop following a handle. Posts that were already read stay until they leave the window."""
    from lowtide import linking

    with transaction() as (connection, now):
        linked = linking.linked(connection, account, platform, handle)
        linking.unlink(connection, linked, actor=actor(by), now=now)
    say(f"{linked.handle} is no longer linked.")
