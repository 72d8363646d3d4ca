"""Signing in and out, and the limit on wrong passwords."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from detectors.records.errors import LowtideError
from lowtide.console import members, passwords, tokens
from store import audit, staff
from store.database import Connection, Database
from store.staff import Member

MAX_TRIES = 5
TRIES_SPAN = timedelta(minutes=15)
BROWSER_LIFE = timedelta(days=90)


class NotLetIn(LowtideError):
    """Its message is for the person at the door, and never says whether a name exists."""


class TooManyTries(NotLetIn):
    pass


@dataclass(frozen=True)
class Keys:
    """The two cookies of a browser."""

    session: str = field(repr=False)
    browser: str = field(repr=False)
    """It opens nothing. It only shows that its member has signed in from here before."""


@dataclass(frozen=True)
class Door:
    """One request's dealings with sessions. `held` is what its browser sent."""

    database: Database
    held: Keys
    now: datetime
    life: timedelta
    idle: timedelta

    def member(self) -> Member | None:
        """Who is signed in, with the roles and groups that they have at this moment."""
        digest = tokens.digest(self.held.session)
        with self.database.transaction() as connection:
            if member := staff.token_holder(connection, "session", digest, self.now, self.idle):
                staff.touch_token(connection, digest, self.now)
            return member

    def by_password(self, name: str, password: str, new_password: str | None = None) -> Keys:
        name = members.canonical(name) or ""
        # The try is counted first, so that guesses sent together cannot outrun the limit.
        with self.database.transaction() as connection:
            counter = self._counter(connection, name)
            tries = staff.count_try(connection, counter, self.now, TRIES_SPAN)
            stored = staff.password_hash(connection, name)
        if tries > MAX_TRIES:
            raise TooManyTries(
                f"There have been too many tries. Wait {TRIES_SPAN.seconds // 60} minutes, or ask "
                "whoever runs lowtide for a sign-in link."
            )
        right = passwords.matches(stored, password)
        with self.database.transaction() as connection:
            member = staff.find(connection, name, lock=True)
            if member and right and staff.password_hash(connection, name) == stored:
                staff.forget_tries(connection, counter)
                return self._admit(connection, member, "password", new_password)
            if member:
                self._record(connection, audit.SYSTEM, "refused", staff=name, tries=tries)
        raise NotLetIn("That name and password do not match.")

    def invited(self, token: str) -> Member:
        """Whose link this is. Looking does not use it up, since mail scanners open links."""
        with self.database.transaction() as connection:
            return self._invited(connection, token)

    def by_link(self, token: str, new_password: str | None) -> Keys:
        with self.database.transaction() as connection:
            member = staff.find(connection, self._invited(connection, token).name, lock=True)
            if not (member and staff.drop_token(connection, tokens.digest(token))):
                raise _spent()
            return self._admit(connection, member, "link", new_password)

    def by_proxy(self, name: str) -> Keys:
        with self.database.transaction() as connection:
            member = staff.find(connection, name, lock=True)
            if member is None or member.disabled:
                raise NotLetIn(f"{name} has no access here. Ask whoever runs lowtide for it.")
            return self._admit(connection, member, "proxy", None)

    def leave(self, member: Member) -> None:
        with self.database.transaction() as connection:
            staff.drop_token(connection, tokens.digest(self.held.session))
            self._record(connection, member.name, "ended")

    def _counter(self, connection: Connection, name: str) -> bytes:
        """A browser that has signed in as `name` counts its own tries, and all others share one
        count. So strangers who guess cannot lock anyone out of their usual browser. These are
        OWASP's "device cookies"; an address would not do, since a proxy gives everyone the same.
        """
        browser = tokens.digest(self.held.browser)
        known = staff.token_holder(connection, "browser", browser, self.now)
        return browser if known and known.name == name else tokens.digest(name)

    def _invited(self, connection: Connection, token: str) -> Member:
        if member := staff.token_holder(connection, "link", tokens.digest(token), self.now):
            return member
        raise _spent()

    def _admit(
        self, connection: Connection, member: Member, how: str, new_password: str | None
    ) -> Keys:
        """Both cookies are made anew, so one that was planted beforehand is worth nothing."""
        staff.save(connection, replace(member, signed_in_at=self.now))
        if new_password is not None:
            office = members.Office(connection, member.name, self.now)
            office.set_password(member.name, new_password)
        for token in (self.held.session, self.held.browser):
            staff.drop_token(connection, tokens.digest(token))
        self._record(connection, member.name, "started", by=how)
        return Keys(
            tokens.issue(connection, "session", member.name, self.now, self.life),
            tokens.issue(connection, "browser", member.name, self.now, BROWSER_LIFE),
        )

    def _record(self, connection: Connection, actor: str, did: str, **detail: object) -> None:
        audit.record(connection, actor=actor, action=f"session.{did}", now=self.now, detail=detail)


def _spent() -> NotLetIn:
    return NotLetIn("This link has been used or has run out. Ask whoever sent it for a new one.")
