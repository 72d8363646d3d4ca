"""Bluesky's Jetstream, on the v1 wire, which takes a long list of accounts and changes to it."""

import json
import logging
import ssl
from contextlib import suppress
from urllib.parse import urlencode

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection, connect

from stream.decoding import load_json
from stream.platforms import bluesky
from stream.platforms.shapes import dig
from stream.sources.listening import Changed, Fault, Listener, Said, stalled
from stream.sources.platform import Clock, Failure, Found
from stream.times import TimeReader
from stream.unreadable import LeftOut, Unreadable

MAX_ACCOUNTS = 10_000
"""Jetstream's limit. Any others are only polled."""
_MAX_FRAME = 2**20
_LOOK_SECONDS = 0.1

# At DEBUG the library logs each frame.
_muted = logging.getLogger("websockets.jetstream")
_muted.setLevel(logging.CRITICAL)


class Jetstream(Listener):
    platform = "bluesky"

    def __init__(self, clock: Clock, url: str, tls: ssl.SSLContext, silence_s: float) -> None:
        super().__init__(clock)
        self._url = url
        self._tls = tls if url.startswith("wss:") else None
        self._silence_s = silence_s

    def _listen(self) -> None:
        # With no list of accounts the server would send the whole network, so it must wait for one.
        query: dict[str, object] = {"requireHello": "true"}
        if self._position:
            query["cursor"] = self._position
        try:
            with connect(
                f"{self._url}/subscribe?{urlencode(query)}",
                ssl=self._tls,
                proxy=None,
                compression=None,
                open_timeout=self._silence_s,
                ping_interval=self._silence_s / 2,
                ping_timeout=self._silence_s / 2,
                close_timeout=min(1, self._silence_s),
                max_size=_MAX_FRAME,
                logger=_muted,
            ) as socket:
                self._receive(socket)
        except InvalidStatus as error:
            status = error.response.status_code
            raise Failure(f"The request was refused (HTTP {status}).", status=status) from None
        except ConnectionClosed as error:
            if error.sent and not error.rcvd and error.sent.code == CloseCode.INTERNAL_ERROR:
                raise stalled(self._silence_s) from None
            raise Failure("The connection was closed.") from None
        except (WebSocketException, OSError):
            raise Failure("It could not be reached.") from None

    def _receive(self, socket: ClientConnection) -> None:
        told = None
        while (wanted := self._wanted) and not self._closed.is_set():
            if wanted is not told:
                options = {
                    "wantedDids": sorted(wanted)[:MAX_ACCOUNTS],
                    "wantedCollections": [bluesky.POST, bluesky.REPOST],
                    # A larger one would end every connection that starts before it.
                    "maxMessageSizeBytes": _MAX_FRAME,
                }
                socket.send(json.dumps({"type": "options_update", "payload": options}))
                if told is None:
                    self._connected()
                told = wanted
            try:
                with suppress(TimeoutError, LeftOut):
                    self._read(socket.recv(_LOOK_SECONDS, decode=False))
            except Unreadable as error:
                self._hear(Fault(error.reason))

    def _read(self, frame: bytes) -> None:
        message = load_json(frame.decode("utf-8", "surrogateescape"))
        times, position = TimeReader(self._clock.now()), dig(message, "time_us")
        times.instant(position, "time_us")
        if not isinstance(position, int):
            raise Unreadable("bad_time", "time_us must be a whole number")
        self._position = position
        did = str(dig(message, "did"))
        if did not in self._wanted:
            return
        if dig(message, "kind") == "account":
            deleted = dig(message, "account", "status") == "deleted"
            self._hear(Changed(did, deleted, position))
        else:
            event = bluesky.commit_event(message, times)
            self._hear(Said(Found(event, event.id), position))

    def _interrupt(self) -> None:
        """`_receive` looks several times a second."""

    def _forget(self) -> None:
        """The list of accounts ends with the connection."""
