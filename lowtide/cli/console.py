"""`lowtide console`: the web console for support staff."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command(epilog="Example: LOWTIDE_CONSOLE_PORT=8080 lowtide console")
def console(
    wait: Annotated[
        bool,
        typer.Option("--wait", help="Wait for a busy port or the database, instead of failing."),
    ] = False,
) -> None:
    """Serve the console for support staff. `lowtide run` serves it too."""
    from lowtide.console import serving
    from lowtide.service import parts
    from lowtide.settings import load_settings

    settings = load_settings()
    listener = None if wait else serving.listen(settings)
    with parts.running(settings, "console", wait=wait) as part:
        serving.serve(settings, part, listener)
