"""A webhook receiver on loopback, as a support team might write one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
from standardwebhooks import Webhook, WebhookVerificationError

from alerts.payloads import AlertBody


@dataclass
class Inbox:
    url: str = ""
    secret: str = ""
    verified: dict[str, AlertBody] = field(default_factory=dict)
    """By webhook id, so that a resend counts once."""


@contextmanager
def receiving() -> Iterator[Inbox]:
    """Listen on a free port. Set the inbox's `secret` before anything is sent to its `url`."""
    inbox = Inbox()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            content = self.rfile.read(min(int(self.headers.get("content-length", 0)), 2**20))
            try:
                Webhook(inbox.secret).verify(content, dict(self.headers))
            except WebhookVerificationError:
                self.send_error(401)
                return
            body = msgspec.json.decode(content, type=AlertBody)
            inbox.verified[self.headers["webhook-id"]] = body
            self.send_response(204)
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            """Keep the demo's output to the alerts."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        inbox.url = f"http://127.0.0.1:{server.server_port}/alerts"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield inbox
        finally:
            server.shutdown()
