"""Output for commands: data on standard output, the rest on standard error, all of it as text."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for other programs.")]


def printable(line: str) -> str:
    """Spell out control characters, so that no one's text can drive the terminal."""
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def show(line: str = "") -> None:
    """Print a line of the result."""
    typer.echo(printable(line))


def say(line: str) -> None:
    """Print a line of progress, a tally or an error."""
    typer.echo(printable(line), err=True)


def show_json(value: object, indent: int | None = 2) -> None:
    """Print dataclasses, structs and plain values as JSON, with all but ASCII escaped."""
    import json

    import msgspec

    typer.echo(json.dumps(msgspec.json.decode(msgspec.json.encode(value)), indent=indent))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. None shows as a dash."""
    lines = [[heading.upper() for heading in headings]]
    lines += [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    typer.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


@contextmanager
def progress(doing: str, unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a progress bar on a terminal, and yield the function that sets how many are done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

    count = "{task.completed:,}" + (f" of {total:,}" if total else "") + f" {unit}"
    clock = TimeRemainingColumn() if total else TimeElapsedColumn()
    with Progress(
        doing,
        BarColumn(),
        count,
        clock,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.update(task, completed=done)
