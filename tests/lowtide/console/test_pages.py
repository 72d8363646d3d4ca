import logging
import re
from datetime import timedelta

from alerts import queue
from detectors.records.events import Post
from lowtide.console.app import MAX_BODY_BYTES
from store import health
from store.database import Unavailable
from stream.pipeline import Pipeline
from tests.support import cases
from tests.support.console import Page
from tests.support.people import STATEMENT, enrol, query, timeline

MARKUP = (
    """</textarea></blockquote><script>alert(1)</script><img src=x onerror="a()">{{7*7}}&lt;'"""
)


def listed(page):
    links = (each["href"] for each in page.find("a"))
    return [href.removeprefix("/alerts/") for href in links if href.startswith("/alerts/")]


def test_markup_stays_text_and_a_case_reads_in_plain_words(console, model, caplog):
    caplog.set_level(logging.DEBUG, "lowtide")
    ref, now = f"a/{MARKUP}", console.now
    enrol(console.database, ref, group_name=MARKUP)
    start = now.replace(hour=0, minute=0) - timedelta(20)
    events = timeline(ref, range(20), unwell=range(8, 20), start=start)
    Pipeline(console.database, model).process(
        [*events, Post(ref, "last", now, f"{STATEMENT} {MARKUP}")], now
    )
    amina = console.member("amina", roles=["counsellor", "admin"], groups=[MARKUP])
    urgent, episode = listed(amina.read("/"))
    amina.act(urgent, "note", text=f"Noted {MARKUP}")

    case, posts = amina.read(f"/alerts/{episode}"), Page(amina.act(urgent, "posts"))
    refused = Page(amina.act(episode, "close", text=f"Unsaved {MARKUP}"))
    assert f"{STATEMENT} {MARKUP}" in posts.text and f"Noted {MARKUP}" in case.text
    assert f"Unsaved {MARKUP}" in refused.text
    assert STATEMENT not in amina.read(f"/alerts/{urgent}").text
    assert console.audited("evidence") == [("amina", "evidence.viewed")]
    people = amina.read("/people")
    (person,) = [each["href"] for each in people.find("a") if "account=" in each["href"]]
    others = [amina.read(path) for path in (person, "/", "/staff", f"/audit?actor={MARKUP}")]
    for page in (case, posts, refused, people, *others):
        assert MARKUP in page.text
        assert not page.find("script") and len(page.find("img")) == 1
        for _, attributes in page.elements:
            assert not any(name.startswith("on") or name == "style" for name in attributes)
            assert attributes.get("href", attributes.get("src", "/")).startswith(("/", "#"))

    assert "not a diagnosis" in case.text and "also has an urgent alert" in case.text
    assert re.search(r"Low mood \(\d+ days?\)", case.text) and "_" not in case.text
    (evidence,) = query(console.database, "SELECT evidence FROM alerts WHERE id = :id", id=episode)
    kinds = [cell.get("class") for cell in case.find("td")]
    assert kinds.count("risky") == len(evidence[0]["risk_days"]) > 0
    assert kinds.count("risky") + kinds.count("ordinary") == 28 and "once" in kinds

    logged = [vars(record) for record in caplog.records if record.name.startswith("lowtide")]
    assert {"posts_page", "person_page", "link_page"} <= {each.get("page") for each in logged}
    assert not any(word in str(logged) for word in ("script", "token", urgent, "end my life"))


def test_the_queue_is_ranked_filtered_and_paged(console):
    low, high = console.alert("low", risk=0.61), console.alert("high", risk=0.88)
    urgent = console.alert("urgent", risk=0.1, severity="urgent")
    amina = console.member("amina")
    console.wait(minutes=45)
    page = amina.read("/")
    assert listed(page) == [urgent, high, low] and "Waiting 45 min" in page.text
    assert [each["class"] for each in page.find("svg")] == ["sparkline"] * 3

    amina.act(high, "assign", assignee="amina")
    amina.act(low, "snooze", hours="24", text="Seeing them tomorrow.")
    shown = {
        show: listed(amina.read(f"/?show={show}")) for show in ("mine", "unassigned", "snoozed")
    }
    assert shown == {"mine": [high], "unassigned": [urgent], "snoozed": [low]}
    amina.act(low, "wake")
    amina.act(high, "close", outcome="false_alarm")
    assert "Closed: false alarm" in amina.read("/?show=closed").text
    assert "False alarm 1" in amina.read("/coverage").text

    for number in range(queue.PAGE - 1):
        cases.raise_alert(console.database, "high", console.now, id_=f"alr_{number}")
    first = amina.read("/")
    (onward,) = [each["href"] for each in first.find("a") if each.get("rel") == "next"]
    assert len(listed(first)) == queue.PAGE and listed(amina.read(onward)) == [low]


def test_someone_who_is_not_scored_shows_no_number(console):
    enrol(console.database, "silent", consent_until=console.now + timedelta(days=3))
    enrol(console.database, "unseen")
    cases.score(console.database, "silent", [0.8, None, 0.03], console.now, state="quiet")
    alert = cases.raise_alert(console.database, "silent", console.now)
    amina = console.member("amina")
    paths = ("/", f"/alerts/{alert}", "/person?account=silent", "/people?show=ending")
    for page in map(amina.read, paths):
        assert "No score: quiet" in page.text and "0.03" not in page.text + str(page.elements)
    assert "unseen" in amina.read("/people?show=unlinked").text
    assert "no confirmed handle" in amina.read("/person?account=unseen").text


