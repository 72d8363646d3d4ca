"""Bluesky's public API: profiles, author feeds and lookups. It needs no account."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from stream import fields
from stream.platforms import bluesky
from stream.platforms.shapes import dig, paragraphs
from stream.sources.pace import Pace
from stream.sources.platform import MAX_PAGES, Batch, Failure, Found, Hidden, Profile, strange
from stream.sources.web import Web
from stream.times import TimeReader
from stream.unreadable import Unreadable

_LOOKUP = 25


class Bluesky:
    def __init__(self, web: Web, url: str) -> None:
        self._web = web
        self._url = url
        self._pace = Pace(web.clock, web.stop, burst=50, every_s=0.2)

    def host(self, stable_id: str) -> str:
        return "bluesky"

    def resolve(self, handle: str) -> Profile:
        view = self._of_actor("actor.getProfile", handle)
        did = fields.name(dig(view, "did"), "did")
        return Profile(did, paragraphs(dig(view, "displayName"), dig(view, "description")) or "")

    def profile(self, stable_id: str) -> Profile:
        return self.resolve(stable_id)

    def read(self, stable_id: str, since: datetime, position: str | None) -> Batch:
        """The feed has no "since", so it is read backwards until a page reaches past that time."""
        batch, paging = Batch(), dict[str, str | int](limit=100, filter="posts_with_replies")
        for _ in range(MAX_PAGES):
            page = self._of_actor("feed.getAuthorFeed", stable_id, **paging)
            items, cursor = dig(page, "feed"), dig(page, "cursor")
            if not isinstance(items, list):
                raise strange()
            times = TimeReader(self._web.clock.now())
            for item in items:
                batch.add(_found, item, times)
            if not isinstance(cursor, str) or not cursor or batch.reaches(since):
                break
            paging["cursor"] = cursor
        if any(each.event.at and each.event.at >= since for each in batch.found):
            view = self._of_actor("actor.getProfile", stable_id)
            with suppress(Unreadable):
                batch.counts = (
                    fields.count(dig(view, "followersCount"), "followersCount"),
                    fields.count(dig(view, "followsCount"), "followsCount"),
                )
        return batch

    def gone(self, stable_id: str, keys: Collection[str]) -> set[str]:
        """A repost cannot be looked up, and holds no words: only the stream removes one."""
        uris = [key for key in keys if f"/{bluesky.POST}/" in key]
        missing = set(uris)
        for start in range(0, len(uris), _LOOKUP):
            posts = dig(self._get("feed.getPosts", uris=uris[start : start + _LOOKUP]), "posts")
            if not isinstance(posts, list):
                raise strange()
            missing -= {str(dig(post, "uri")) for post in posts}
        return missing

    def _of_actor(self, method: str, actor: str, **params: str | int) -> object:
        try:
            return self._get(method, actor=actor, **params)
        except Failure as failure:
            if failure.status == 400:
                raise Hidden(
                    "Bluesky does not show the account: it is unknown, deactivated or taken down."
                ) from None
            raise

    def _get(self, method: str, **params: str | int | list[str]) -> object:
        self._pace.wait()
        return self._web.get(f"{self._url}/xrpc/app.bsky.{method}", params)


def _found(item: object, times: TimeReader) -> Found:
    post = bluesky.feed_post(item, times)
    return Found(post, post.id)
