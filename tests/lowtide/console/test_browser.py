"""From a post to a closed alert, through the real commands and a real browser."""

import json
import os
import re
import shutil
import socket

import pytest
from playwright.sync_api import expect, sync_playwright

from detectors.records.events import Post
from lowtide.service.dispatching import dispatcher
from lowtide.settings import load_settings
from stream.pipeline import Pipeline
from tests.support.console import PASSWORD
from tests.support.people import STATEMENT, enrol
from tests.support.receiver import Receiver
from tests.support.service import Parts, eventually

pytestmark = pytest.mark.browser

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
POST = f"{STATEMENT} <img src=x onerror=\"document.title='hacked'\"><b>{'o' * 90}</b>"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs `chromium` on PATH: apt-get install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        expect.set_options(timeout=30_000)
        yield browser.new_page(viewport={"width": 360, "height": 740})
        browser.close()


def test_a_counsellor_follows_an_alerts_link_and_closes_it(
    page, lowtide, staff, database, model, tmp_path, monkeypatch
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    monkeypatch.setenv("LOWTIDE_CONSOLE_PORT", port)
    staff("staff", "add", "noor", "--role", "counsellor", "--group", "north")
    lowtide("staff", "password", "noor", input=f"{PASSWORD}\n")
    enrol(database, "s1", group_name="north")
    sender = dispatcher(load_settings(), database)
    with Receiver(status=200) as chat:
        chat.register(database, channel="slack")
        Pipeline(database, model).process([Post("s1", "p1", staff.now, POST)], staff.now)
        sender.drain()
    sent = json.dumps([each.json for each in chat.requests])
    link = re.search(r"<(http[^|]+/alerts/[^|]+)\|", sent)[1]

    complaints, fetched = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: fetched.append(request.url))
    with Parts(lowtide, tmp_path / "log") as parts:
        lowtide.environment["LOWTIDE_CONSOLE_PORT"] = port
        parts.start("console")
        eventually(lambda: parts.events("serving_console"))

        page.goto(link)
        expect(page.get_by_label("Name")).to_be_focused()
        page.keyboard.type("noor")
        page.keyboard.press("Tab")
        page.keyboard.type(f"{PASSWORD}\n")
        expect(page).to_have_url(link)
        expect(page.get_by_text("may tell of self-harm")).to_be_visible()
        assert STATEMENT not in page.content()

        press(page, "Read the posts")
        expect(page.locator("blockquote")).to_have_text(POST)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        press(page, "Acknowledge")
        expect(page.get_by_role("status")).to_contain_text("Acknowledged.")
        press(page, "Close with an outcome")
        for key in ("Tab", "Space", "Tab"):  # the first outcome, and on to the note
            page.keyboard.press(key)
        page.keyboard.type("Spoke to them. Safe tonight.")
        press(page, "Close the alert")
        expect(page.get_by_text("Closed: needed support")).to_be_visible()
        expect(page.locator(".note")).to_contain_text("Safe tonight.")

    assert not complaints  # a breach of the content security policy would be one
    assert all(url.startswith(f"http://127.0.0.1:{port}/") for url in fetched)
    assert not any(word in parts.log.read_text() for word in (PASSWORD, STATEMENT, "Safe tonight"))
    assert [
        (each["action"], each["account"])
        for each in staff.json("audit", "--actor", "noor")
        if each["action"] != "alert.viewed"
    ] == [
        ("session.started", None),
        ("evidence.viewed", "s1"),
        ("alert.acknowledged", "s1"),
        ("alert.closed", "s1"),
    ]


def press(page, label):
    """Reach a control with Tab alone, and press Enter."""
    page.wait_for_load_state()
    for _ in range(40):
        if page.evaluate("document.activeElement.textContent") == label:
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    pytest.fail(f"{label} cannot be reached by keyboard")
