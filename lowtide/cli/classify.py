"""`lowtide classify`: what the post reader makes of each line of text."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from detectors.records.errors import LowtideError
from lowtide.cli.replay import ModelOption

if TYPE_CHECKING:
    from detectors.records.readings import Readings

app = typer.Typer()

_BATCH_LINES = 2000
_BATCH_CHARACTERS = 5_000_000


@app.command(epilog="Example: echo 'I have not slept properly for weeks' | lowtide classify")
def classify(
    file: Annotated[
        Path, typer.Argument(metavar="[FILE]", help="UTF-8 text; - is standard input.")
    ] = Path("-"),
    model: ModelOption = None,
) -> None:
    """Print mood and PHQ-9 symptoms for each line, as JSON Lines."""
    import msgspec

    from lowtide.models.loading import load_model
    from lowtide.settings import load_settings

    source = sys.stdin.fileno() if file == Path("-") else file
    with open(source, encoding="utf-8-sig") as text:  # noqa: PTH123 - it may be a descriptor
        reader = load_model(load_settings(), model).reader
        for lines in _batches(text):
            results = _results(reader.read(lines))
            sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(results))
            sys.stdout.buffer.flush()


def _batches(text: TextIO) -> Iterator[list[str]]:
    from stream.fields import MAX_TEXT

    batch: list[str] = []
    characters = 0
    most = 1 if text.isatty() else _BATCH_LINES
    try:
        for number, line in enumerate(iter(lambda: text.readline(MAX_TEXT + 2), ""), 1):
            batch.append(line.removesuffix("\n"))
            characters += len(line)
            if len(batch[-1]) > MAX_TEXT:
                raise LowtideError(f"Line {number} is longer than {MAX_TEXT:,} characters.")
            if len(batch) == most or characters > _BATCH_CHARACTERS:
                yield batch
                batch, characters = [], 0
    except UnicodeDecodeError:
        raise LowtideError("The input is not UTF-8 text. Save it as UTF-8.") from None
    if batch:
        yield batch


def _results(readings: "Readings") -> list[dict[str, object]]:
    from detectors.records.readings import AFFECTS, EMOTIONS, SENTIMENTS, SYMPTOMS, Floats

    def named(names: tuple[str, ...], values: Floats) -> list[dict[str, float]]:
        return [
            dict(zip(names, row, strict=True)) for row in values.astype(float).round(5).tolist()
        ]

    fields = {
        "sentiment": named(SENTIMENTS, readings.sentiment),
        "emotion": named(EMOTIONS, readings.emotion),
        "affect": named(AFFECTS, readings.affect),
        "related": readings.related.astype(float).round(5).tolist(),
        "symptoms": named(SYMPTOMS, readings.symptoms),
        "urgent": readings.urgent.tolist(),
    }
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
