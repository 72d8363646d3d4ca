"""Linking handles to accounts. A typo must never put a stranger under watch."""

import re
import secrets
from dataclasses import replace
from datetime import datetime, timedelta

from detectors.records.errors import LowtideError
from store import audit, consent, cursors, handles
from store.database import Connection
from store.handles import Handle

CODE_LIFE = timedelta(days=14)
_MAX_TEXT = 512
# The code stands in a public profile, so it says nothing of what it is for.
_CODE_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
_CODE_LENGTH = 10

_DOMAIN = r"(?:[a-z0-9-]+\.)+[a-z0-9-]+"
_WEB = r"(?:https?://)?"
_SPELLINGS = {
    "bluesky": (
        "name.bsky.social",
        [rf"(?:{_WEB}bsky\.app/profile/|@)?(?P<name>{_DOMAIN}|did:[a-z]+:[a-z0-9._:%-]+)"],
    ),
    "mastodon": (
        "name@server.example",
        [
            rf"(?:{_WEB}{_DOMAIN}/)?@?(?P<name>[\w.-]+)@(?P<server>{_DOMAIN}(?::\d+)?)",
            rf"{_WEB}(?P<server>{_DOMAIN}(?::\d+)?)/(?:@|users/)(?P<name>[\w.-]+)",
        ],
    ),
    "x": ("@name", [rf"(?:{_WEB}(?:www\.|mobile\.)?(?:x|twitter)\.com/)?@?(?P<name>\w{{1,15}})"]),
}


def normal_handle(platform: str, typed: str) -> str:
    """One spelling of a handle, or of a link to its profile.

    >>> normal_handle("mastodon", "https://Social.Example/@Kit")
    'kit@social.example'
    """
    if platform not in _SPELLINGS:
        raise LowtideError(f"The platform must be one of {', '.join(_SPELLINGS)}.")
    example, patterns = _SPELLINGS[platform]
    spelled = typed.strip().lower().partition("?")[0].rstrip("/")
    for pattern in patterns if len(spelled) <= _MAX_TEXT else ():
        if found := re.fullmatch(pattern, spelled, re.ASCII):
            return "@".join(filter(None, (found["name"], found.groupdict().get("server"))))
    raise LowtideError(f"That is not a {platform} handle. Write it as {example}.")


def require_consent(connection: Connection, ref: str, platform: str) -> None:
    sources = consent.terms_of(connection, ref).consent_sources
    if sources is not None and platform not in sources:
        raise LowtideError(
            f"The consent of {ref} does not cover {platform}. If they have agreed to it, record "
            "that with `lowtide accounts update --sources`."
        )


def link(
    connection: Connection,
    ref: str,
    platform: str,
    typed: str,
    *,
    stable_id: str,
    actor: str,
    now: datetime,
) -> Handle:
    """Add an inactive handle with a one-time code. Linking it again gives a new code."""
    name = normal_handle(platform, typed)
    consent.take_turn(connection)
    require_consent(connection, ref, platform)
    old = handles.find(connection, platform, name, stable_id)
    if old and (old.account, old.handle) != (ref, name):
        raise LowtideError(
            f"That profile is already linked to {old.account}, as {old.handle}. If that is a "
            "mistake, undo it with `lowtide accounts unlink`."
        )
    if old and old.confirmed_at and old.stable_id != stable_id:
        raise LowtideError(
            f"That name now belongs to another profile than the one confirmed for {ref}, which is "
            "still the one followed. To change that, first run `lowtide accounts unlink`."
        )
    if old and old.confirmed_at:
        return old
    code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
    handle = Handle(consent.account_id(connection, ref), ref, platform, name, stable_id, code, now)
    handles.save(connection, handle)
    _record(connection, handle, "linked", actor, now)
    return handle


def linked(connection: Connection, ref: str, platform: str, typed: str) -> Handle:
    """The account's link to this handle, which no one else can change until the commit."""
    consent.take_turn(connection)
    account_id = consent.account_id(connection, ref)
    handle = handles.find(connection, platform, normal_handle(platform, typed))
    if handle is None or handle.account_id != account_id:
        raise LowtideError(f"{ref} has no such handle. See `lowtide accounts show {ref}`.")
    return handle


def confirm_by_code(
    connection: Connection, handle: Handle, profile: str, *, actor: str, now: datetime
) -> Handle:
    """Activate a handle if `profile`, the text of its public profile, holds the code."""
    if handle.code is None:
        return handle
    if now - handle.linked_at > CODE_LIFE:
        raise LowtideError("The code has run out. Get a new one with `lowtide accounts link`.")
    if handle.code not in profile.lower():
        raise LowtideError("The profile does not hold the code, so the handle stays inactive.")
    return _confirm(connection, handle, None, actor, now)


def confirm_by_staff(
    connection: Connection, handle: Handle, how: str, *, actor: str, now: datetime
) -> Handle:
    """Activate a handle on the word of `actor`, who says `how` they made sure."""
    if not 0 < len(how.strip()) <= _MAX_TEXT:
        raise LowtideError(f"Say how you checked, in 1 to {_MAX_TEXT} characters.")
    return handle if handle.confirmed_at else _confirm(connection, handle, how.strip(), actor, now)


def unlink(connection: Connection, handle: Handle, *, actor: str, now: datetime) -> None:
    handles.remove(connection, handle)
    cursors.hold_days(connection, [handle.account_id])
    _record(connection, handle, "unlinked", actor, now)


def _confirm(
    connection: Connection, handle: Handle, staff_check: str | None, actor: str, now: datetime
) -> Handle:
    handle = replace(
        handle, code=None, confirmed_at=now, confirmed_by=actor, staff_check=staff_check
    )
    handles.save(connection, handle)
    cursors.hold_days(connection, [handle.account_id])  # even while no source is running
    method = "staff_check" if staff_check else "code"
    _record(connection, handle, "confirmed", actor, now, method=method)
    return handle


def _record(
    connection: Connection, handle: Handle, did: str, actor: str, now: datetime, **detail: str
) -> None:
    audit.record(
        connection,
        actor=actor,
        action=f"handle.{did}",
        now=now,
        account_id=handle.account_id,
        detail={"platform": handle.platform, **detail},
    )
