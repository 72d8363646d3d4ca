"""`lowtide routes`: which alerts go to which endpoint, when, and who comes next."""

from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from detectors.records.errors import LowtideError
from lowtide.cli.actor import ByOption, actor
from lowtide.cli.opening import transaction
from lowtide.cli.terminal import JsonOption, say, show_json, show_table

if TYPE_CHECKING:
    from store.database import Connection

app = typer.Typer(
    name="routes",
    help="Which alerts go to which endpoint, at what hours, and who comes next.",
    no_args_is_help=True,
)


class Level(StrEnum):
    URGENT = "urgent"
    HIGH = "high"
    ELEVATED = "elevated"


class Part(StrEnum):
    GROUP = "group"
    HOURS = "hours"
    OUT_OF_HOURS = "out-of-hours"
    NEXT = "next"


_CLEARS = {
    Part.GROUP: ("groups",),
    Part.HOURS: ("hours", "timezone", "out_of_hours"),
    Part.OUT_OF_HOURS: ("out_of_hours",),
    Part.NEXT: ("next_contact",),
}

Name = Annotated[str, typer.Argument(help="The route's name.")]
SeverityOption = Annotated[
    list[Level] | None,
    typer.Option(metavar="LEVEL", help="Only urgent, high or elevated. Repeat it for more."),
]
GroupOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Only this group of accounts. Repeat it for more."),
]
StandbyOption = Annotated[
    bool, typer.Option("--standby", help="Take only what another route passes on.")
]
HoursOption = Annotated[
    str | None, typer.Option(help="Cover hours, such as 'mon-fri 09:00-17:00, sat 10:00-14:00'.")
]
ZoneOption = Annotated[str | None, typer.Option(help="The time zone of the cover hours.")]
OutOfHoursOption = Annotated[
    str | None, typer.Option(metavar="ROUTE", help="Who takes over outside the cover hours.")
]
NextOption = Annotated[
    str | None,
    typer.Option("--next", metavar="ROUTE", help="Who gets an urgent alert that is not answered."),
]
WaitOption = Annotated[
    int | None, typer.Option(metavar="MINUTES", help="How long to wait for that; at first 15.")
]


def severities(chosen: list[Level] | None, standby: bool) -> list[str]:
    if standby and chosen:
        raise LowtideError("Give --severity or --standby, not both.")
    return [] if standby else [level.value for level in Level if level in (chosen or Level)]


def gaps(connection: "Connection") -> list[str]:
    """Warnings about the routes as they now stand."""
    from alerts import routing
    from store import routes

    in_use = routes.groups_in_use(connection)
    named = {group for route in routes.load(connection).values() for group in route.groups or ()}
    found = [f"No account is in the group {group} yet." for group in sorted(named - set(in_use))]
    if not routing.has_urgent_route(connection):
        return [*found, "Warning: urgent alerts have no route."]
    return found + [f"Warning: {gap}" for gap in routing.urgent_gaps(connection)]


def _given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


@app.command(epilog="Example: lowtide routes add wards --to pager --severity urgent --group wards")
def add(
    name: Name,
    to: Annotated[str, typer.Option(metavar="ENDPOINT", help="Where it goes.")],
    severity: SeverityOption = None,
    group: GroupOption = None,
    standby: StandbyOption = False,
    hours: HoursOption = None,
    timezone: ZoneOption = None,
    out_of_hours: OutOfHoursOption = None,
    next_contact: NextOption = None,
    wait: WaitOption = None,
    by: ByOption = None,
) -> None:
    """Add a further route to an endpoint. Each endpoint starts with one under its own name."""
    from alerts import routes
    from store.routes import Route

    route = Route(
        name=name,
        endpoint=to,
        severities=severities(severity, standby),
        groups=group or None,
        hours=hours,
        timezone=timezone,
        out_of_hours=out_of_hours,
        next_contact=next_contact,
        **_given(wait_minutes=wait),
    )
    with transaction() as (connection, now):
        routes.add(connection, route, actor=actor(by), now=now)
        warnings = gaps(connection)
    for line in (f"Added {name}.", *warnings):
        say(line)


