"""The accounts table: who is in a cohort, with their zone, label and consent."""

import difflib
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, tzinfo
from pathlib import Path

from detectors.records.errors import LowtideError
from stream import fields, sheets
from stream.times import EARLIEST, TimeReader, named_zone
from stream.unreadable import Unreadable

MAX_TABLE_BYTES = 64 * 2**20
MAX_COLUMNS = 1000
GROUP_COLUMNS = ("group", "group_name")
_FAULTS_LISTED = 20

_COLUMNS = {
    fields.key(column): column
    for column in (
        *("account", "timezone", "label", "onset"),
        *("consent_ref", "consent_from", "consent_until"),
    )
}
_CORPUS_NAMES_FOR_ACCOUNT = ("accountid", "subject", "subjectid", "userid", "user", "author")
_LABEL_WORDS = {"depressed": 1, "depression": 1, "positive": 1, "control": 0, "negative": 0}
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_REMARK = re.compile(r"#|\W+$|\S+ \S+ \S")
_SUBJECT_AND_LABEL = re.compile(r"\s*([^\s,;]+)[ \t,;]+([01])\s*")


@dataclass(frozen=True)
class AccountRow:
    """Times are in UTC, and `consent_until` is the last instant that consent covers."""

    line: int
    account: str
    timezone: str | None = None
    label: int | None = None
    onset: date | None = None
    consent_ref: str | None = None
    consent_from: datetime | None = None
    consent_until: datetime | None = None
    extra: dict[str, str] = field(default_factory=dict)
    """Every other column, by its header in lower case with `_` between words."""

    @property
    def group(self) -> str | None:
        return self.cell(GROUP_COLUMNS)

    def cell(self, names: tuple[str, ...]) -> str | None:
        """The first of these extra columns that is not blank."""
        cells = (self.extra.get(name) for name in names)
        return next((cell for cell in cells if not fields.is_blank(cell)), None)

    @property
    def has_consent_dates(self) -> bool:
        """If any row has them, research reads only the accounts that the table lists."""
        return bool(self.consent_from or self.consent_until)


def read_accounts(path: Path, *, day_first: bool | None = None) -> list[AccountRow]:
    """Every row of the table, or an error that lists the lines to mend."""
    times = TimeReader(EARLIEST, day_first=day_first)
    found: dict[str, AccountRow] = {}
    faults = []
    for line, cells in _records(path):
        try:
            if isinstance(cells, Unreadable):
                raise cells
            row = account_row(line, cells, times)
            first = found.setdefault(row.account, row)
            if replace(row, line=first.line) != first:
                raise Unreadable("duplicate", f"the account differs from line {first.line}")
        except Unreadable as error:
            faults.append(f"  line {line}: {error}")
            if len(faults) == _FAULTS_LISTED:
                faults.append("  Later lines were not checked.")
                break
    if faults:
        raise LowtideError("\n".join([f"{path} has lines to mend:", *faults]))
    if len(times.orders_shown) > 1:
        raise LowtideError(
            f"{path} has dates with the day first and others with the month first. "
            "Write them as year-month-day."
        )
    if not found:
        raise LowtideError(f"{path} lists no accounts.")
    return list(found.values())


def _records(path: Path) -> Iterator[tuple[int, dict[str, str] | Unreadable]]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise LowtideError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_TABLE_BYTES:
        raise LowtideError(f"{path} is larger than {MAX_TABLE_BYTES // 2**20} MiB; split it.")
    if why := sheets.why_not_text(content):
        raise LowtideError(f"Cannot read {path}: {why}.")
    text = sheets.as_text(io.BytesIO(content))
    known = {*_COLUMNS, *_CORPUS_NAMES_FOR_ACCOUNT}
    header = sheets.find_header(content[: sheets.HEAD_BYTES], known)
    if header is None:
        yield from _subjects_and_labels(path, sheets.lines(text))
        return
    columns = {name: at for at, name in enumerate(_column_names(path, header)) if name}
    for line, cells in sheets.rows(text, header):
        if isinstance(cells, Unreadable):
            yield line, cells
        else:
            named = ((name, cells[at] if at < len(cells) else "") for name, at in columns.items())
            yield line, {name: fields.mend(sheets.plain(cell)).strip() for name, cell in named}


