"""X's filtered stream through tweepy.

Left alone, tweepy ends for good on one bad line, retries a refusal for ever, reconnects at once
after a clean close and sleeps where nothing can wake it. So it is used for one connection at a
time, and the listener decides when to make the next.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import requests
import tweepy
from requests.adapters import HTTPAdapter
from urllib3.exceptions import ReadTimeoutError

from stream.decoding import load_json
from stream.platforms.shapes import dig
from stream.sources.listening import Fault, Listener, Said, stalled
from stream.sources.platform import Failure
from stream.sources.web import Web
from stream.sources.x import FIELDS, TWEEPY_HOST, XOptions, found_post, refused
from stream.sources.x_rules import Rules
from stream.times import TimeReader
from stream.unreadable import LeftOut, Unreadable

_RULES_EVERY = timedelta(seconds=20)
"""X allows 100 changes to rules in 15 minutes, and each step here can make two."""


class XStream(Listener):
    platform = "x"

    def __init__(self, web: Web, options: XOptions, silence_s: float) -> None:
        super().__init__(web.clock)
        self._options = options
        self._silence_s = silence_s
        self._rules = Rules(web, options)
        self._ruled: frozenset[str] | None = None
        self._ruled_at = web.clock.now()
        self._connection: _Connection | None = None

    def _listen(self) -> None:
        self._set_rules()
        connection = _Connection(self._options, self._silence_s, self._opened, self._line)
        self._connection = connection
        connection.filter(**FIELDS)
        if self._needed():
            raise connection.failure

    def _interrupt(self) -> None:
        if self._connection:
            self._connection.hang_up()

    def _forget(self) -> None:
        self._set_rules()

    def _set_rules(self) -> None:
        if (wanted := self._wanted) != self._ruled:
            self._ruled, self._ruled_at = None, self._clock.now()
            self._rules.set(wanted)
            self._ruled = wanted

    def _opened(self) -> None:
        self._connected()
        if not self._needed():
            self._interrupt()

    def _line(self, line: bytes) -> None:
        """Take a line. A blank one comes every 20 s, so a change of rules never waits for long."""
        try:
            with suppress(LeftOut):
                self._read(line)
        except Unreadable as error:
            self._hear(Fault(error.reason))
        if abs(self._clock.now() - self._ruled_at) >= _RULES_EVERY:
            try:
                self._set_rules()
                self.problem = None
            except Failure as failure:
                self.problem = f"Its stream's rules are out of date. {failure}"

    def _read(self, line: bytes) -> None:
        payload = load_json(line.decode("utf-8", "surrogateescape")) if line.strip() else None
        post = dig(payload, "data")
        if str(dig(post, "author_id")) in self._wanted:
            self._hear(Said(found_post(post, payload, TimeReader(self._clock.now()))))


class _Connection(tweepy.StreamingClient):  # type: ignore[misc]
    def __init__(
        self,
        options: XOptions,
        silence_s: float,
        opened: Callable[[], None],
        line: Callable[[bytes], None],
    ) -> None:
        super().__init__(options.token, verify=options.ca_file or True)
        self.failure: Exception = Failure("The connection was closed.")
        self.on_connect, self.on_data, self.on_keep_alive = opened, line, lambda: line(b"")
        self._adapter = _Adapter(options.url, silence_s)
        self.session.trust_env, self.session.max_redirects = False, 0
        self.session.mount(TWEEPY_HOST, self._adapter)

    def hang_up(self) -> None:
        self.disconnect()
        if (response := self._adapter.response) is not None:
            with suppress(OSError, RuntimeError, ValueError):  # it had ended already
                response.raw.shutdown()

    def on_closed(self, response: object) -> None:
        self.disconnect()

    def on_request_error(self, status: int) -> None:
        hint = " Is another program connected with this app?" if status == 429 else ""
        message = f"The request was refused (HTTP {status}).{hint}"
        self.failure = refused(status) or Failure(message, status=status)
        self.disconnect()

    def on_connection_error(self) -> None:
        error = sys.exception()  # tweepy calls this while it handles the error
        silent = error and any(isinstance(each, ReadTimeoutError) for each in error.args)
        broken = Failure("It could not be reached, or the connection broke.")
        self.failure = stalled(self._adapter.silence_s) if silent else broken
        self.disconnect()

    def on_exception(self, exception: Exception) -> None:
        self.failure = exception


class _Adapter(HTTPAdapter):
    def __init__(self, url: str, silence_s: float) -> None:
        super().__init__()
        self._url = url
        self.silence_s = silence_s
        self.response: requests.Response | None = None

    def send(self, request: requests.PreparedRequest, *_: Any, **options: Any) -> requests.Response:
        request.url = self._url + request.path_url
        options["timeout"] = self.silence_s
        self.response = super().send(request, **options)
        return self.response
