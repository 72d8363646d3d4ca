"""What one member of staff does to alerts. Each action is audited in the same transaction."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from alerts import queue
from alerts.policy import Severity
from alerts.queue import Alert
from detectors.records.errors import LowtideError
from store import audit, casework, people, staff
from store.casework import Note, NoteKind
from store.coverage import Outcome
from store.database import Connection
from store.standing import Groups

MAX_NOTE = 10_000
MAX_NAME = 200
MAX_SNOOZE = timedelta(days=30)


class Refused(LowtideError):
    """An action that the alert's state, or what was typed, does not allow."""


@dataclass(frozen=True)
class Desk:
    """`seen` is the alert's `raised_at` as it was shown, so that no one acts on old news."""

    connection: Connection
    actor: str
    now: datetime
    groups: Groups = None

    def acknowledge(self, alert_id: str, *, seen: datetime | None = None) -> Alert:
        """Say that a person has seen it, which stops an urgent alert from repeating."""
        alert = self._open(alert_id, seen)
        if alert.acknowledged_at:
            return alert
        return self._write(alert, "acknowledged", self._acknowledgement(alert))

    def assign(self, alert_id: str, assignee: str | None, *, staff_only: bool = False) -> Alert:
        """Hand it to someone, or to no one. That does not acknowledge it.

        Unless `staff_only`, it may be someone with no account in the console.
        """
        alert = self._open(alert_id)
        name = None if assignee is None else _checked(assignee, "name", MAX_NAME)
        if name and name != self.actor and not self._can_take(alert, name, staff_only):
            raise Refused("That member of staff cannot open this alert. Choose someone else.")
        return self._write(alert, "assigned", {"assignee": name}, assignee=name)

    def take_back(self, refs: Collection[str]) -> None:
        """Unassign these accounts' alerts from any member of staff who can no longer open them."""
        for alert_id, assignee in casework.assigned(self.connection, refs):
            alert = queue.find(self.connection, alert_id, self.groups, lock=True)
            if not self._can_take(alert, assignee, staff_only=False):
                self._write(alert, "assigned", {"assignee": None}, assignee=None)

    def note(self, alert_id: str, text: str) -> Alert:
        """A closed alert takes notes too."""
        alert = queue.find(self.connection, alert_id, self.groups)
        self._note(alert, "note", text)
        return self._write(alert, "noted", {})

    def snooze(
        self, alert_id: str, span: timedelta, reason: str, *, seen: datetime | None = None
    ) -> Alert:
        """Take it off the queue for a while. It comes back at once if it escalates."""
        alert = self._open(alert_id, seen)
        if alert.severity is Severity.URGENT:
            raise Refused("An urgent alert cannot be snoozed. Acknowledge it, or close it.")
        if not timedelta(0) < span <= MAX_SNOOZE:
            raise Refused(f"A snooze must end in the next {MAX_SNOOZE.days} days.")
        self._note(alert, "snooze", reason)
        columns = self._acknowledgement(alert) | {"snoozed_until": self.now + span}
        return self._write(alert, "snoozed", columns, until=self.now + span)

    def wake(self, alert_id: str) -> Alert:
        """End a snooze early."""
        alert = self._open(alert_id)
        if alert.status(self.now) != "snoozed":
            return alert
        return self._write(alert, "woken", {"snoozed_until": None})

    def close(
        self, alert_id: str, outcome: Outcome, note: str = "", *, seen: datetime | None = None
    ) -> Alert:
        """The episode itself goes on, and the alert comes back if that escalates."""
        alert = self._open(alert_id, seen)
        if note.strip():
            self._note(alert, "close", note)
        columns = self._acknowledgement(alert) | {"snoozed_until": None, "outcome": outcome.value}
        columns |= {"closed_at": self.now, "closed_by": self.actor}
        return self._write(alert, "closed", columns, outcome=outcome)

    def _open(self, alert_id: str, seen: datetime | None = None) -> Alert:
        alert = queue.find(self.connection, alert_id, self.groups, lock=True)
        if alert.closed_at:
            raise Refused(f"{alert.closed_by} closed this alert on {alert.closed_at:%Y-%m-%d}.")
        if seen is not None and seen != alert.raised_at:
            raise Refused("This alert has escalated since you opened it. Look at it again first.")
        return alert

    def _can_take(self, alert: Alert, name: str, staff_only: bool) -> bool:
        member = staff.find(self.connection, name.lower())
        person = people.by_id(self.connection, [alert.account_id], self.now)[alert.account_id]
        return member.can_take(person.group) if member else not staff_only

    def _acknowledgement(self, alert: Alert) -> dict[str, object]:
        first: dict[str, object] = {"acknowledged_at": self.now, "acknowledged_by": self.actor}
        return {} if alert.acknowledged_at else first

    def _note(self, alert: Alert, kind: NoteKind, text: str) -> None:
        text = _checked(text, "reason" if kind == "snooze" else "note", MAX_NOTE)
        casework.add_note(self.connection, Note(alert.id, self.now, self.actor, kind, text))

    def _write(self, alert: Alert, did: str, columns: dict[str, object], **detail: object) -> Alert:
        if columns:
            casework.update(self.connection, alert.id, **columns)
        audit.record(
            self.connection,
            actor=self.actor,
            action=f"alert.{did}",
            now=self.now,
            alert_id=alert.id,
            detail=detail,
        )
        return queue.find(self.connection, alert.id, self.groups)


def _checked(text: str, what: str, longest: int) -> str:
    text = text.replace("\0", "").encode(errors="replace").decode().strip()
    if not 0 < len(text) <= longest:
        raise Refused(f"Give a {what} of 1 to {longest:,} characters.")
    return text
