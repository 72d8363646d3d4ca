"""What a source or an archive says happened. Every time has a zone."""

from datetime import datetime

import msgspec


class _Event(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="type", gc=False):
    account: str
    id: str

    def __repr__(self) -> str:
        """Leave the text out, so that no traceback or log line can carry it."""
        return f"<{type(self).__name__} {self.id!r}>"


class Post(_Event, tag="post", frozen=True):
    """A post, or with `edited_at` a later version of one."""

    created_at: datetime
    text: str
    repost: bool = False
    reply_to: str | None = None
    lang: str | None = None
    followers: int | None = None
    following: int | None = None
    edited_at: datetime | None = None
    source: str | None = None

    @property
    def at(self) -> datetime:
        """When this version was written."""
        return self.edited_at or self.created_at


class Delete(_Event, tag="delete", frozen=True):
    """The removal of a post or a reply edge."""

    deleted_at: datetime | None = None
    source: str | None = None

    @property
    def at(self) -> datetime | None:
        return self.deleted_at


class Reply(_Event, tag="reply", frozen=True, rename={"sender": "from", "recipient": "to"}):
    """An edge that someone else made near the account."""

    created_at: datetime
    sender: str
    recipient: str
    source: str | None = None

    @property
    def at(self) -> datetime:
        return self.created_at


Event = Post | Delete | Reply
