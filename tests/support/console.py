"""The real console on a loopback port, with a clock that tests move, and browsers to visit it."""

import re
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import httpx

from lowtide.console import serving
from lowtide.console.members import Office
from lowtide.settings import Settings
from store import audit
from store.staff import Role
from tests.support import cases
from tests.support.people import enrol

PASSWORD = "walnut ferry lantern"


class Page(HTMLParser):
    """What a browser would make of a response: its text, and its elements."""

    def __init__(self, response):
        super().__init__()
        self.elements, self._pieces = [], []
        self.feed(response.text)
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._pieces.append(data)

    def find(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


class Browser(httpx.Client):
    def read(self, path):
        response = self.get(path, follow_redirects=True)
        assert response.status_code == 200, response.text
        return Page(response)

    def submit(self, page, path, /, headers=None, **fields):
        """Open `page`, and send its hidden fields to `path` along with these."""
        found = self.read(page).find("input")
        hidden = {each["name"]: each["value"] for each in found if each.get("type") == "hidden"}
        return self.post(path, data=hidden | fields, headers=headers)

    def act(self, alert, action, **fields):
        return self.submit(f"/alerts/{alert}", f"/alerts/{alert}/{action}", **fields)

    def sign_in(self, name, password=PASSWORD, **fields):
        self.cookies.delete("lowtide_session")
        return self.submit("/sign-in", "/sign-in", name=name, password=password, **fields)

    @property
    def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', self.get("/password").text)[1]

    @property
    def is_signed_in(self):
        return self.get("/coverage").status_code == 200


class Console(ExitStack):
    def __init__(self, database):
        super().__init__()
        self.database, self.now = database, datetime.now(UTC)

    def start(self, **options):
        self.settings = Settings(**options)
        listener = serving.listen(self.settings)
        self.address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.enter_context(
            serving.serving(self.settings, self.database, listener, clock=lambda: self.now)
        )
        return self

    def wait(self, **span):
        self.now += timedelta(**span)

    @contextmanager
    def office(self):
        with self.database.transaction() as connection:
            yield Office(connection, "operator", self.now)

    def add(self, name, roles=("counsellor",), groups=None, password=None):
        with self.office() as office:
            office.add(name, [Role(each) for each in roles], groups)
            if password:
                office.set_password(name, password)

    def link(self, name):
        with self.office() as office:
            return office.link(name, self.address, timedelta(hours=1))

    def browser(self, **options):
        options = {"trust_env": False, "verify": False, "timeout": 60} | options
        return self.enter_context(Browser(base_url=self.address, **options))

    def member(self, name, **access):
        """A new member of staff, and the browser in which they are signed in."""
        self.add(name, **access)
        browser = self.browser()
        assert browser.submit(self.link(name), "/sign-in/link").status_code == 303
        return browser

    def alert(self, ref, group=None, *, risk=0.7, **options):
        enrol(self.database, ref, group_name=group)
        cases.score(self.database, ref, [0.2, 0.5, risk], self.now)
        return cases.raise_alert(self.database, ref, self.now, risk=risk, **options)

    def audited(self, action):
        with self.database.transaction() as connection:
            return [(each.actor, each.action) for each in audit.entries(connection, action=action)]
