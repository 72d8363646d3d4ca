"""Counts, lists and spans of time in words. It imports no database, so any command can use it."""

from collections.abc import Mapping, Sequence
from datetime import timedelta


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int) -> str:
    """
    >>> some_of(["a", "b", "c"], 3), some_of(["a", "b", "c"], 1)
    ('a, b, c', 'a and 2 more')
    """
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def tally(counts: Mapping[str, int]) -> str:
    """
    >>> tally({"too_old": 2, "duplicate": 1200}), tally({})
    ('duplicate 1,200, too_old 2', 'none')
    """
    most_first = sorted(counts.items(), key=lambda pair: -pair[1])
    return ", ".join(f"{name} {count:,}" for name, count in most_first) or "none"


def duration(span: timedelta) -> str:
    """
    >>> duration(timedelta(minutes=90)), duration(timedelta(hours=30))
    ('90 min', '30 h')
    """
    minutes = max(int(span.total_seconds()) // 60, 0)
    if minutes < 120:
        return f"{minutes} min"
    return f"{minutes // 60} h" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days"