def _subjects_and_labels(
    path: Path, lines: Iterator[str]
) -> Iterator[tuple[int, dict[str, str] | Unreadable]]:
    """eRisk's golden truth, which has no header."""
    started = False
    for number, line in enumerate(lines, 1):
        if pair := _SUBJECT_AND_LABEL.fullmatch(line):
            started = True
            yield number, {"account": pair[1], "label": pair[2]}
        elif line.strip():
            if not started:
                raise _no_account_column(path)
            yield number, Unreadable("bad_row", "expected a subject and then 1 or 0")


def _column_names(path: Path, header: sheets.Header) -> list[str]:
    keys = header.keys
    if sum(map(bool, keys)) > MAX_COLUMNS:
        raise LowtideError(f"{path} has more than {MAX_COLUMNS:,} columns; keep those needed.")
    account = next((key for key in ("account", *_CORPUS_NAMES_FOR_ACCOUNT) if key in keys), None)
    if account is None:
        raise _no_account_column(path)
    absent = [key for key in _COLUMNS if key not in keys and key != "account"]
    columns: list[str] = []
    for key, cell in zip(keys, header.cells, strict=True):
        name = "account" if key == account else _COLUMNS.get(key)
        if name is None:
            name = re.sub(r"[\W_]+", "_", cell.lower()).strip("_")
            # A misspelt consent_until would otherwise mean consent without end.
            for meant in difflib.get_close_matches(key, absent, n=1, cutoff=0.85):
                raise LowtideError(
                    f"{path} has a column {name}. If that is {_COLUMNS[meant]}, call it so; "
                    "if not, give it a name that is less alike."
                )
        if name and name in columns:
            raise LowtideError(f"{path} has two columns called {name}; remove one.")
        columns.append(name)
    return columns


def _no_account_column(path: Path) -> LowtideError:
    return LowtideError(
        f"{path} has no column called account. It needs a header row, as in "
        "account,timezone,label,consent_ref."
    )


def account_row(line: int, cells: dict[str, str], times: TimeReader) -> AccountRow:
    """Check one account's cells, keyed by column name. Raises `Unreadable`."""
    given = {name: cell for name, cell in cells.items() if not fields.is_blank(cell)}
    alone = len(cells) > 1 and len(given) == 1
    if _TOTAL.fullmatch(cells["account"]) or (alone and _REMARK.match(cells["account"])):
        raise Unreadable(
            "bad_row", "this looks like a total or a remark, not an account; remove it"
        )
    zone = named_zone(given["timezone"]) if "timezone" in given else None

    def moment(name: str, time_of_day: time) -> datetime | None:
        if name not in given:
            return None
        return _in_zone(times.parse(given[name], name), time_of_day, zone or UTC, name)

    onset = moment("onset", time.min)
    start, end = moment("consent_from", time.min), moment("consent_until", time.max)
    if start and end and end < start:
        raise Unreadable("bad_time", "consent_until is before consent_from")
    return AccountRow(
        line=line,
        account=fields.name(cells["account"], "account"),
        timezone=zone.key if zone else None,
        label=_label(given["label"]) if "label" in given else None,
        onset=onset.astimezone(zone or UTC).date() if onset else None,
        consent_ref=given.get("consent_ref"),
        consent_from=start,
        consent_until=end,
        extra={name: cell for name, cell in cells.items() if name not in _COLUMNS.values()},
    )


def _in_zone(moment: datetime | date, time_of_day: time, zone: tzinfo, name: str) -> datetime:
    if not 1900 <= moment.year <= 2999:
        raise Unreadable("bad_time", f"{name} is in the year {moment.year}; leave it empty if none")
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time_of_day)
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


def _label(cell: str) -> int:
    word = _LABEL_WORDS.get(cell.lower())
    return int(fields.flag(cell, "label")) if word is None else word
