"""What makes a password, and how it is kept: Argon2id with RFC 9106's low-memory settings."""

import secrets
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from detectors.records.errors import LowtideError

SHORTEST, LONGEST = 12, 256
_FEWEST_DIFFERENT = 5
_HASHER = PasswordHasher()


class WeakPassword(LowtideError):
    pass


def hashed(password: str, name: str) -> str:
    """Refuse a password that is unfit for the member called `name`, or else hash it."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise WeakPassword(f"Choose a password of {SHORTEST} to {LONGEST} characters.")
    rest = password.lower().replace(name, "").replace("password", "").replace("lowtide", "")
    if len(set(rest)) < _FEWEST_DIFFERENT:
        raise WeakPassword("That password is too easy to guess. A few unrelated words work well.")
    return _HASHER.hash(_normal(password))


def matches(stored: str | None, password: str) -> bool:
    """It takes as long with nothing stored, so the time does not tell who has an account."""
    try:
        return _HASHER.verify(stored or _decoy(), _normal(password))
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_bytes())


def _normal(password: str) -> str:
    """Keyboards differ in how they compose an accent."""
    return unicodedata.normalize("NFKC", password)
