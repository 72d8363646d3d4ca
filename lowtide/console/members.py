"""Adding staff and changing what they may do. Each change is audited, and holds at once."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from urllib.parse import urlencode

from detectors.records.errors import LowtideError
from lowtide.console import passwords, tokens
from store import audit, staff
from store.database import Connection
from store.staff import Member, Role
from store.standing import Groups

LINK_PATH = "/sign-in/link"

# ASCII alone, so that no name in the audit log can pass for another.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+'-]{0,199}")


def canonical(name: str) -> str | None:
    """The name as it is stored, or None if no member could have it."""
    name = name.strip()
    return name.lower() if _NAME.fullmatch(name) and name.lower() != audit.SYSTEM else None


@dataclass(frozen=True)
class Office:
    """What `actor` does to staff accounts."""

    connection: Connection
    actor: str
    now: datetime

    def add(self, name: str, roles: Collection[Role], groups: Groups) -> Member:
        """They have no password yet."""
        if not (stored := canonical(name)):
            raise LowtideError(
                "Give a name such as amina or amina@example.org: up to 200 ASCII letters, digits "
                f"and ._@+'- with no space, and not {audit.SYSTEM}."
            )
        member = _with_access(Member(stored, (), ()), roles, groups)
        if not staff.insert(self.connection, member):
            raise LowtideError(f"{stored} has an account already. See `lowtide staff list`.")
        self._record("added", member, roles=member.roles, groups=member.groups)
        return member

    def find(self, name: str) -> Member:
        if member := staff.find(self.connection, canonical(name) or "", lock=True):
            return member
        raise LowtideError(f"No member of staff is called {name}. See `lowtide staff list`.")

    def set_access(self, name: str, roles: Collection[Role], groups: Groups) -> Member:
        member = _with_access(self.find(name), roles, groups)
        staff.save(self.connection, member)
        self._record("updated", member, roles=member.roles, groups=member.groups)
        return member

    def set_disabled(self, name: str, disabled: bool) -> Member:
        """Enabling someone brings back their password, but no session or link."""
        member = replace(self.find(name), disabled=disabled)
        staff.save(self.connection, member)
        if disabled:
            self._revoke(member)
        self._record("disabled" if disabled else "enabled", member)
        return member

    def set_password(self, name: str, password: str) -> Member:
        """It signs them out everywhere, and lifts a limit that wrong passwords set off."""
        member = self.find(name)
        staff.set_password_hash(
            self.connection, member.name, passwords.hashed(password, member.name)
        )
        staff.forget_tries(self.connection, tokens.digest(member.name))
        self._revoke(member)
        self._record("password_set", member)
        return member

    def sign_out(self, name: str) -> Member:
        member = self.find(name)
        self._revoke(member)
        self._record("signed_out", member)
        return member

    def link(self, name: str, console_url: str, life: timedelta) -> str:
        """A URL that signs them in once. It replaces any earlier one."""
        member = self.find(name)
        if member.disabled:
            raise LowtideError(f"{member.name} is disabled. See `lowtide staff enable`.")
        staff.drop_tokens(self.connection, member.name, ["link"])
        token = tokens.issue(self.connection, "link", member.name, self.now, life)
        self._record("link_made", member, until=self.now + life)
        return f"{console_url}{LINK_PATH}?{urlencode({'token': token})}"

    def _revoke(self, member: Member) -> None:
        staff.drop_tokens(self.connection, member.name, ["session", "link", "browser"])

    def _record(self, did: str, member: Member, **detail: object) -> None:
        audit.record(
            self.connection,
            actor=self.actor,
            action=f"staff.{did}",
            now=self.now,
            detail={"staff": member.name} | detail,
        )


def _with_access(member: Member, roles: Collection[Role], groups: Groups) -> Member:
    named = None if groups is None else tuple(sorted({group.strip() for group in groups}))
    if named is not None and not (named and all(named)):
        raise LowtideError("Say whom they may see, with --group NAME or --all-groups.")
    return replace(member, roles=tuple(role for role in Role if role in roles), groups=named)
