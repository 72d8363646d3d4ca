"""HTTP requests with a limit on their time and size, and on where a stranger's name may lead."""

import asyncio
import ipaddress
import logging
import socket
import ssl
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import httpx

from alerts.retry import LONGEST_RETRY_AFTER, retry_after
from alerts.sending import connection_fault
from stream.decoding import load_json
from stream.sources.platform import Clock, Failure
from stream.times import TimeReader
from stream.unreadable import Unreadable

MAX_BYTES = 8 * 2**20
_REDIRECTS = (301, 302, 303, 307, 308)
_DOWN = (408, 429, 502, 503, 504)
_RESET_HEADERS = ("x-rate-limit-reset", "x-ratelimit-reset", "ratelimit-reset")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")

logging.getLogger("httpcore").setLevel(logging.WARNING)  # below that it names every server


@dataclass(frozen=True)
class Answer:
    status: int
    headers: httpx.Headers
    content: bytes


@dataclass(frozen=True, kw_only=True)
class Web:
    """It keeps no cookie, reads no proxy from the environment, and is safe to share."""

    clock: Clock
    tls: ssl.SSLContext
    timeout_s: float
    """For a whole exchange."""
    stop: threading.Event = field(default_factory=threading.Event)
    guarded: bool = False
    """For URLs that the operator did not set: HTTPS only, and public addresses only."""
    private_hosts: frozenset[str] = frozenset()
    """The names that may have any address all the same."""

    def get(
        self, url: str, params: Mapping[str, str | int | list[str]], *, redirects: int = 0
    ) -> object:
        """The JSON of a successful answer."""
        try:
            target = httpx.URL(url, params=params)
            answer = self.exchange("GET", target)
            for _ in range(redirects):
                if answer.status in _REDIRECTS:
                    target = target.join(answer.headers.get("location", ""))
                    answer = self.exchange("GET", target)
        except (httpx.InvalidURL, UnicodeError):
            raise Failure("The server's address is not valid.") from None
        return self.json(answer)

    def json(self, answer: Answer) -> object:
        if answer.status // 100 != 2:
            raise self._refusal(answer)
        try:
            return load_json(answer.content.decode("utf-8", "surrogateescape"))
        except Unreadable:
            raise Failure("The answer is not JSON.") from None

    def exchange(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str] | None = None,
        content: bytes | None = None,
    ) -> Answer:
        """Libraries' errors can quote the URL, so none gets out."""
        if self.stop.is_set():
            raise Failure("The source is stopping.", down=True)
        sent = {"host": url.netloc.decode(), "user-agent": "lowtide", "accept-encoding": "identity"}
        try:
            requests = [
                httpx.Request(
                    method,
                    each,
                    headers=sent | dict(headers or {}),
                    content=content,
                    extensions={"sni_hostname": url.raw_host.decode()},
                )
                for each in self._addresses(url)
            ]
            return asyncio.run(asyncio.wait_for(self._first(requests), self.timeout_s))
        except TimeoutError:
            raise Failure(f"No answer within {self.timeout_s:g} s.", down=True) from None
        except (httpx.TransportError, OSError) as error:
            raise Failure(f"No answer: {connection_fault(error)}.", down=True) from None

    def _addresses(self, url: httpx.URL) -> list[httpx.URL]:
        """The URL at each address that was checked, so that a second lookup cannot change it."""
        if not self.guarded:
            return [url]
        if url.scheme != "https" or url.userinfo or not 0 < (url.port or 443) < 2**16:
            raise Failure("The server pointed to an address that is not plain HTTPS.")
        found = socket.getaddrinfo(url.raw_host, url.port or 443, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        if url.host not in self.private_hosts and not all(map(is_public, addresses)):
            raise Failure(
                "The server has a private address. If it is your own, name it in "
                "mastodon_private_servers.",
                down=True,
            )
        return [url.copy_with(host=address) for address in addresses]

    async def _first(self, requests: list[httpx.Request]) -> Answer:
        for request in requests[:-1]:
            request.extensions["timeout"] = {"connect": self.timeout_s / len(requests)}
            try:
                return await self._send(request)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return await self._send(requests[-1])

    async def _send(self, request: httpx.Request) -> Answer:
        async with httpx.AsyncHTTPTransport(verify=self.tls) as transport:
            response = await transport.handle_async_request(request)
            content = bytearray()
            async for chunk in response.aiter_raw():  # never unpacked, so the limit holds
                content += chunk
                if len(content) > MAX_BYTES:
                    raise Failure(f"The answer is longer than {MAX_BYTES // 2**20} MiB.")
        return Answer(response.status_code, response.headers, bytes(content))

    def _refusal(self, answer: Answer) -> Failure:
        """Only the status is read: servers translate their messages."""
        status = answer.status
        message = "The rate limit was reached" if status == 429 else "The request was refused"
        until = _until(answer, self.clock.now()) if status in _DOWN else None
        return Failure(
            f"{message} (HTTP {status}).", down=status in _DOWN, status=status, until=until
        )


def is_public(address: str) -> bool:
    """Whether an address is on the open internet, and any IPv4 address that it wraps too.

    >>> is_public("10.1.2.3"), is_public("64:ff9b::10.1.2.3")
    (False, False)
    """
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(parsed) % 2**32) if parsed in _NAT64 else None
        if inner := parsed.ipv4_mapped or parsed.sixtofour or translated:
            return is_public(str(inner))
        if parsed.is_site_local:
            return False
    return parsed.is_global and not (parsed.is_multicast or parsed.is_reserved)


def _until(answer: Answer, now: datetime) -> datetime | None:
    """When to ask again. A reset is in Unix seconds, or on Mastodon in ISO 8601."""
    if wait := retry_after(answer.headers.get("retry-after", ""), now):
        return now + wait
    for name in _RESET_HEADERS if answer.status == 429 else ():
        try:
            reset = TimeReader(now + timedelta(days=365)).instant(answer.headers.get(name), name)
        except Unreadable:
            continue
        return min(reset, now + LONGEST_RETRY_AFTER) if reset > now else None
    return None