def test_what_was_typed_survives_an_escalation_a_colleague_and_a_lapsed_session(console):
    alert, amina = console.alert("s1"), console.member("amina")
    form = {"csrf": amina.csrf, "seen": console.now.isoformat(), "text": "A long talk."}

    def close(status, why):
        answer = amina.post(f"/alerts/{alert}/close", data=form | {"outcome": "unreachable"})
        assert answer.status_code == status
        assert why in Page(answer).text and "A long talk." in Page(answer).text

    console.wait(minutes=5)
    cases.raise_alert(console.database, "s1", console.now, severity="high", id_=alert)
    close(409, "has escalated since")
    console.member("tomas").act(alert, "close", outcome="duplicate")
    close(409, "tomas closed this alert")
    console.wait(hours=2)
    close(401, "sign in again")
    assert not query(console.database, "TABLE notes")


def test_the_banner_tells_staff_plainly_and_admins_in_full(console):
    amina, admin = console.member("amina"), console.member("boss", roles=["admin"])

    def report(**problems):
        console.wait(seconds=10)
        with console.database.transaction() as connection:
            for part in ("scheduler", "dispatcher"):
                health.report(connection, part, console.now, instance="here")
            health.report(connection, "source:bluesky", console.now, **problems)

    assert "needs attention" in amina.read("/").text
    report()
    assert "needs attention" not in amina.read("/").text
    report(problem="The relay refuses us.")
    seen = amina.read("/").text
    assert "Posts from Bluesky may not be arriving" in seen and "relay" not in seen
    assert "The relay refuses us." in admin.read("/").text


def test_bad_requests_and_faults_get_a_plain_answer_with_every_header(console, monkeypatch, caplog):
    alert, amina = console.alert("s1"), console.member("amina")
    note, big = f"/alerts/{alert}/note", b"x" * (MAX_BODY_BYTES + 1)
    answers = [
        (200, amina.get("/")),
        (200, amina.get("/static/icon.svg")),
        (303, amina.act(alert, "note", text="𝄞" * 10_000)),
        (409, amina.act(alert, "note", text="x" * 10_001)),
        (409, amina.act(alert, "snooze", hours="9999", text="Why.")),
        (400, amina.act(alert, "snooze", hours="9" * 30, text="Why.")),
        (400, amina.act(alert, "close", outcome="cured")),
        (400, amina.act(alert, "acknowledge", seen="2026-01-01T00:00:00")),
        (400, amina.post(note, content=b"\xff=1&" * 99)),
        (413, amina.post(note, content=big)),
        (413, amina.post("/sign-in", content=iter([big]))),
        (404, amina.get("/nowhere")),
        (405, amina.delete("/")),
        *(
            (400, amina.get(f"/{bad}"))
            for bad in ("?page=0", f"?page={10**20}", "?show=x", "person")
        ),
        *((400, amina.get(path)) for path in ("/person?account=%00", "/alerts/%00")),
        *((421, amina.get("/", headers={"Host": host})) for host in ("example.org", "[", "")),
        (200, amina.get("/healthz", headers={"Host": "192.0.2.1:8464"})),
    ]
    for status, error in ((503, Unavailable("private words")), (500, KeyError("private words"))):

        def fail(*_, error=error, **__):
            raise error

        monkeypatch.setattr(queue, "page", fail)
        answers.append((status, amina.get("/")))
    for status, answer in answers:
        assert answer.status_code == status, answer.request
        assert answer.headers["cache-control"] == "no-store"
        assert answer.headers["content-security-policy"].startswith("default-src 'none'; ")
        assert "private words" not in answer.text and "server" not in answer.headers


def test_behind_https_and_under_a_path(unstarted):
    console = unstarted.start(console_url="https://care.example.org/lowtide/")
    console.add("amina")
    alert, token = console.alert("s1"), console.link("amina").partition("=")[2]
    browser = console.browser(headers={"Host": "care.example.org"})
    sent_on = browser.get(f"/lowtide/alerts/{alert}").headers["location"]
    assert sent_on == f"/lowtide/sign-in?next=%2Falerts%2F{alert}"

    def keep_cookie(response):  # as a browser would, with TLS between it and the proxy
        for cookie in response.headers.get_list("set-cookie")[:1]:
            assert cookie.startswith("__Host-lowtide_session=") and "; Secure" in cookie
            browser.headers["Cookie"] = cookie.partition(";")[0]

    browser.event_hooks["response"] = [keep_cookie]
    origin = {"Origin": "https://care.example.org"}
    answer = browser.submit(sent_on, "/lowtide/sign-in/link", token=token, headers=origin)
    assert answer.headers["location"] == "/lowtide/"
    assert "strict-transport-security" in answer.headers
    page = browser.read(f"/lowtide/alerts/{alert}")
    links = {each.get("href") or each.get("action") for _, each in page.elements} - {None}
    assert all(link.startswith(("/lowtide/", "#")) for link in links)
    assert browser.get(page.find("link")[1]["href"]).status_code == 200
