"""Bluesky's public API, and Jetstream's v1 wire."""

import json
import threading
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

from tests.support.platforms.server import Server, iso


class _Socket(ServerConnection):
    silent = False
    dids = None

    def send_data(self):
        if self.silent:  # not even a pong
            self.protocol.data_to_send()
        else:
            super().send_data()


class Bluesky(Server):
    def __init__(self, clock):
        super().__init__(clock)
        self.log = []
        self.sockets = []
        self.connects = []
        self.options = []
        self.refusals = []
        self._jetstream = serve(
            self._subscribe,
            "127.0.0.1",
            0,
            create_connection=_Socket,
            process_request=self._admit,
            ping_interval=None,
            close_timeout=0.1,
        )
        self.jetstream_url = f"ws://127.0.0.1:{self._jetstream.socket.getsockname()[1]}"
        threading.Thread(target=self._jetstream.serve_forever, daemon=True).start()

    def close(self):
        super().close()
        self._jetstream.shutdown()

    def user_id(self, number):
        return f"did:plc:made{number}up"

    def handle(self, name):
        return f"{name}.bsky.example"

    def streaming(self, name):
        return any(self.users[name].id in (each.dids or ()) for each in self.sockets)

    def send_raw(self, frame):
        for socket in self.sockets:
            socket.send(frame)

    def drop(self):
        for socket in list(self.sockets):
            socket.close_socket()

    def stall(self):
        for socket in self.sockets:
            socket.silent = True

    def announce(self, user, post, operation="create"):
        commit = {"operation": operation, "collection": _collection(post), "rkey": post.id}
        record = {} if operation == "delete" else {"record": _record(post), "cid": "bafy"}
        self.emit(user, kind="commit", commit=commit | record)

    def emit(self, user, **message):
        time_us = int(self.clock().timestamp()) * 10**6 + len(self.log)
        self.log.append({"did": user.id, "time_us": time_us} | message)

    def delete(self, name, post, streamed=False):
        super().delete(name, post)
        if streamed:
            self.announce(self.users[name], post, "delete")

    def answer(self, request):
        method, query = request.path.removeprefix("/xrpc/app.bsky."), request.query
        if method == "feed.getPosts":
            uris = request.lists["uris"]
            assert len(uris) <= 25
            views = (_view(user, post) for user in self.users.values() for post in user.posts)
            return 200, {"posts": [view for view in views if view["uri"] in uris]}
        user = self.by_id(query["actor"]) or self.users.get(query["actor"].partition(".")[0])
        if not user:
            return 400, {"error": "InvalidRequest", "message": "Profile not found"}
        if user.hidden:
            return 400, {"error": "AccountDeactivated", "message": "Account is deactivated"}
        if method == "actor.getProfile":
            counts = {"followersCount": 120, "followsCount": 80}
            return 200, {"did": user.id, "description": user.bio} | counts
        assert method == "feed.getAuthorFeed" and int(query["limit"]) <= 100
        posts = [p for p in user.newest_first() if int(p.id) < int(query.get("cursor", 2**70))]
        page = [p for p in posts if not p.extra.get("unlisted_by_fault")][: self.page_size]
        cursor = {"cursor": page[-1].id} if page else {}
        return 200, {"feed": [_item(user, post) for post in page]} | cursor

    def _admit(self, socket, request):
        self.connects.append({k: v[0] for k, v in parse_qs(urlsplit(request.path).query).items()})
        socket.query, socket.start = self.connects[-1], len(self.log)
        return socket.respond(self.refusals.pop(0), "") if self.refusals else None

    def _subscribe(self, socket):
        cursor, sent = int(socket.query.get("cursor", 0)), socket.start
        if cursor:
            sent = sum(message["time_us"] < cursor for message in self.log)
        if socket.query.get("requireHello") != "true":
            socket.dids = []
        self.sockets.append(socket)
        with suppress(ConnectionClosed):
            while not self.closing.is_set():
                with suppress(TimeoutError):
                    update = json.loads(socket.recv(0.01))
                    assert update["type"] == "options_update"
                    self.options.append(update["payload"])
                    socket.dids = update["payload"]["wantedDids"]
                while socket.dids is not None and sent < len(self.log):
                    if not socket.dids or self.log[sent]["did"] in socket.dids:
                        socket.send(json.dumps(self.log[sent]))
                    sent += 1
        self.sockets.remove(socket)


def _collection(post):
    return "app.bsky.feed.repost" if post.repost else "app.bsky.feed.post"


def _uri(user, post):
    return f"at://{user.id}/{_collection(post)}/{post.id}"


def _record(post):
    record = {"$type": _collection(post), "createdAt": iso(post.at)}
    if post.repost:
        return record | {"subject": {"uri": "at://did:plc:other/app.bsky.feed.post/1"}}
    if post.reply_to:
        record["reply"] = {"parent": {"uri": f"at://{post.reply_to.id}/app.bsky.feed.post/1"}}
    return record | {"text": post.text, "langs": ["en"]} | post.extra


def _view(user, post):
    view = {"uri": _uri(user, post), "author": {"did": user.id}, "indexedAt": iso(post.at)}
    return view | {"record": _record(post)}


def _item(user, post):
    if not post.repost:
        return {"post": _view(user, post)}
    original = {
        "uri": "at://did:plc:other/app.bsky.feed.post/1",
        "author": {"did": "did:plc:other"},
        "record": {"text": post.text, "createdAt": "2023-01-01T00:00:00Z"},
        "indexedAt": "2023-01-01T00:00:00Z",
    }
    reason = {"$type": "app.bsky.feed.defs#reasonRepost", "by": {"did": user.id}}
    reason |= {"uri": _uri(user, post), "indexedAt": iso(post.at)}
    return {"post": original, "reason": reason}
