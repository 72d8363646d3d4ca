"""A Mastodon server, over HTTPS."""

import html

from tests.support.platforms.server import Server, iso

_MISSING = 404, {"error": "Record not found"}


class Mastodon(Server):
    def __init__(self, clock, tls):
        super().__init__(clock, tls)
        self.account_extra = {}

    def handle(self, name):
        return f"{name}@{self.address}"

    def answer(self, request):
        query = request.query
        match request.path.strip("/").split("/"):
            case [".well-known", "webfinger"]:
                name = query["resource"].removeprefix("acct:").partition("@")[0]
                link = {"rel": "self", "href": f"{self.url}/users/{name}"}
                return (200, {"links": [link]}) if name in self.users else _MISSING
            case ["api", "v1", "accounts", "lookup"]:
                return 200, self._account(self.users[query["acct"]])
            case ["api", "v1", "accounts", id]:
                return 200, self._account(self.by_id(id))
            case ["api", "v1", "accounts", id, "statuses"]:
                return self._statuses(self.by_id(id), query)
            case ["api", "v1", "statuses", id]:
                users = self.users.values()
                found = [self._status(u, p) for u in users for p in u.posts if p.id == id]
                return (200, found[0]) if found else _MISSING
        return _MISSING

    def _statuses(self, user, query):
        assert int(query["limit"]) <= 40
        posts = [] if user.hidden else user.newest_first()  # a suspended account has none
        posts = [p for p in posts if not p.extra.get("unlisted_by_fault")]
        if "max_id" in query:
            posts = [p for p in posts if int(p.id) < int(query["max_id"])]
        if after := query.get("min_id") or query.get("since_id"):
            posts = [p for p in posts if int(p.id) > int(after)]
        page = posts[-self.page_size :] if "min_id" in query else posts[: self.page_size]
        headers = {
            "X-RateLimit-Remaining": 150,
            "Link": f'<{self.url}/not-to-be-followed>; rel="next", '
            f'<{self.url}/not-to-be-followed>; rel="prev"',
        }
        return 200, [self._status(user, post) for post in page], headers

    def _account(self, user):
        account = {"id": user.id, "acct": user.name, "display_name": "", "fields": []}
        account |= {"note": f"<p>{user.bio}</p>", "followers_count": 120, "following_count": 80}
        return account | ({"suspended": True} if user.hidden else {}) | self.account_extra

    def _status(self, user, post):
        return {
            "id": post.id,
            "uri": f"{self.url}/users/{user.name}/statuses/{post.id}",
            "created_at": iso(post.at),
            "visibility": "public",
            "spoiler_text": "",
            "content": "" if post.repost else f"<p>{html.escape(post.text)}</p>",
            "in_reply_to_account_id": post.reply_to and post.reply_to.id,
            "reblog": {"content": f"<p>{post.text}</p>"} if post.repost else None,
            "language": "en",
            "edited_at": None,
            "account": self._account(user),
        } | post.extra
