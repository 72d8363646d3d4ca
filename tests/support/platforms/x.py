"""X's API v2: users, timelines, lookups, rules and the filtered stream."""

import json
import select
from datetime import datetime
from queue import Empty, Queue

from tests.support.platforms.server import Server, iso

TOKEN = "AAAAinvented-token"
TOO_MANY = 429, {"title": "ConnectionException", "connection_issue": "TooManyConnections"}
_DROP, _CLOSE, _STALL = object(), object(), object()


class X(Server):
    def __init__(self, clock):
        super().__init__(clock)
        self.rules = {}
        self.sockets = []
        self.most_sockets = 0
        self.refusals = []

    @property
    def connects(self):
        return self.asked("/search/stream")

    def streaming(self, name):
        terms = (term for rule in self.rules.values() for term in rule["value"].split(" OR "))
        return bool(self.sockets) and f"from:{self.users[name].id}" in terms

    def send_raw(self, line):
        for socket in self.sockets:
            socket.put(line)

    def drop(self):
        self.send_raw(_DROP)

    def stall(self):
        self.send_raw(_STALL)

    def disconnect(self):
        self.send_raw(json.dumps({"errors": [{"title": "operational-disconnect"}]}))
        self.send_raw(_CLOSE)

    def announce(self, user, post):
        if self.streaming(user.name):
            page = self._page([(user, post)], self.connects[-1].query)
            matched = {"data": page["data"][0], "matching_rules": [{"id": "1"}]}
            self.send_raw(json.dumps(page | matched))

    def edit(self, name, post, text):
        self.delete(name, post)
        edited = self.post(name, text, streamed=False)
        edited.extra["edit_history_tweet_ids"] = [post.id, edited.id]
        self.announce(self.users[name], edited)
        return edited

    def serve(self, request, handler):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return 401, {"title": "Unauthorized"}
        if request.path.endswith("/stream/rules"):
            return self._rules(request)
        if not request.path.endswith("/search/stream"):
            return super().serve(request, handler)
        return self.refusals.pop(0) if self.refusals else self._stream

    def answer(self, request):
        query = request.query
        everything = [(u, p) for u in self.users.values() for p in u.newest_first()]
        match request.path.split("/")[2:]:
            case ["tweets"]:
                ids = query["ids"].split(",")
                assert len(ids) <= 100
                found = [(u, p) for u, p in everything if p.id in ids and not u.hidden]
                absent = set(ids) - {post.id for _, post in found}
                errors = [_error("resource-not-found", id) for id in absent]
                return 200, self._page(found, query) | {"errors": errors}
            case ["users", "by", "username", name]:
                return self._user(self.users.get(name))
            case ["users", id]:
                return self._user(self.by_id(id))
            case ["users", id, _] if self.by_id(id).hidden:
                return 200, {"errors": [_error("not-authorized-for-resource", id)]}
            case ["users", id, "tweets"]:
                return self._timeline([(u, p) for u, p in everything if u.id == id], query)
            case ["users", id, "mentions"]:
                replies = [(u, p) for u, p in everything if p.reply_to and p.reply_to.id == id]
                return self._timeline(replies, query)

    def _user(self, user):
        if not user:
            return 200, {"errors": [_error("resource-not-found", "")]}
        return 200, {"data": {"id": user.id, "description": user.bio, "protected": user.hidden}}

    def _timeline(self, posts, query):
        assert 5 <= int(query["max_results"]) <= 100
        start = datetime.fromisoformat(query.get("start_time", "2010-01-01T00:00:00Z"))
        after, before = int(query.get("since_id", 0)), int(query.get("pagination_token", 2**70))
        posts = [(u, p) for u, p in posts if after < int(p.id) < before and p.at >= start]
        posts = [(u, p) for u, p in posts if not p.extra.get("unlisted_by_fault")]
        page = posts[: self.page_size]
        more = {"next_token": page[-1][1].id} if len(posts) > len(page) else {}
        return 200, self._page(page, query) | {"meta": {"result_count": len(page)} | more}

    def _page(self, posts, query):
        """Only the fields that were asked for."""
        asked = {"id", "text", "edit_history_tweet_ids", *query.get("tweet.fields", "").split(",")}
        data = [{k: v for k, v in _tweet(*each).items() if v and k in asked} for each in posts]
        if not (data and "public_metrics" in query.get("user.fields", "")):
            return {"data": data} if data else {}
        metrics = {"followers_count": 120, "following_count": 80}
        users = [{"id": user.id, "public_metrics": metrics} for user, _ in posts]
        return {"data": data, "includes": {"users": users}}

    def _rules(self, request):
        if request.method == "GET":
            start = int(request.query.get("pagination_token", 0))
            more = {"next_token": str(start + 2)} if start + 2 < len(self.rules) else {}
            return 200, {"data": list(self.rules.values())[start : start + 2], "meta": more}
        for rule in request.body.get("add", ()):
            if len(rule["value"]) > 1024 or rule["value"] in map(_value, self.rules.values()):
                return 200, {"errors": [{"title": "DuplicateRule"}]}
            id = str(next(self._serial))
            self.rules = self.rules | {id: rule | {"id": id}}
        gone = request.body.get("delete", {}).get("ids", ())
        self.rules = {id: rule for id, rule in self.rules.items() if id not in gone}
        return 200, {"meta": {}}

    def _stream(self, handler):
        lines, silent = Queue(), False
        self.sockets.append(lines)
        self.most_sockets = max(self.most_sockets, len(self.sockets))
        try:
            handler.send_response(200)
            handler.send_header("transfer-encoding", "chunked")
            handler.end_headers()
            while not (self.closing.is_set() or select.select([handler.connection], [], [], 0)[0]):
                try:
                    line = lines.get(timeout=0.02)
                except Empty:
                    line = ""
                if line is _DROP or line is _CLOSE:
                    break
                if not (silent := silent or line is _STALL):
                    chunk = line.encode() + b"\r\n"
                    handler.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        finally:
            self.sockets.remove(lines)
        if line is _CLOSE:
            handler.wfile.write(b"0\r\n\r\n")


def _value(rule):
    return rule["value"]


def _error(kind, value):
    return {"type": f"https://api.twitter.com/2/problems/{kind}", "value": value}


def _tweet(user, post):
    return {
        "id": post.id,
        "author_id": user.id,
        "created_at": iso(post.at),
        "text": f"RT @other: {post.text}" if post.repost else post.text,
        "lang": "en",
        "edit_history_tweet_ids": [post.id],
        "in_reply_to_user_id": post.reply_to and post.reply_to.id,
        "referenced_tweets": [{"type": "retweeted", "id": "1"}] if post.repost else None,
    } | post.extra
