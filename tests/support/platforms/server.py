"""What the stand-ins share: people, their posts, and an HTTP server that can be made to fail."""

import json
import threading
from dataclasses import dataclass, field
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qs, urlsplit


@dataclass
class User:
    name: str
    id: str
    bio: str = ""
    hidden: bool = False
    posts: list = field(default_factory=list)

    def newest_first(self):
        return sorted(self.posts, key=lambda post: int(post.id), reverse=True)


@dataclass
class Written:
    id: str
    at: datetime
    text: str
    reply_to: User | None = None
    repost: bool = False
    extra: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    lists: dict
    headers: dict
    body: object

    @property
    def query(self):
        return {name: values[0] for name, values in self.lists.items()}


def iso(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Server:
    """Each of `faults` is used for one request: an answer, None for the usual one, or a function.

    An answer is a status, a body and perhaps headers. `outage` answers every request while set.
    """

    page_size = 5

    def __init__(self, clock, tls=None):
        self.clock = clock
        self.users = {}
        self.requests = []
        self.faults = []
        self.outage = None
        self.closing = threading.Event()
        self._serial = count(1)
        server = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                self.close_connection = True
                server._handle(self)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.handle_error = lambda *_: None  # a client that hangs up is part of the tests
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.address = f"127.0.0.1:{self._http.server_port}"
        self.url = f"http{'s' * bool(tls)}://{self.address}"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def join(self, name):
        """Sign someone up, and return their handle."""
        self.users[name] = User(name, self.user_id(7_000_000 + next(self._serial)))
        return self.handle(name)

    def user_id(self, number):
        return str(number)

    def handle(self, name):
        return name

    def by_id(self, id):
        return next((user for user in self.users.values() if user.id == id), None)

    def post(self, name, text, at=None, *, streamed=True, reply_to=None, repost=False, **extra):
        at = at or self.clock()
        snowflake = (int(at.timestamp() * 1000) - 1288834974657 << 22) + next(self._serial)
        written = Written(str(snowflake), at, text, self.users.get(reply_to), repost, extra)
        self.users[name].posts.append(written)
        if streamed:
            self.announce(self.users[name], written)
        return written

    def announce(self, user, post):
        """Tell the stream, if the platform has one."""

    def delete(self, name, post):
        self.users[name].posts.remove(post)

    def asked(self, ending):
        return [request for request in self.requests if request.path.endswith(ending)]

    def _handle(self, handler):
        url, size = urlsplit(handler.path), int(handler.headers.get("content-length", 0))
        body = json.loads(handler.rfile.read(size)) if size else None
        headers = {name.lower(): value for name, value in handler.headers.items()}
        request = Request(handler.command, url.path, parse_qs(url.query), headers, body)
        self.requests.append(request)
        answer = self.serve(request, handler)
        if callable(answer):
            answer = answer(handler)
        if answer:
            status, content, *extra = answer
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            handler.send_response(status)
            for name, value in ({"content-length": len(content)} | dict(*extra)).items():
                handler.send_header(name, value)
            handler.end_headers()
            handler.wfile.write(content)

    def serve(self, request, handler):
        return self.outage or (self.faults.pop(0) if self.faults else None) or self.answer(request)

    def silence(self, handler):
        """A fault: keep the socket open, and send nothing."""
        handler.rfile.read(1)


def hang_up(handler):
    """A fault: the connection drops in the middle of the answer."""
    return 200, b'{"data":[', {"content-length": 5000}
