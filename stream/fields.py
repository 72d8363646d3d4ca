"""Single values as JSON and spreadsheets spell them: ids, text, counts and flags."""

import hashlib
import math
import re
from functools import lru_cache

from stream.unreadable import Unreadable

MAX_NAME = 512
MAX_TEXT = 100_000
MAX_COUNT = 2**30 - 1

_EXACT_IN_A_FLOAT = 2**53
_FLOAT = re.compile(r"(\d+)\.0|\d[.,]\d+[eE]\+?\d+|\d[eE]\+\d+", re.ASCII)
_EXPONENT = re.compile(r"\d(?:[.,]\d{1,15})?[eE]\+?0?\d")
_COUNT = re.compile(r"(\d{1,10})(?:[.,]0{1,2})?|\d{1,3}(?:[,.'’\s]\d{3}){1,3}")
NO_VALUE = frozenset({"", "-", "n/a", "na", "nan", "nat", "none", "null", "\\n"})
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


@lru_cache(maxsize=256)
def key(header: str) -> str:
    """The same for every spelling of a column's name.

    >>> key(" Created At"), key("createdAt"), key("created_at")
    ('createdat', 'createdat', 'createdat')
    """
    return re.sub(r"[\W_]+", "", header).lower()


def is_blank(value: object) -> bool:
    """Whether an optional field says that it has no value."""
    if isinstance(value, str):
        return value.strip().lower() in NO_VALUE
    return value is None or (isinstance(value, float) and math.isnan(value))


def mend(string: str) -> str:
    """Drop NUL and turn half a surrogate pair into U+FFFD. Postgres stores neither."""
    if not string.isascii():
        string = string.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return string.replace("\0", "")


def name(value: object, field: str) -> str:
    """An id or an account, exactly. One that was rounded on its way here is refused."""
    if isinstance(value, str) and value.isalnum() and len(value) <= MAX_NAME:
        return value
    if value is None:
        raise missing(field)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise Unreadable("bad_field", f"{field} must be a string or a whole number")
    spelled = mend(str(value)).strip()
    if not spelled:
        raise missing(field)
    if len(spelled) > MAX_NAME:
        raise Unreadable("too_long", f"{field} is longer than {MAX_NAME} characters")
    number = _FLOAT.fullmatch(spelled)
    if number and number[1] and int(number[1]) < _EXACT_IN_A_FLOAT:
        return number[1]
    if number or isinstance(value, float):
        raise Unreadable(
            "rounded_id",
            f"{field} is {spelled}, a rounded number; export the data again with ids as text",
        )
    return spelled


def made_up_id(*parts: object) -> str:
    """An id for a post that has none, the same wherever and whenever the post is read."""
    return hashlib.blake2b(ascii(parts).encode(), digest_size=10).hexdigest()


def text(value: object) -> str:
    if value is None:
        raise missing("text")
    if not isinstance(value, str):
        raise Unreadable("bad_field", "text must be a string")
    if len(value) > MAX_TEXT:
        raise Unreadable("too_long", f"text is longer than {MAX_TEXT:,} characters")
    return mend(value)


def count(value: object, field: str) -> int:
    """A number of followers. It is whole, so a mark before three digits groups thousands."""
    spelled = str(value).strip() if isinstance(value, str | int | float) else ""
    if _EXPONENT.fullmatch(spelled):
        spelled = f"{float(spelled.replace(',', '.')):.0f}"
    if found := _COUNT.fullmatch(spelled):
        if found[1] is None and re.fullmatch(r"\d+\.000", spelled):
            raise Unreadable(
                "bad_field", f"{field} is {spelled}, which may be thousands; write digits alone"
            )
        number = int(found[1] or re.sub(r"\D", "", spelled))
        if number <= MAX_COUNT:
            return number
    raise Unreadable("bad_field", f"{field} must be a whole number from 0 to {MAX_COUNT:,}")


def flag(value: object, field: str) -> bool:
    spelled = str(value).strip().lower() if isinstance(value, str | int | float) else ""
    if spelled not in _FLAGS:
        raise Unreadable("bad_field", f"{field} must be true or false, or 1 or 0")
    return _FLAGS[spelled]


def missing(field: str) -> Unreadable:
    return Unreadable("missing_field", f"{field} is missing")
