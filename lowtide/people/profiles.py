"""The steps of linking that ask the platform. No lock is held while it answers."""

from datetime import datetime

from detectors.records.errors import LowtideError
from lowtide.feeds import platforms, source_states
from lowtide.people import linking
from lowtide.settings import Settings
from store.database import Connection, Database
from store.handles import Handle
from stream.sources.platform import Platform


def link(
    settings: Settings,
    database: Database,
    ref: str,
    platform: str,
    typed: str,
    *,
    actor: str,
    now: datetime,
) -> Handle:
    """Tie the link to the platform's own id, so that whoever takes the name later is not read."""
    name = linking.normal_handle(platform, typed)
    with database.transaction() as connection:
        linking.require_consent(connection, ref, platform)
        client = _client(settings, connection, platform)
    stable_id = client.resolve(name).stable_id
    with database.transaction() as connection:
        return linking.link(
            connection, ref, platform, name, stable_id=stable_id, actor=actor, now=now
        )


def confirm(
    settings: Settings,
    database: Database,
    ref: str,
    platform: str,
    typed: str,
    *,
    actor: str,
    now: datetime,
) -> Handle:
    """Activate a handle if the profile with its id shows the code."""
    with database.transaction() as connection:
        handle = linking.linked(connection, ref, platform, typed)
        if handle.confirmed_at:
            return handle
        linking.require_consent(connection, ref, platform)
        client = _client(settings, connection, platform)
    profile = client.profile(handle.stable_id)
    with database.transaction() as connection:
        # If it was linked again meanwhile, it has a code that this profile cannot hold.
        handle = linking.linked(connection, ref, platform, typed)
        return linking.confirm_by_code(connection, handle, profile.text, actor=actor, now=now)


def _client(settings: Settings, connection: Connection, platform: str) -> Platform:
    if platform == "x" and (why := source_states.x_barred(settings, connection)):
        raise LowtideError(why)
    return platforms.sources(settings)[platform].platform
