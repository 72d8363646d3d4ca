"""X's REST API through tweepy: users, timelines and lookups."""

import io
import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import httpx
import requests
import tweepy
from requests.adapters import BaseAdapter

from detectors.records.events import Post, Reply
from stream import fields
from stream.platforms import x
from stream.platforms.shapes import dig, listed, notice, paragraphs
from stream.sources.platform import MAX_PAGES, Batch, Failure, Found, Hidden, Profile, strange
from stream.sources.web import Web
from stream.times import TimeReader
from stream.unreadable import Unreadable

TWEEPY_HOST = "https://api.twitter.com"
"""Fixed in tweepy, so an adapter puts the configured URL in its place."""
FIELDS = {
    "tweet_fields": "author_id,created_at,lang,in_reply_to_user_id,referenced_tweets,note_tweet",
    "expansions": "author_id",
    "user_fields": "protected,public_metrics",
}

_REPLY_FIELDS = {"tweet_fields": "author_id,created_at,in_reply_to_user_id"}
_UNSEEN = ("resource-not-found", "not-authorized-for-resource", "resource-unavailable")
_LOOKUP = 100

# At DEBUG tweepy logs the token and whole answers.
logging.getLogger("tweepy").setLevel(logging.CRITICAL)


@dataclass(frozen=True, kw_only=True)
class XOptions:
    url: str
    token: str = field(repr=False)
    replies: bool = False
    """Whether to collect the replies that other people make."""
    rule_characters: int = 1024
    ca_file: str | None = None


class X:
    def __init__(self, web: Web, options: XOptions) -> None:
        self._web = web
        self._options = options
        self._client = through(web, options, tweepy.Client)

    def host(self, stable_id: str) -> str:
        return "x"

    def resolve(self, handle: str) -> Profile:
        return self._user(username=handle)

    def profile(self, stable_id: str) -> Profile:
        return self._user(id=stable_id)

    def read(self, stable_id: str, since: datetime, position: str | None) -> Batch:
        batch, newest = Batch(), int(position or 0)
        start: dict[str, object] = {"since_id": position} if position else {"start_time": since}
        for page in self._pages(self._client.get_users_tweets, stable_id, FIELDS | start):
            times = TimeReader(self._web.clock.now())
            for post in listed(dig(page, "data")):
                batch.add(found_post, post, page, times)
                if _is_id(id := str(dig(post, "id"))):
                    newest = max(newest, int(id))
        batch.position = str(newest) if newest else None
        if self._options.replies:
            wanted = _REPLY_FIELDS | {"start_time": since}
            for page in self._pages(self._client.get_users_mentions, stable_id, wanted):
                times = TimeReader(self._web.clock.now())
                for post in listed(dig(page, "data")):
                    batch.add(_found_reply, post, stable_id, times)
        return batch

    def gone(self, stable_id: str, keys: Collection[str]) -> set[str]:
        ids, missing = list(keys), set()
        for start in range(0, len(ids), _LOOKUP):
            answer = self._client.get_tweets(ids[start : start + _LOOKUP])
            missing |= {str(dig(error, "value")) for error in _unseen(answer)}
        return missing.intersection(ids)

    def _user(self, **which: str) -> Profile:
        answer = _shown(self._client.get_user(**which, user_fields="description,protected"))
        user = dig(answer, "data")
        if not _is_id(id := str(dig(user, "id"))):
            raise strange()
        if dig(user, "protected"):
            raise Hidden("The account is protected, and only public posts are read.")
        return Profile(id, paragraphs(dig(user, "name"), dig(user, "description")) or "")

    def _pages(
        self, call: Callable[..., object], stable_id: str, params: Mapping[str, object]
    ) -> Iterator[object]:
        """Newest first. An empty page can still have a next one."""
        token = None
        for _ in range(MAX_PAGES):
            page = _shown(call(stable_id, max_results=100, pagination_token=token, **params))
            yield page
            if not (token := dig(page, "meta", "next_token")):
                return


def through(web: Web, options: XOptions, kind: Any) -> Any:
    """One of tweepy's clients, whose requests `web` makes: tweepy sets no timeout of its own."""
    client = kind(options.token, return_type=dict)
    client.session.trust_env = False
    client.session.mount(TWEEPY_HOST, _Adapter(web, options.url))
    return client


class _Adapter(BaseAdapter):
    def __init__(self, web: Web, url: str) -> None:
        super().__init__()
        self._web = web
        self._url = url

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        kept = ("authorization", "content-type")
        headers = {name: str(request.headers[name]) for name in kept if name in request.headers}
        body = request.body if isinstance(request.body, bytes) else None
        url = httpx.URL(self._url + request.path_url)
        answer = self._web.exchange(str(request.method), url, headers, body)
        if failure := refused(answer.status):
            raise failure
        self._web.json(answer)  # raises what tweepy would, but without quoting the answer
        response = requests.Response()
        response.status_code, response.raw = answer.status, io.BytesIO(answer.content)
        response.encoding = "utf-8"
        return response

    def close(self) -> None:
        """`Web` keeps no connection."""


def refused(status: int) -> Failure | None:
    """A refusal that only the operator can mend."""
    if status not in (401, 402, 403):
        return None
    return Failure(
        f"X refused the app (HTTP {status}). Check x_bearer_token, and its access and credit.",
        down=True,
        status=status,
    )


def found_post(post: object, payload: object, times: TimeReader) -> Found:
    """An edit goes under the id of the first version, and is looked up by its own."""
    event = x.v2_post(post, times, x.included_users(payload))
    key = fields.name(dig(post, "id"), "id")
    if not (_is_id(event.id) and _is_id(key)):
        raise Unreadable("bad_field", "id must be a number")
    return Found(event, key)


def _found_reply(post: object, stable_id: str, times: TimeReader) -> Found:
    """Who replied to whom in a thread that names the person. The words are dropped here."""
    reply, key = found_post(post, None, times)
    if not isinstance(reply, Post) or not reply.reply_to or reply.account == stable_id:
        raise notice()
    return Found(Reply(stable_id, reply.id, reply.created_at, reply.account, reply.reply_to), key)


def _is_id(id: str) -> bool:
    return id.isascii() and id.isdecimal() and len(id) <= 20


def _unseen(answer: object) -> list[object]:
    errors = listed(dig(answer, "errors"))
    return [error for error in errors if str(dig(error, "type")).endswith(_UNSEEN)]


def _shown(answer: object) -> object:
    """X reports a protected, suspended or deleted user with HTTP 200 and only `errors`."""
    if dig(answer, "data") is None:
        if _unseen(answer):
            raise Hidden(
                "X does not show the account: it is unknown, protected or suspended.", erase=True
            )
        if dig(answer, "errors") or dig(answer, "meta") is None:
            raise strange()
    return answer
