"""What can be said of an account just now. Only one that is `scored` has a risk to show."""

from collections.abc import Collection
from enum import StrEnum

Groups = Collection[str] | None
"""The account groups that someone may see. None means every account, grouped or not."""


class Standing(StrEnum):
    SCORED = "scored"
    WARMING_UP = "warming_up"
    QUIET = "quiet"
    OTHER_LANGUAGE = "other_language"
    STALE = "stale"
    """Its days have stopped closing, so its last score says nothing of today."""
    UNLINKED = "unlinked"
    """No post has come, and it has no confirmed handle for one to come from."""
    NOT_STARTED = "not_started"
    PAUSED = "paused"
    CONSENT_ENDED = "consent_ended"


# These fragments read `accounts a LEFT JOIN timelines t`, with the parameters :now and :groups.
# An open day that ended over a day ago in every zone is stale. A quiet account's days stop closing
# by design, once its window is empty.
STANDING = """CASE
    WHEN a.consent_until <= :now THEN 'consent_ended'
    WHEN a.pauses @> :now THEN 'paused'
    WHEN a.consent_from > :now THEN 'not_started'
    WHEN t.state IS NULL THEN CASE
        WHEN EXISTS (SELECT FROM handles h WHERE h.account_id = a.id AND confirmed_at IS NOT NULL)
        THEN 'warming_up' ELSE 'unlinked' END
    WHEN t.state = 'quiet' THEN 'quiet'
    WHEN t.closed_through + 1 < (SELECT (:now - interval '36 hours')::date) THEN 'stale'
    WHEN t.state = 'scored' THEN 'scored'
    WHEN t.state = 'unsupported_language' THEN 'other_language'
    ELSE 'warming_up' END"""
RISK = f"CASE WHEN {STANDING} = 'scored' THEN t.risk END"
VISIBLE = "(CAST(:groups AS text[]) IS NULL OR a.group_name = ANY(CAST(:groups AS text[])))"


def scope(groups: Groups) -> dict[str, object]:
    """The parameter that `VISIBLE` reads."""
    return {"groups": None if groups is None else list(groups)}
