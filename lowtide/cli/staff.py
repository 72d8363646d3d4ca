"""`lowtide staff`: who may use the console."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from detectors.records.errors import LowtideError
from lowtide.cli.actor import ByOption, actor
from lowtide.cli.opening import transaction
from lowtide.cli.terminal import JsonOption, say, show, show_json, show_table

if TYPE_CHECKING:
    from lowtide.console.members import Office
    from store.staff import Member, Role

app = typer.Typer(name="staff", help="Say who may use the console.", no_args_is_help=True)

_Name = Annotated[str, typer.Argument(metavar="NAME", help="The name that they sign in with.")]
_Roles = Annotated[
    list[str] | None,
    typer.Option(
        "--role",
        metavar="ROLE",
        help="counsellor (alerts and posts), coordinator (alerts, no posts) or admin (the audit "
        "log, no alerts). It may be repeated.",
    ),
]
_Groups = Annotated[
    list[str] | None,
    typer.Option("--group", metavar="NAME", help="A group that they see. It may be repeated."),
]
_AllGroups = Annotated[bool, typer.Option("--all-groups", help="They see every account.")]


@app.command(epilog="Example: lowtide staff add amina --role counsellor --group north")
def add(
    name: _Name,
    role: _Roles = None,
    group: _Groups = None,
    all_groups: _AllGroups = False,
    by: ByOption = None,
) -> None:
    """Add a member of staff. They have no password until they, or you, choose one."""
    from lowtide.settings import load_settings

    with _office(by) as office:
        member = office.add(name, _roles(role or []), _groups(group, all_groups, ()))
    say(f"Added {_described(member)}")
    if not load_settings().console_proxy_header:
        say(f"Let them choose a password with: lowtide staff link {member.name}")


@app.command("list", epilog="Example: lowtide staff list --json")
def list_(as_json: JsonOption = False) -> None:
    """List the staff, with what each may do and see."""
    from alerts.wording import local_time
    from store import staff

    with transaction() as (connection, _):
        members = staff.every(connection)
    if as_json:
        show_json(members)
    elif members:
        show_table(
            ("name", "roles", "sees", "state", "last signed in"),
            (
                (
                    *(each.name, ", ".join(each.roles), _seen(each)),
                    "disabled"
                    if each.disabled
                    else "ready"
                    if each.has_password
                    else "no password",
                    local_time(each.signed_in_at),
                )
                for each in members
            ),
        )
    else:
        say("There are no staff, so no one can sign in. See `lowtide staff add --help`.")


@app.command(epilog="Example: lowtide staff update amina --group north --group south")
def update(
    name: _Name,
    role: _Roles = None,
    group: _Groups = None,
    all_groups: _AllGroups = False,
    by: ByOption = None,
) -> None:
    """Replace someone's roles, groups or both. It holds from their next page on."""
    if not (role or group or all_groups):
        raise LowtideError("Give --role, --group or --all-groups.")
    with _office(by) as office:
        was = office.find(name)
        roles = _roles(role) if role else was.roles
        member = office.set_access(name, roles, _groups(group, all_groups, was.groups))
    say(f"Updated {_described(member)}")


@app.command(epilog="Example: lowtide staff password amina < secret.txt")
def password(name: _Name, by: ByOption = None) -> None:
    """Set someone's password, asked for or read from standard input. It signs them out."""
    if sys.stdin.isatty():
        chosen = typer.prompt("New password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        chosen = sys.stdin.readline(4096).rstrip("\r\n")
    with _office(by) as office:
        member = office.set_password(name, chosen)
    say(f"The password of {member.name} is set.")


@app.command(epilog="Example: lowtide staff link amina --hours 24")
def link(
    name: _Name,
    hours: Annotated[int, typer.Option(min=1, max=168, help="How long it can be used for.")] = 1,
    by: ByOption = None,
) -> None:
    """Print a link that signs someone in once, and lets them choose a password."""
    from lowtide.settings import load_settings

    settings = load_settings()
    if settings.console_proxy_header:
        raise LowtideError("Staff sign in through the proxy, so links are off.")
    if not settings.console_url:
        raise LowtideError("The console's port is not fixed. Set LOWTIDE_CONSOLE_URL for the link.")
    with _office(by) as office:
        url = office.link(name, settings.console_url, timedelta(hours=hours))
    say(f"Whoever has this link can sign in as {name}, once, in the next {hours} h:")
    show(url)


@app.command(epilog="Example: lowtide staff disable amina")
def disable(name: _Name, by: ByOption = None) -> None:
    """Sign someone out everywhere, and keep them out."""
    from store import casework

    with _office(by) as office:
        member = office.set_disabled(name, True)
        theirs = (casework.Selection(view=v, assignee=member.name) for v in ("open", "snoozed"))
        held = sum(casework.count(office.connection, each, office.now, None) for each in theirs)
    say(f"Disabled {member.name}.")
    if held:
        say(f"Alerts still assigned to them: {held:,}. Hand them on with `lowtide alerts assign`.")


@app.command(epilog="Example: lowtide staff enable amina")
def enable(name: _Name, by: ByOption = None) -> None:
    """Let someone who was disabled sign in again."""
    with _office(by) as office:
        member = office.set_disabled(name, False)
    say(f"Enabled {_described(member)}")


@app.command("sign-out", epilog="Example: lowtide staff sign-out amina")
def sign_out(name: _Name, by: ByOption = None) -> None:
    """End all of someone's sessions and links, as when a phone is lost."""
    with _office(by) as office:
        member = office.sign_out(name)
    say(f"Signed {member.name} out everywhere.")


@contextmanager
def _office(by: str | None) -> Iterator["Office"]:
    from lowtide.console.members import Office

    with transaction() as (connection, now):
        yield Office(connection, actor(by), now)


def _roles(names: list[str]) -> tuple["Role", ...]:
    from store.staff import Role

    if not names or not set(names) <= set(Role):
        raise LowtideError(f"Give one or more of: {', '.join(f'--role {each}' for each in Role)}.")
    return tuple(map(Role, names))


def _groups(
    named: list[str] | None, every: bool, otherwise: tuple[str, ...] | None
) -> tuple[str, ...] | None:
    if named and every:
        raise LowtideError("Give --group or --all-groups, not both.")
    return tuple(named) if named else None if every else otherwise


def _seen(member: "Member") -> str:
    return "all groups" if member.groups is None else ", ".join(member.groups)


def _described(member: "Member") -> str:
    return f"{member.name}: {' and '.join(member.roles)}, for {_seen(member)}."
