"""Enrolling people and changing their terms, from a table or one at a time.

A table may be old, so it can narrow the consent on record but widens it only with a `consent_ref`
that is new for that person. An empty cell changes nothing.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from alerts import planning
from alerts.desk import Desk
from detectors.records.errors import LowtideError
from lowtide.people.register import Register
from store import accounts, audit, consent, cursors, withdrawals
from store.accounts import Enrolment
from store.database import Connection
from store.withdrawals import Withdrawal
from stream import fields
from stream.tables import GROUP_COLUMNS, AccountRow
from stream.unreadable import Unreadable

SOURCES = ("archive", "bluesky", "mastodon", "x")
_SOURCE_COLUMNS = ("consent_sources", "sources", "consent_source")
_FAULTS_LISTED = 20
_SHORT_HISTORY = timedelta(days=1)

NO_HISTORY = (
    "consent starts too recently for earlier posts to be read, so scores take some days to "
    "appear; if the form covers earlier posts, give an earlier consent_from"
)
NO_ZONE = "no timezone, so days are in UTC and night posting is not measured"
ENDED = "consent has already ended, so nothing will be read"
NOT_STARTED = "consent starts in the future, and nothing is read before then"
NOT_WIDENED = "the row would widen consent, which takes a new consent_ref; that part was left out"
SUPERSEDED = "the row has a consent_ref that a later one replaced, so it was left out"
ODD_REF = "the reference has an invisible or combining character, which events must repeat exactly"
RETURNED = "enrolled again after withdrawing; posts from before the withdrawal are never read"


@dataclass(frozen=True)
class Step:
    """What a row does."""

    old: Enrolment | None
    new: Enrolment
    notes: tuple[str, ...]

    @property
    def result(self) -> str:
        return (
            "enrolled" if self.old is None else "unchanged" if self.old == self.new else "changed"
        )


class _Groups:
    """Routes and staff match a group exactly, so a second spelling would hide people from both."""

    def __init__(self, connection: Connection) -> None:
        self._spellings = {self._key(name): name for name in consent.group_names(connection)}

    def check(self, step: Step) -> Step:
        name = step.new.group_name
        if name and (usual := self._spellings.setdefault(self._key(name), name)) != name:
            raise Unreadable(
                "bad_field", f"the group {name} is elsewhere {usual}; use one spelling"
            )
        return step

    @staticmethod
    def _key(name: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())


def plan(
    connection: Connection, register: Register, rows: Sequence[AccountRow], now: datetime
) -> list[Step]:
    """What importing `rows` would do, or an error that lists the lines to mend."""
    consent.take_turn(connection)
    refs = [row.account for row in rows]
    known = consent.terms(connection, refs)
    withdrawn = register.match(withdrawals.every(connection), refs)
    other_evidence = [
        row.account
        for row in rows
        if row.account in known and row.consent_ref != known[row.account].consent_ref
    ]
    used = consent.evidence_used(connection, other_evidence)
    groups, steps, faults = _Groups(connection), [], []
    for row in rows:
        old, own = known.get(row.account), withdrawn.get(row.account, [])
        try:
            row = _after_withdrawal(row, old, own, register)
            if old is None:
                step = _enrol(row, now, returned=bool(own))
            elif row.consent_ref != old.consent_ref and (row.account, row.consent_ref) in used:
                step = Step(old, old, (SUPERSEDED,))
            else:
                renewed = row.consent_ref not in (None, old.consent_ref)
                step = _amend(old, row, now, may_widen=renewed)
            steps.append(groups.check(step))
        except Unreadable as error:
            faults.append(f"  line {row.line}: {error}")
    if faults:
        more = [f"  and {len(faults) - _FAULTS_LISTED:,} more"] * (len(faults) > _FAULTS_LISTED)
        lines = ["Nothing was imported. The table has lines to mend:", *faults[:_FAULTS_LISTED]]
        raise LowtideError("\n".join(lines + more))
    return steps


def plan_one(
    connection: Connection,
    register: Register,
    row: AccountRow,
    now: datetime,
    *,
    clear: Iterable[str] = (),
    existing: bool,
) -> Step:
    """The same for terms that someone has just typed, which may widen consent.

    `clear` names the fields of an `existing` account to leave without a value.
    """
    consent.take_turn(connection)
    own = register.match(withdrawals.every(connection), [row.account]).get(row.account, [])
    if existing:
        old = consent.terms_of(connection, row.account)
        cleared = replace(old, **dict.fromkeys(clear))  # type: ignore[arg-type]
        step = _amend(cleared, _after_withdrawal(row, old, own, register), now, may_widen=True)
        return _Groups(connection).check(replace(step, old=old))
    if consent.terms(connection, [row.account]):
        raise LowtideError(
            f"{row.account} is already enrolled. Change it with `lowtide accounts update`."
        )
    row = replace(row, consent_from=row.consent_from or now)
    step = _enrol(_after_withdrawal(row, None, own, register), now, returned=bool(own))
    return _Groups(connection).check(step)


def apply(connection: Connection, steps: Sequence[Step], *, actor: str, now: datetime) -> None:
    """Carry out a plan, in the transaction that made it."""
    added = [step.new for step in steps if step.result == "enrolled"]
    changed = [step.new for step in steps if step.result == "changed"]
    accounts.insert(connection, added, now)
    consent.amend(connection, changed)
    if changed:
        cursors.hold_days(connection)
    if moved := {s.new.ref for s in steps if s.old and s.old.group_name != s.new.group_name}:
        planning.reschedule(connection, now, moved)
        Desk(connection, actor, now).take_back(moved)
    for action, written in (("consent.given", added), ("consent.changed", changed)):
        details = {
            terms.ref: {name: value for name, value in vars(terms).items() if name != "ref"}
            for terms in written
        }
        audit.record_each(connection, details, actor=actor, action=action, now=now)


def unread_columns(rows: Sequence[AccountRow]) -> list[str]:
    """The table's columns that enrolment neither uses nor keeps."""
    return [name for name in rows[0].extra if name not in (*GROUP_COLUMNS, *_SOURCE_COLUMNS)]


