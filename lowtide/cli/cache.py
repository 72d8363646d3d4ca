"""`lowtide cache`: the encoded posts that `train` and `evaluate` keep between runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from lowtide.cli.terminal import JsonOption, show, show_json, show_table

if TYPE_CHECKING:
    from lowtide.research.cache import Cache

app = typer.Typer(name="cache", help="Encoded research posts.", no_args_is_help=True)


def _cache() -> "Cache":
    from lowtide.research.cache import FOLDER, Cache
    from lowtide.settings import load_settings

    return Cache(load_settings().folder(FOLDER))


@app.command("list", epilog="Example: lowtide cache list")
def list_(as_json: JsonOption = False) -> None:
    """Show how much is kept from each reader."""
    holdings = _cache().holdings()
    if as_json:
        show_json(holdings)
    else:
        rows = ((h.reading, f"{h.accounts:,}", f"{h.bytes / 1e6:,.1f}") for h in holdings)
        show_table(("reading", "accounts", "MB"), rows)


@app.command(epilog="Example: lowtide cache purge --account a1")
def purge(
    accounts: Annotated[
        list[str] | None,
        typer.Option("--account", metavar="ID", help="Only this account. Repeatable."),
    ] = None,
) -> None:
    """Remove encoded posts: all of them, or those of someone who has withdrawn."""
    if not accounts:
        show(f"Removed the encoded posts of every account: {_cache().purge():,}.")
        return
    removed = _cache().forget(accounts)
    for account in accounts:
        show(f"{account}: {'removed' if account in removed else 'nothing was kept'}.")
