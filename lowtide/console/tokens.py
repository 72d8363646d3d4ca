"""Random tokens. The database holds only their hashes, so a copy of it signs no one in."""

import hashlib
import hmac
import secrets
from datetime import datetime, timedelta

from store import staff
from store.database import Connection
from store.staff import TokenKind


def new() -> str:
    return secrets.token_urlsafe(32)


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def issue(
    connection: Connection, kind: TokenKind, name: str, now: datetime, life: timedelta
) -> str:
    token = new()
    staff.add_token(connection, kind, digest(token), name, now, life)
    return token


def for_forms(cookie: str) -> str:
    """The CSRF token. Only a page served to the holder of `cookie` has it."""
    return hmac.new(cookie.encode(), b"csrf", "sha256").hexdigest()


def same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(), other.encode())
