"""What wraps every request: the check of its host, the security headers and the access log."""

import logging
import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from alerts.urls import is_loopback

HEALTH_PATH = "/healthz"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer, browsers send our own forms no Origin
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "X-Robots-Tag": "noindex",
}
_log = logging.getLogger(__name__)


class Guard:
    def __init__(self, app: ASGIApp, url: str) -> None:
        self.app = app
        self._url = urlsplit(url)
        self._headers = dict(_HEADERS)
        if url.startswith("https:"):
            self._headers["Strict-Transport-Security"] = "max-age=31536000"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status, started = 0, time.perf_counter()
        scope["root_path"] = self._url.path  # uvicorn's own is for a proxy that strips the path

        async def send_guarded(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        try:
            await (self._refusal(scope) or self.app)(scope, receive, send_guarded)
        except Exception as error:  # the app has sent its error page
            _log.error("request_failed", exc_info=error)
        # The route's own name, never the address: that can hold a token or a person's reference.
        page = getattr(scope.get("endpoint"), "__name__", None)
        milliseconds = round(1000 * (time.perf_counter() - started))
        level = logging.DEBUG if page in (None, "healthz") and status < 400 else logging.INFO
        _log.log(level, "request", extra={"page": page, "status": status, "ms": milliseconds})

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        if scope["path"] != HEALTH_PATH and not self._is_ours(Headers(scope=scope).get("host", "")):
            words = "The console is not known by this name. Set LOWTIDE_CONSOLE_URL to its address."
            return PlainTextResponse(words, 421)
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            return PlainTextResponse("An address cannot hold a NUL character.", 400)
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this machine, and so read what it serves."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        return name == self._url.hostname or is_loopback(name)
