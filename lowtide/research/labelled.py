"""A user's own labelled texts, from a spreadsheet. No error repeats a text."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

from detectors.fitting.reader.examples import SYMPTOM_COLUMNS, Examples
from detectors.fitting.tuning.heads import NAMES
from detectors.fitting.tuning.teacher import Lessons
from detectors.records.errors import LowtideError
from detectors.records.readings import SYMPTOMS
from stream import fields, sheets
from stream.unreadable import Unreadable

MAX_BYTES = 256 * 2**20
MAX_TEXTS = 2_000_000
MAX_SENTENCES = 200_000
MAX_CLASSES = 100
LEAST_A_CLASS = 5
_FAULTS_LISTED = 20
_WHOLE = re.compile(r"\+?(-?\d+)(?:[.,]0+)?")

_TEXT = dict.fromkeys(("text", "sentence", "tweet", "post"), "text")
_HEADS = {fields.key(name): name for name in NAMES} | {
    f"phq{number}": name for number, name in enumerate(SYMPTOMS, 1)
}

T = TypeVar("T")


def read_moods(path: Path, task: str) -> Lessons:
    """Columns `text` and `label`, and for the task `targeted` also `target`."""
    targeted = task == "targeted"
    columns = _TEXT | dict.fromkeys(("label", "sentiment" if targeted else task), "label")
    needed = ["label"]
    if targeted:
        columns |= dict.fromkeys(("target", "entity", "aspect"), "target")
        needed.append("target")

    def parse(cells: dict[str, str]) -> tuple[str, str, str]:
        for name in needed:
            if not cells[name] or (name == "label" and cells[name].lower() in ("n/a", "nan", "na")):
                raise fields.missing(name)
        label = cells["label"].lower().replace("−", "-")
        whole = _WHOLE.fullmatch(label)
        return cells["text"], whole[1] if whole else label, cells.get("target", "")

    # A repeated row could be both learnt from and held out.
    lines = {row: line for line, row in _parsed(path, columns, needed, parse, MAX_TEXTS)}
    texts, labels, targets = zip(*lines, strict=True)
    counts = Counter(labels)
    if not 2 <= len(counts) <= MAX_CLASSES:
        raise LowtideError(
            f"{path} has {len(counts):,} different labels. It needs from 2 to {MAX_CLASSES}."
        )
    if rare := [line for row, line in lines.items() if counts[row[1]] < LEAST_A_CLASS]:
        raise LowtideError(
            f"{path}, line {min(rare)}: fewer than {LEAST_A_CLASS} texts have this label. Mend its "
            "spelling, label more texts, or remove these."
        )
    classes = tuple(sorted(counts))
    numbers = np.array(list(map(classes.index, labels)), np.int64)
    return Lessons(task, classes, texts, numbers, targets if targeted else None)


def read_sentences(path: Path) -> Examples:
    """A column `text`, and one of 1 and 0 for each head to refit. An empty cell is not labelled."""
    present: set[str] = set()

    def parse(cells: dict[str, str]) -> tuple[str, tuple[int, ...]]:
        present.update(cells)
        given = (cells.get(name) for name in NAMES)
        return cells["text"], tuple(
            -1 if fields.is_blank(cell) else fields.flag(cell, name)
            for name, cell in zip(NAMES, given, strict=True)
        )

    parsed = _parsed(path, _TEXT | _HEADS, [], parse, MAX_SENTENCES)
    rows = dict.fromkeys(row for _, row in parsed if max(row[1]) >= 0)
    if present == {"text"}:
        raise LowtideError(f"{path} needs one or more of these columns: {', '.join(NAMES)}.")
    labels = np.array([marks for _, marks in rows], np.float32).reshape(-1, len(NAMES))
    for name, column in zip(NAMES, labels.T, strict=True):
        yes, no = (column == 1).sum(), (column == 0).sum()
        if name in present and min(yes, no) < LEAST_A_CLASS:
            raise LowtideError(
                f"The column {name} of {path} has {yes:,} sentences marked 1 and {no:,} marked 0, "
                f"and needs {LEAST_A_CLASS} of each. An empty cell means not labelled. Label more, "
                "or remove the column to leave that head as it is."
            )
    sentences = Examples.of([text for text, _ in rows])
    sentences.targets[:, SYMPTOM_COLUMNS] = np.where(labels < 0, np.nan, labels)
    return sentences


def _parsed(
    path: Path,
    columns: Mapping[str, str],
    needed: Iterable[str],
    parse: Callable[[dict[str, str]], T],
    most: int,
) -> list[tuple[int, T]]:
    """Every row with its line, or an error that lists the lines to mend."""
    found: list[tuple[int, T]] = []
    faults = []
    for line, cells in _records(path, columns, ("text", *needed)):
        try:
            if isinstance(cells, Unreadable):
                raise cells
            fields.text(cells["text"] or None)
            found.append((line, parse(cells)))
        except Unreadable as error:
            faults.append(f"  line {line}: {error}")
            if len(faults) == _FAULTS_LISTED:
                break
        if len(found) > most:
            raise LowtideError(f"{path} has more than {most:,} rows. Give a sample of them.")
    if faults:
        raise LowtideError("\n".join([f"{path} has lines to mend:", *faults]))
    if not found:
        raise LowtideError(f"{path} has no rows under its header.")
    return found


def _records(
    path: Path, columns: Mapping[str, str], needed: Iterable[str]
) -> Iterator[tuple[int, dict[str, str] | Unreadable]]:
    """`columns` gives our name for each key that a header may have."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise LowtideError(f"{path} is larger than {MAX_BYTES >> 20} MiB. Give a sample of it.")
        with path.open("rb") as file:
            head = file.read(sheets.HEAD_BYTES)
            if why := sheets.why_not_text(head):
                raise LowtideError(f"Cannot read {path}: {why}.")
            header = sheets.find_header(head, columns)
            names = [columns.get(key) for key in header.keys] if header else []
            for name in needed:
                if name not in names:
                    raise LowtideError(f"{path} needs a header row with a column called {name}.")
            places = {name: at for at, name in enumerate(names) if name}
            for name in places:
                if names.count(name) > 1:
                    raise LowtideError(f"{path} has two columns that mean {name}. Remove one.")
            assert header
            _refuse_misspelt(path, header, columns, places)
            file.seek(0)
            for line, cells in sheets.rows(sheets.as_text(file), header):
                if isinstance(cells, Unreadable):
                    yield line, cells
                else:
                    whole = [*cells, *[""] * (len(names) - len(cells))]
                    yield line, {n: fields.mend(whole[at]).strip() for n, at in places.items()}
    except OSError as error:
        raise LowtideError(f"Cannot read {path}: {error.strerror}.") from None


def _refuse_misspelt(
    path: Path, header: sheets.Header, columns: Mapping[str, str], found: Collection[str]
) -> None:
    """A column that is passed over would leave its head as it was, with no word said."""
    absent = [key for key, name in columns.items() if name not in found]
    for number, key in enumerate(header.keys, 1):
        for meant in difflib.get_close_matches(key, absent, n=1, cutoff=0.85):
            raise LowtideError(
                f"Column {number} of {path} looks like {columns[meant]}. If it is, call it so; if "
                "not, give it a name that is less alike."
            )