def tally(steps: Iterable[Step]) -> dict[str, int]:
    counts = Counter(step.result for step in steps)
    return {result: counts[result] for result in ("enrolled", "changed", "unchanged")}


def _after_withdrawal(
    row: AccountRow, old: Enrolment | None, own: list[Withdrawal], register: Register
) -> AccountRow:
    """Someone who withdrew comes back only on new consent, which never reaches behind that."""
    if not own:
        return row
    last = max(each.withdrawn_at for each in own)
    start = row.consent_from or (old.consent_from if old else None)
    same = any(register.ended(each, row.account, row.consent_ref or "") for each in own)
    # A bare date is its midnight, so the day of the withdrawal itself counts as after it.
    if same or start is None or start <= last - timedelta(days=1):
        raise Unreadable(
            "withdrawn",
            f"{row.account} withdrew on {last:%Y-%m-%d}. Leave them out or, if they have agreed "
            "again, give the new consent_ref and a consent_from that is not before that day",
        )
    return replace(row, consent_from=max(start, last))


def _enrol(row: AccountRow, now: datetime, *, returned: bool) -> Step:
    if row.consent_ref is None:
        raise Unreadable(
            "missing_field", "consent_ref is missing; it says where the signed consent is kept"
        )
    blank = Enrolment(ref=row.account, timezone=None, consent_ref="", consent_from=now)
    new = _checked(_overlay(blank, row))
    notes = {
        RETURNED: returned,
        NO_HISTORY: now - _SHORT_HISTORY < new.consent_from <= now and not returned,
        NO_ZONE: new.timezone is None,
        ODD_REF: not (new.ref.isprintable() and unicodedata.is_normalized("NFC", new.ref)),
    }
    return Step(
        None, new, (*(note for note, holds in notes.items() if holds), *_cautions(new, now))
    )


def _amend(old: Enrolment, row: AccountRow, now: datetime, *, may_widen: bool) -> Step:
    asked = new = _overlay(old, row)
    if not may_widen:
        ends = [end for end in (old.consent_until, asked.consent_until) if end]
        sources = asked.consent_sources
        if old.consent_sources is not None:
            sources = [each for each in old.consent_sources if sources is None or each in sources]
        new = replace(
            asked,
            consent_from=max(old.consent_from, asked.consent_from),
            consent_until=min(ends, default=None),
            consent_sources=sources,
        )
    notes = () if new == asked else (NOT_WIDENED,)
    return Step(old, _checked(new), (*notes, *(_cautions(new, now) if new != old else ())))


def _overlay(terms: Enrolment, row: AccountRow) -> Enrolment:
    # Elsewhere "none" is an empty cell, which here would be read as every source.
    if any(row.extra.get(name, "").strip().lower() == "none" for name in _SOURCE_COLUMNS):
        raise Unreadable(
            "bad_field",
            f"sources cannot be none; give all, or any of {', '.join(SOURCES)}. To read nothing, "
            "use `lowtide accounts pause`",
        )
    sources = terms.consent_sources
    if listed := row.cell(_SOURCE_COLUMNS):
        named = set(re.findall(r"[^\s,;|/+&]+", listed.lower().replace("twitter", "x"))) - {"and"}
        sources = None if named == {"all"} else sorted(named)
    return Enrolment(
        ref=terms.ref,
        timezone=row.timezone or terms.timezone,
        consent_ref=row.consent_ref or terms.consent_ref,
        consent_from=row.consent_from or terms.consent_from,
        consent_until=row.consent_until or terms.consent_until,
        consent_sources=sources,
        group_name=row.group or terms.group_name,
    )


def _checked(terms: Enrolment) -> Enrolment:
    if terms.consent_until and terms.consent_until < terms.consent_from:
        raise Unreadable(
            "bad_time",
            f"consent would end on {terms.consent_until:%Y-%m-%d}, before it starts on "
            f"{terms.consent_from:%Y-%m-%d}; check consent_from and consent_until",
        )
    texts = {
        "consent_ref": terms.consent_ref,
        "group": terms.group_name or "",
        "sources": " ".join(terms.consent_sources or ()),
    }
    for name, value in texts.items():
        if len(value) > fields.MAX_NAME:
            raise Unreadable("too_long", f"{name} is longer than {fields.MAX_NAME} characters")
    return terms


def _cautions(terms: Enrolment, now: datetime) -> list[str]:
    """What in the terms would keep posts from being read."""
    ended = terms.consent_until is not None and terms.consent_until <= now
    dates = [ENDED] if ended else [NOT_STARTED] if terms.consent_from > now else []
    return dates + [
        f"the source {source} is not one of {', '.join(SOURCES)}; it matches only events that "
        "give it as their source"
        for source in terms.consent_sources or ()
        if source not in SOURCES
    ]
