"""`lowtide accounts`: the people who agreed to be monitored."""

from typing import TYPE_CHECKING, Annotated

import typer

from detectors.records.errors import LowtideError
from lowtide.cli import enrolment, handles
from lowtide.cli.actor import ByOption, YesOption, actor, make_sure
from lowtide.cli.alerts import GroupsOption
from lowtide.cli.enrolment import Account
from lowtide.cli.opening import opened, transaction
from lowtide.cli.terminal import JsonOption, say, show, show_json, show_table

if TYPE_CHECKING:
    from store.handles import Handle

app = typer.Typer(
    name="accounts", help="Enrol people and keep their consent.", no_args_is_help=True
)
app.add_typer(enrolment.commands)
app.add_typer(handles.commands)


@app.command("list", epilog="Example: lowtide accounts list --standing quiet")
def list_(
    standing: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Only scored, warming_up, quiet, other_language, stale, unlinked, not_started, "
            "paused or consent_ended.",
        ),
    ] = None,
    ending: Annotated[
        bool, typer.Option("--ending", help="Only those whose consent ends soon.")
    ] = False,
    groups: GroupsOption = None,
    limit: Annotated[int | None, typer.Option(min=1, max=10**9, help="At most so many.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Everyone enrolled, with their risk or the reason that they have none."""
    from alerts.wording import local_time
    from lowtide.settings import load_settings
    from store import people
    from store.standing import Standing

    if standing is not None and standing not in list(Standing):
        raise LowtideError(f"--standing must be one of {', '.join(Standing)}.")
    settings = load_settings()
    with transaction(settings) as (connection, now):
        found = people.roster(
            connection,
            now,
            groups=groups,
            standing=Standing(standing) if standing else None,
            ending_days=settings.consent_warning_days if ending else None,
            limit=limit,
        )
    if as_json:
        show_json(found)
    elif found:
        show_table(
            ("account", "standing", "risk", "last post", "group", "timezone", "consent until"),
            (
                (
                    *(each.account, each.standing),
                    None if each.risk is None else f"{each.risk:.2f}",
                    *(each.last_post_day, each.group, each.timezone),
                    local_time(each.consent_until, each.timezone),
                )
                for each in found
            ),
        )
    else:
        narrowed = standing or ending or groups
        say(
            "No account matches." if narrowed else "No one is enrolled. See `lowtide accounts add`."
        )


@app.command("show", epilog="Example: lowtide accounts show s-104")
def show_(account: Account, by: ByOption = None, as_json: JsonOption = False) -> None:
    """Someone's consent, handles, course and latest alert. The look is audited."""
    from alerts import cases
    from alerts.wording import local_time
    from lowtide.reports.casefile import line, show_profile, show_reasons
    from store import audit, handles

    with transaction() as (connection, now):
        profile = cases.profile(connection, account, actor=actor(by), now=now)
        linked = handles.of_account(connection, profile.person.id)
        ledger = audit.entries(connection, account=account, action="consent")
    if as_json:
        show_json(vars(profile) | {"handles": linked, "ledger": ledger})
        return
    person, zone = profile.person, profile.person.timezone
    line("Account", person.account)
    line("Group", person.group or "none")
    line("Time zone", zone or "unknown, so days are in UTC")
    end = f"until {local_time(person.consent_until, zone)}" if person.consent_until else "no end"
    line("Consent", f"{person.consent_ref}, from {local_time(person.consent_from, zone)}, {end}")
    sources = person.consent_sources
    line("Sources", "all" if sources is None else ", ".join(sources) or "none")
    line("Ledger", *(f"{local_time(e.at)}  {e.action} by {e.actor}" for e in ledger))
    line("Handles", *map(_handle_words, linked) if linked else ["none"])
    latest = profile.alerts[0] if profile.alerts else None
    if latest:
        show()
        line("Latest alert", f"{latest.id}, {latest.severity}, {latest.status(now)}")
        show_reasons(latest)
    show_profile(profile, latest)


def _handle_words(handle: "Handle") -> str:
    state = "not confirmed, so not read"
    if handle.confirmed_at:
        state = f"confirmed by {handle.confirmed_by} ({handle.staff_check or 'code in profile'})"
    return f"{handle.platform} {handle.handle}: {state}"


@app.command(epilog="Example: lowtide accounts pause s-104")
def pause(account: Account, by: ByOption = None) -> None:
    """Stop reading someone's posts. What they write meanwhile is never read."""
    _set_paused(account, True, by)


@app.command(epilog="Example: lowtide accounts resume s-104")
def resume(account: Account, by: ByOption = None) -> None:
    """Read someone's posts again, from now on."""
    _set_paused(account, False, by)


def _set_paused(account: str, paused: bool, by: str | None) -> None:
    from lowtide.people import consent

    with transaction() as (connection, now):
        changed = consent.set_paused(connection, account, paused, actor=actor(by), now=now)
    if paused:
        say(
            f"{account} is {'now' if changed else 'already'} paused. Open alerts stay on the queue."
        )
    else:
        say(f"{account} is {'no longer' if changed else 'not'} paused.")


@app.command(epilog="Example: lowtide accounts export s-104 > s-104.json")
def export(account: Account, by: ByOption = None) -> None:
    """Print all that is held about someone, posts and staff notes included, as JSON."""
    from lowtide.people import consent

    with transaction() as (connection, now):
        held = consent.export(connection, account, actor=actor(by), now=now)
    show_json(held)


@app.command(epilog="Example: lowtide accounts withdraw s-104 --yes")
def withdraw(
    account: Account,
    yes: YesOption = False,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """End someone's consent, erase all that is held about them and print a receipt."""
    from alerts.wording import local_time
    from lowtide.people import withdrawal
    from lowtide.reports.casefile import line

    make_sure(yes, f"This erases all that is held about {account}, open alerts included.")
    with opened() as (settings, database, now):
        receipt = withdrawal.withdraw(settings, database, account, actor=actor(by), now=now)
    if as_json:
        show_json(receipt)
    else:
        line("Receipt", receipt.receipt)
        line("Account", receipt.account)
        line("Withdrawn", f"{local_time(receipt.withdrawn_at)}, recorded by {receipt.by}")
        line("Rows erased", *(f"{count:,} in {table}" for table, count in receipt.erased.items()))
        line("Endpoints to tell", ", ".join(receipt.told) or "none")
        line("What remains", *receipt.remains)
    if receipt.open_alerts:
        say(
            f"Alerts that were still open: {', '.join(receipt.open_alerts)}. Tell whoever had them."
        )
