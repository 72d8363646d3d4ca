"""Staff accounts for the console, their tokens, and the count of passwords tried."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal

import msgspec
from sqlalchemy import text

from store.database import Connection

TokenKind = Literal["session", "link", "browser"]


class Role(StrEnum):
    COUNSELLOR = "counsellor"
    """Works on alerts, and may read the posts behind them."""
    COORDINATOR = "coordinator"
    """Works on alerts, without the posts."""
    ADMIN = "admin"
    """Reads the audit log, the staff list and the monitor's faults, and no case."""


@dataclass(frozen=True)
class Member:
    name: str
    roles: tuple[Role, ...]
    groups: tuple[str, ...] | None
    """None is every account, grouped or not."""
    disabled: bool = False
    has_password: bool = False
    signed_in_at: datetime | None = None

    @property
    def works_cases(self) -> bool:
        return self.reads_posts or Role.COORDINATOR in self.roles

    @property
    def reads_posts(self) -> bool:
        return Role.COUNSELLOR in self.roles

    @property
    def administers(self) -> bool:
        return Role.ADMIN in self.roles

    def can_take(self, group: str | None) -> bool:
        """Whether they could open an alert about someone in `group`."""
        sees = self.groups is None or group in self.groups
        return sees and self.works_cases and not self.disabled


def insert(connection: Connection, member: Member) -> bool:
    """False if the name is taken."""
    query = """
        INSERT INTO staff (name, roles, groups, disabled) VALUES (:name, :roles, :groups, false)
        ON CONFLICT DO NOTHING
    """
    return connection.execute(text(query), _access(member)).rowcount > 0


def save(connection: Connection, member: Member) -> None:
    query = """
        UPDATE staff SET roles = :roles, groups = :groups, disabled = :disabled,
            signed_in_at = :signed_in_at
        WHERE name = :name
    """
    connection.execute(text(query), _access(member))


def find(connection: Connection, name: str, *, lock: bool = False) -> Member | None:
    which = "WHERE name = :name" + (" FOR NO KEY UPDATE" if lock else "")
    return next(iter(_members(connection, which, {"name": name})), None)


def every(connection: Connection) -> list[Member]:
    return _members(connection, "ORDER BY name", {})


def password_hash(connection: Connection, name: str) -> str | None:
    query = "SELECT password_hash FROM staff WHERE name = :name AND NOT disabled"
    found: str | None = connection.scalar(text(query), {"name": name})
    return found


def set_password_hash(connection: Connection, name: str, hashed: str) -> None:
    query = "UPDATE staff SET password_hash = :hashed WHERE name = :name"
    connection.execute(text(query), {"name": name, "hashed": hashed})


def add_token(
    connection: Connection,
    kind: TokenKind,
    digest: bytes,
    name: str,
    now: datetime,
    life: timedelta,
) -> None:
    """Tokens that have run out are dropped on the way."""
    connection.execute(text("DELETE FROM staff_tokens WHERE expires_at <= :now"), {"now": now})
    query = "INSERT INTO staff_tokens VALUES (:digest, :kind, :name, :now, :until)"
    values = {"digest": digest, "kind": kind, "name": name, "now": now, "until": now + life}
    connection.execute(text(query), values)


def token_holder(
    connection: Connection,
    kind: TokenKind,
    digest: bytes,
    now: datetime,
    idle: timedelta | None = None,
) -> Member | None:
    """None if the token has run out or lain unused for `idle`, or its member is disabled."""
    which = """
        JOIN staff_tokens USING (name)
        WHERE digest = :digest AND kind = :kind AND expires_at > :now AND NOT disabled
          AND COALESCE(used_at > :now - CAST(:idle AS interval), true)
    """
    values = {"digest": digest, "kind": kind, "now": now, "idle": idle}
    return next(iter(_members(connection, which, values)), None)


def touch_token(connection: Connection, digest: bytes, now: datetime) -> None:
    """It writes at most twice a minute, so most pages wait for no commit."""
    query = """
        UPDATE staff_tokens SET used_at = :now
        WHERE digest = :digest AND used_at < :now - interval '30 seconds'
    """
    connection.execute(text(query), {"digest": digest, "now": now})


def drop_token(connection: Connection, digest: bytes) -> bool:
    """Of two that drop a token at once, only one is told True."""
    query = "DELETE FROM staff_tokens WHERE digest = :digest"
    return connection.execute(text(query), {"digest": digest}).rowcount > 0


def drop_tokens(connection: Connection, name: str, kinds: Collection[TokenKind]) -> None:
    query = "DELETE FROM staff_tokens WHERE name = :name AND kind = ANY(:kinds)"
    connection.execute(text(query), {"name": name, "kinds": list(kinds)})


def count_try(connection: Connection, digest: bytes, now: datetime, span: timedelta) -> int:
    """Count one more, and return how many there have been in the `span` that the first began."""
    connection.execute(text("DELETE FROM password_tries WHERE expires_at <= :now"), {"now": now})
    query = """
        INSERT INTO password_tries VALUES (:digest, 1, :until)
        ON CONFLICT (digest) DO UPDATE SET tries = password_tries.tries + 1 RETURNING tries
    """
    values = {"digest": digest, "until": now + span}
    tries: int = connection.execute(text(query), values).scalar_one()
    return tries


def forget_tries(connection: Connection, digest: bytes) -> None:
    query = "DELETE FROM password_tries WHERE digest = :digest"
    connection.execute(text(query), {"digest": digest})


def _access(member: Member) -> dict[str, object]:
    groups = None if member.groups is None else list(member.groups)
    return vars(member) | {"roles": [role.value for role in member.roles], "groups": groups}


def _members(connection: Connection, which: str, values: Mapping[str, object]) -> list[Member]:
    query = """
        SELECT name, roles, groups, disabled, password_hash IS NOT NULL AS has_password,
               signed_in_at
        FROM staff
    """
    rows = connection.execute(text(query + which), values).mappings()
    return msgspec.convert([dict(row) for row in rows], list[Member])
