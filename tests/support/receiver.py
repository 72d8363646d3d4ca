"""A loopback endpoint that verifies webhooks as an outside receiver would."""

import json
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from alerts import endpoints


@dataclass
class Request:
    path: str
    headers: dict
    content: bytes
    status: int | None = None

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def json(self):
        return json.loads(self.content)


class Receiver:
    """Use it in a `with` block. Call `register`, or set `secret` to what `webhooks add` printed.

    It answers with each of `answers` once, then with `status`. An answer is a status, a status and
    headers, or a function that is given the handler and returns one of those, or None if it has
    answered itself.
    """

    def __init__(self, *answers, status=204, tls=None):
        self.answers = list(answers)
        self.status = status
        self.secret = None
        self.requests = []
        self.closing = threading.Event()
        self._changed = threading.Condition()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                receiver._answer(self)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a sender that hangs up is part of the tests
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}/hook"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def register(self, database, **options):
        """Add it as an endpoint, with the options of `alerts.endpoints.register`."""
        with database.transaction() as connection:
            options = {"actor": "tester", "now": datetime.now(UTC)} | options
            registered = endpoints.register(connection, self.url, **options)
        self.name, self.secret = registered.name, registered.secret
        return self

    @property
    def accepted(self):
        """The requests that it answered with a 2xx, repeats included."""
        return [each for each in self.requests if each.status and each.status // 100 == 2]

    @property
    def bodies(self):
        """The accepted bodies in order, each id once. Raises if a signature is wrong."""
        webhook = Webhook(self.secret.strip())
        verified = {each.id: webhook.verify(each.content, each.headers) for each in self.accepted}
        return list(verified.values())

    @property
    def types(self):
        return [body["type"] for body in self.bodies]

    def wait(self, count=1, timeout=60):
        """Wait until it has `count` different bodies, and return them."""
        self.wait_until(lambda: len({each.id for each in self.accepted}) >= count, timeout)
        return self.bodies

    def wait_until(self, condition, timeout=60):
        with self._changed:
            assert self._changed.wait_for(condition, timeout), f"{len(self.requests)} requests"

    def _answer(self, handler):
        headers = {name.lower(): value for name, value in handler.headers.items()}
        request = Request(handler.path, headers, handler.rfile.read(int(headers["content-length"])))
        with self._changed:
            self.requests.append(request)
            answer = self.answers.pop(0) if self.answers else self.status
            self._changed.notify_all()
        if callable(answer) and (answer := answer(handler)) is None:
            return
        status, extra = answer if isinstance(answer, tuple) else (answer, {})
        with self._changed:
            request.status = status
            self._changed.notify_all()
        handler.send_response(status)
        for name, value in ({"content-length": "0"} | extra).items():
            handler.send_header(name, value)
        handler.end_headers()