@app.command(
    "set",
    epilog="Example: lowtide routes set desk --hours 'mon-fri 09:00-17:00' "
    "--timezone Europe/London --out-of-hours night --next lead",
)
def set_(
    name: Name,
    to: Annotated[str | None, typer.Option(metavar="ENDPOINT", help="Where it goes.")] = None,
    severity: SeverityOption = None,
    group: GroupOption = None,
    standby: StandbyOption = False,
    hours: HoursOption = None,
    timezone: ZoneOption = None,
    out_of_hours: OutOfHoursOption = None,
    next_contact: NextOption = None,
    wait: WaitOption = None,
    clear: Annotated[
        list[Part] | None,
        typer.Option(metavar="PART", help="Take away group, hours, out-of-hours or next."),
    ] = None,
    by: ByOption = None,
) -> None:
    """Change a route. What is not given stays as it is."""
    from alerts import routes

    changes = dict.fromkeys(field for part in clear or () for field in _CLEARS[part]) | _given(
        endpoint=to,
        severities=severities(severity, standby) if severity or standby else None,
        groups=group or None,
        hours=hours,
        timezone=timezone,
        out_of_hours=out_of_hours,
        next_contact=next_contact,
        wait_minutes=wait,
    )
    if not changes:
        raise LowtideError("Say what to change. See: lowtide routes set --help")
    with transaction() as (connection, now):
        routes.change(connection, name, changes, actor=actor(by), now=now)
        warnings = gaps(connection)
    for line in (f"Changed {name}.", *warnings):
        say(line)


@app.command(epilog="Example: lowtide routes remove wards")
def remove(name: Name, by: ByOption = None) -> None:
    """Remove a route. Its endpoint stays."""
    from alerts import routes

    with transaction() as (connection, now):
        routes.remove(connection, [name], actor=actor(by), now=now)
        warnings = gaps(connection)
    for line in (f"Removed {name}.", *warnings):
        say(line)


@app.command("list", epilog="Example: lowtide routes list --json")
def list_(as_json: JsonOption = False) -> None:
    """List the routes."""
    from store import routes

    with transaction() as (connection, _):
        known = list(routes.load(connection).values())
        warnings = gaps(connection)
    rows = (
        (
            *(each.name, each.endpoint, ",".join(each.severities) or "standby"),
            ",".join(each.groups or ["all"]),
            f"{each.hours} {each.timezone}" if each.hours else "always",
            *(each.out_of_hours, each.next_contact, f"{each.wait_minutes} min"),
        )
        for each in known
    )
    if as_json:
        show_json(known)
    else:
        show_table(("name", "to", "takes", "groups", "hours", "out of hours", "next", "wait"), rows)
    for line in warnings:
        say(line)


@app.command(epilog="Example: lowtide routes test --severity urgent --at 2026-12-25T03:00Z")
def test(
    severity: Annotated[Level, typer.Option(help="The alert's severity.")] = Level.URGENT,
    group: Annotated[str | None, typer.Option(help="The account's group.")] = None,
    at: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%dT%H:%M%z", "%Y-%m-%dT%H:%M:%S%z"],
            metavar="TIME",
            help="When, with its offset. By default now.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show who would get an alert and when, if no one answered. Nothing is sent."""
    from alerts.routing import Rota

    if at and not 2000 <= at.year < 3000:
        raise LowtideError("Give --at a time from the years 2000 to 2999.")
    with transaction() as (connection, now):
        turns = Rota.load(connection).forecast(severity.value, group, at or now)
    if not turns:
        raise LowtideError("That alert would reach no one. Add a route: lowtide routes add --help")
    if as_json:
        show_json([{"at": when, "endpoint": endpoint} for when, endpoint in turns])
    else:
        show_table(("at", "endpoint"), ((f"{when:%a %F %H:%M%z}", name) for when, name in turns))
