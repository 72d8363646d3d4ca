"""Mastodon, and the servers that speak its API. A stable id is `id@server`, at the home server.

The server's name was typed by someone and its answers come from outside. So pages are asked for
by id, no `Link` header is followed, and a redirect is followed only for WebFinger.
"""

import random
import re
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from msgspec.structs import replace

from stream import fields
from stream.platforms.mastodon import status_post
from stream.platforms.shapes import dig, listed, paragraphs
from stream.sources.pace import Pace
from stream.sources.platform import MAX_PAGES, Batch, Failure, Found, Hidden, Profile, strange
from stream.sources.web import Web
from stream.times import TimeReader
from stream.unreadable import Unreadable

_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_HOME = re.compile(r"https://([a-z0-9.-]{1,253}(?::\d{1,5})?)/.*")
MAX_LOOKUPS = 10
"""In one search for deleted posts, since every new post on the server waits for it."""


class Mastodon:
    def __init__(self, web: Web) -> None:
        """`web` must be guarded."""
        self._web = web
        # A server allows 300 paged calls in 15 minutes, which its headers do not show until then.
        self._paces = defaultdict[str, Pace](
            lambda: Pace(web.clock, web.stop, burst=40, every_s=3.6)
        )

    def host(self, stable_id: str) -> str:
        return stable_id.partition("@")[2]

    def resolve(self, handle: str) -> Profile:
        """WebFinger names the home server, which may not be the domain in the handle."""
        name, _, domain = handle.partition("@")
        try:
            url = f"https://{domain}/.well-known/webfinger"
            finger = self._web.get(url, {"resource": f"acct:{handle}"}, redirects=3)
            links = (link for link in listed(dig(finger, "links")) if dig(link, "rel") == "self")
            home = _HOME.fullmatch(str(dig(next(links, None), "href")))
            if not home:
                raise strange()
            account = self._web.get(f"https://{home[1]}/api/v1/accounts/lookup", {"acct": name})
        except Failure as failure:
            raise _explained(failure) from None
        return _profile(account, home[1])

    def profile(self, stable_id: str) -> Profile:
        return _profile(self._of_account(stable_id, ""), self.host(stable_id))

    def read(self, stable_id: str, since: datetime, position: str | None) -> Batch:
        batch = self._forwards(stable_id, position) if position else None
        batch = batch or self._backwards(stable_id, since)
        if not batch.found or batch.reaches(since):
            self.profile(stable_id)  # an account that is suspended or has moved just seems quiet
        return batch

    def gone(self, stable_id: str, keys: Collection[str]) -> set[str]:
        server, missing = self.host(stable_id), set()
        for key in random.sample(list(keys), min(len(keys), MAX_LOOKUPS)):
            self._paces[server].wait()
            try:
                self._web.get(f"https://{server}/api/v1/statuses/{key}", {})
            except Failure as failure:
                if failure.status not in (404, 410):
                    raise
                missing.add(key)
        return missing

    def _forwards(self, stable_id: str, position: str) -> Batch | None:
        """`min_id` gives the page just after a post; `since_id` would skip to the newest.

        None if the pages have no end.
        """
        batch = Batch(position=position)
        for _ in range(MAX_PAGES):
            ids = self._page(stable_id, batch, min_id=position)
            if not ids or ids[0] == position:
                return batch
            batch.position = position = ids[0]
        return None

    def _backwards(self, stable_id: str, since: datetime) -> Batch:
        batch, paging = Batch(), dict[str, str]()
        for _ in range(MAX_PAGES):
            ids = self._page(stable_id, batch, **paging)
            batch.position = batch.position or next(iter(ids), None)
            if not ids or ids[-1] == paging.get("max_id") or batch.reaches(since):
                break
            paging["max_id"] = ids[-1]
        return batch

    def _page(self, stable_id: str, batch: Batch, **paging: str) -> list[str]:
        """Add a page to the batch, and return its ids, newest first as the server orders them."""
        server = self.host(stable_id)
        self._paces[server].wait()
        statuses = self._of_account(stable_id, "/statuses", limit=40, **paging)
        if not isinstance(statuses, list):
            raise strange()
        times = TimeReader(self._web.clock.now())
        for status in statuses:
            batch.add(_found, status, server, times)
        ids = (dig(status, "id") for status in statuses)
        usable = [id for id in ids if isinstance(id, str) and _ID.fullmatch(id)]
        if statuses and not usable:
            raise strange()
        return usable

    def _of_account(self, stable_id: str, path: str, **params: str | int) -> object:
        id, _, server = stable_id.partition("@")
        try:
            return self._web.get(f"https://{server}/api/v1/accounts/{id}{path}", params)
        except Failure as failure:
            raise _explained(failure) from None


def _explained(failure: Failure) -> Failure:
    if failure.status in (404, 410):
        return Hidden("The server has no such account.", erase=failure.status == 410)
    if failure.status in (401, 403):
        return Hidden("The server does not show the account to the public.")
    return failure


def _profile(account: object, server: str) -> Profile:
    id = dig(account, "id")
    if not (isinstance(id, str) and _ID.fullmatch(id)):
        raise strange()
    if dig(account, "suspended"):
        raise Hidden("The account is suspended.")
    if dig(account, "moved"):
        raise Hidden("The account has moved. Link the new handle, and unlink this one.")
    values = [dig(each, "value") for each in listed(dig(account, "fields"))]
    text = paragraphs(dig(account, "display_name"), dig(account, "note"), *values)
    return Profile(f"{id}@{server}", text or "")


def _found(status: object, server: str, times: TimeReader) -> Found:
    """The id is the post's address, as in an export: no two servers share one."""
    post = status_post(status, times)
    uri = fields.name(dig(status, "uri"), "uri")
    if not (uri.startswith(("https://", "http://", "tag:")) and _ID.fullmatch(post.id)):
        raise Unreadable("bad_field", "a status needs a plain id and an address")
    reply_to = post.reply_to and f"{post.reply_to}@{server}"
    named = replace(post, account=f"{post.account}@{server}", id=uri, reply_to=reply_to)
    return Found(named, post.id)
