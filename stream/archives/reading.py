"""What the reader of one file is told, and where it reports what it did not read."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from detectors.records.errors import LowtideError
from stream import fields
from stream.decoding import FIELD_BY_KEY, FIELDS
from stream.times import TimeReader, named_zone
from stream.unreadable import LeftOut, Unreadable

LISTED_PER_REASON = 100
MAX_FAULTS = 1_000_000
"""A file is given up when so many of its records are faulty, and they are most of its lines."""


@dataclass(frozen=True)
class ReadOptions:
    account: str | None = None
    """For formats that name no account, and in place of the one in a single person's export."""
    zone: str | tzinfo | None = None
    """For times that name none."""
    day_first: bool | None = None
    """How to read 01/02/2026. With None, such a date is refused."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's column for each of our fields. An empty one for `id` makes ids up."""

    def field_by_key(self) -> dict[str, str]:
        """Our field for each column, by `fields.key`."""
        if unknown := sorted(set(self.columns) - set(FIELDS)):
            raise LowtideError(f"{unknown[0]} is not a field. The fields are {', '.join(FIELDS)}.")
        kept = {key: name for key, name in FIELD_BY_KEY.items() if name not in self.columns}
        return kept | {fields.key(column): name for name, column in self.columns.items() if column}


@dataclass(frozen=True)
class SetAside:
    """A record that was not read. It holds none of the record's text."""

    file: str
    line: int
    reason: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.message}"


@dataclass
class Report:
    """Everything that was not read, counted in full and listed up to a bound."""

    skipped: Counter[str] = field(default_factory=Counter)
    set_aside: list[SetAside] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    notes_left_off: int = 0
    owners: dict[str, str] = field(default_factory=dict)
    """Whose export `ReadOptions.account` has stood in for, by platform."""

    def note(self, message: str) -> None:
        if message in self.notes:
            return
        if len(self.notes) < LISTED_PER_REASON:
            self.notes.append(message)
        else:
            self.notes_left_off += 1


class Reading:
    """One file being read."""

    def __init__(self, name: str, now: datetime, options: ReadOptions, report: Report) -> None:
        self.name = name
        self.options = options
        self.report = report
        self.field_by_key = options.field_by_key()
        zone = named_zone(options.zone) if isinstance(options.zone, str) else options.zone
        self.times = TimeReader(now, zone, options.day_first)
        self.any_read = False
        self.used_account = False
        self.first_skipped: dict[str, SetAside] = {}
        self._faults = 0

    def of(self, name: str) -> "Reading":
        """Another file of the same job."""
        return Reading(name, self.times.now, self.options, self.report)

    def skip(self, line: int, error: Unreadable) -> None:
        report, reason = self.report, error.reason
        report.skipped[reason] += 1
        if reason not in self.first_skipped:
            self.first_skipped[reason] = SetAside(self.name, line, reason, error.message)
        if isinstance(error, LeftOut):
            return
        if report.skipped[reason] <= LISTED_PER_REASON:
            report.set_aside.append(SetAside(self.name, line, reason, error.message))
        self._faults += 1
        if self._faults >= MAX_FAULTS and self._faults > line / 2:
            first = next(iter(self.first_skipped.values()))
            raise LowtideError(f"Gave up after {self._faults:,} unreadable records. {first}.")

    def given_account(self) -> str | None:
        """The account for a record that names none."""
        self.used_account = True
        return self.options.account

    def owner(self, platform: str, named: str) -> str:
        """The account for an export that is all by `named`."""
        account = self.given_account()
        if account is None:
            return named
        if self.report.owners.setdefault(platform, named) != named:
            raise LowtideError(
                f"--account would join the {platform} posts of two people, the second in "
                f"{self.name}. Read one person's export at a time, or leave --account out."
            )
        return account

    def broken(self, line: int, what: str) -> LowtideError:
        """The rest of a document is lost, and reading only its start would look like silence."""
        return LowtideError(
            f"{self.name} is damaged at line {line}: {what}. Mend it there or get a fresh copy."
        )

    def why_nothing(self) -> str:
        firsts = [f"line {each.line}: {each.message}" for each in self.first_skipped.values()]
        return f"in {self.name}, {'; '.join(firsts[:3])}" if firsts else "it holds no posts"

    def finish(self) -> None:
        """Stop if the file's dates need an order, rather than lose 12 days of each month."""
        shown = self.times.orders_shown
        if len(shown) > 1:
            raise LowtideError(
                f"{self.name} has dates with the day first and others with the month first. "
                "Write them as year-month-day."
            )
        if shown and (ambiguous := self.first_skipped.get("ambiguous_date")):
            order = "day" if True in shown else "month"
            raise LowtideError(f"{ambiguous}. Other dates in the file have the {order} first.")
        if self.any_read and self.options.account and not self.used_account:
            self.report.note(f"{self.name} names its own accounts, so --account is not used for it")
