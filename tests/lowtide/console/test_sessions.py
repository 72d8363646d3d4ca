from concurrent.futures import ThreadPoolExecutor

import pytest

from lowtide.console.sessions import MAX_TRIES
from store.staff import Role
from tests.support.console import PASSWORD, Page
from tests.support.people import query

OTHER = "gravel piano thistle"


def test_sign_in_makes_new_cookies_that_expire_and_are_stored_hashed(console):
    console.add("amina", password=PASSWORD)
    browser = console.browser()
    browser.get("/sign-in")
    planted = browser.cookies["lowtide_session"]
    answer = browser.submit("/sign-in", "/sign-in", name=" Amina", password=PASSWORD)
    session, _ = answer.headers.get_list("set-cookie")
    assert {"HttpOnly", "Max-Age=43200", "SameSite=lax"} <= set(session.split("; "))
    assert browser.is_signed_in
    assert not console.browser(cookies={"lowtide_session": planted}).is_signed_in
    remembered = {"lowtide_session": browser.cookies["lowtide_browser"]}
    assert not console.browser(cookies=remembered).is_signed_in

    held = str([query(console.database, f"TABLE {t}") for t in ("staff", "staff_tokens", "audit")])
    assert "$argon2id$" in held
    assert not any(secret in held for secret in (PASSWORD, *browser.cookies.values()))

    copy = console.browser(cookies=dict(browser.cookies))
    browser.submit("/", "/sign-out")
    assert not copy.is_signed_in
    assert console.audited("session") == [("amina", "session.started"), ("amina", "session.ended")]


def test_a_session_ends_when_idle_and_at_last_however_busy(console):
    busy, idle = console.member("amina"), console.member("tomas")
    console.wait(minutes=50)
    assert busy.is_signed_in
    console.wait(minutes=50)
    assert busy.is_signed_in and not idle.is_signed_in
    for _ in range(12):
        console.wait(minutes=50)
        assert busy.is_signed_in
    console.wait(minutes=21)  # 14 * 50 + 21 is a minute over 12 hours
    assert not busy.is_signed_in


def test_what_an_operator_changes_holds_from_the_next_page(console):
    alert, amina = console.alert("s1", "north"), console.member("amina")
    with console.office() as office:
        office.set_access("amina", [Role.COUNSELLOR], ["south"])
    assert amina.get(f"/alerts/{alert}").status_code == 404
    for name, change in {
        "lost-phone": lambda office, name: office.sign_out(name),
        "reset": lambda office, name: office.set_password(name, PASSWORD),
        "back-again": lambda office, name: [office.set_disabled(name, to) for to in (True, False)],
    }.items():
        browser, link = console.member(name), console.link(name)
        with console.office() as office:
            change(office, name)
        assert not browser.is_signed_in and browser.get(link).status_code == 401
    assert amina.is_signed_in


def test_a_refusal_does_not_say_why(console):
    console.add("amina", password=PASSWORD)
    console.add("gone", password=OTHER)
    console.add("new")
    with console.office() as office:
        office.set_disabled("gone", True)
    tries = [("amina", OTHER), ("gone", OTHER), ("new", ""), ("nobody", OTHER), ("\0é", "\0")]
    answers = [console.browser().sign_in(*each) for each in tries]
    assert len({(each.status_code, Page(each).text) for each in answers}) == 1
    assert answers[0].status_code == 401
    assert console.audited("session") == [("lowtide", "session.refused")] * 3


def test_guessing_is_limited_and_locks_out_no_colleague_and_no_known_browser(console):
    console.add("amina", password=PASSWORD)
    console.add("tomas", password=PASSWORD)
    usual, colleague = console.browser(), console.browser()
    usual.sign_in("amina")
    strangers = [console.browser() for _ in range(MAX_TRIES + 3)]
    with ThreadPoolExecutor(len(strangers)) as pool:
        answers = list(pool.map(lambda browser: browser.sign_in("amina", OTHER), strangers))
    assert sorted(each.status_code for each in answers) == [401] * MAX_TRIES + [429] * 3
    assert strangers[0].sign_in("AMINA").headers["retry-after"] == "900"

    assert usual.sign_in("amina").status_code == 303
    assert colleague.sign_in("tomas").status_code == 303
    assert colleague.sign_in("amina").status_code == 429  # it is known only as tomas's
    console.wait(minutes=15)
    assert strangers[0].sign_in("amina").status_code == 303


def test_sign_in_leads_only_to_the_console(console):
    amina = console.member("amina")
    elsewhere = ["//example.org", "/\\example.org", "https://example.org", "/\t/example.org", ""]
    elsewhere += ["/.//example.org", "/%2e//example.org", "javascript:alert(1)", "/a\r\nb: c"]
    own = ["/alerts/alr_1", "/?show=mine", "/person?account=a%2Fb.c"]
    for wanted in (*elsewhere, *own):
        location = amina.get("/sign-in", params={"next": wanted}).headers["location"]
        assert location == (wanted if wanted in own else "/")
    console.add("tomas", password=PASSWORD)
    assert console.browser().sign_in("tomas", next="//example.org").headers["location"] == "/"


def test_a_link_works_once_and_survives_a_preview_and_a_slip(console):
    console.add("amina")
    replaced, link = console.link("amina"), console.link("amina")
    scanner, amina = console.browser(), console.browser()
    assert scanner.get(replaced).status_code == 401
    assert "as amina" in scanner.read(link).text and not scanner.is_signed_in
    for new, again in (("short", "short"), (PASSWORD, OTHER), ("password1212", "password1212")):
        assert amina.submit(link, "/sign-in/link", new=new, again=again).status_code == 400
    assert amina.submit(link, "/sign-in/link", new=PASSWORD, again=PASSWORD).status_code == 303
    assert amina.is_signed_in
    token = link.partition("=")[2]
    assert scanner.submit("/sign-in", "/sign-in/link", token=token).status_code == 401
    assert scanner.sign_in("amina").status_code == 303

    late = console.link("amina")
    console.wait(minutes=61)
    assert amina.get(late).status_code == 401


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(console):
    here, there = console.member("amina", password=PASSWORD), console.browser()
    there.sign_in("amina")
    new = {"new": OTHER, "again": OTHER}
    assert here.submit("/password", "/password", password="guess", **new).status_code == 401
    assert here.submit("/password", "/password", password=PASSWORD).status_code == 400
    assert there.is_signed_in
    assert here.submit("/password", "/password", password=PASSWORD, **new).status_code == 303
    assert here.is_signed_in and not there.is_signed_in
    assert [there.sign_in("amina", each).status_code for each in (PASSWORD, OTHER)] == [401, 303]


SECRET = {"X-Lowtide-Proxy-Secret": "known-to-the-proxy-alone"}
PROXY = {
    "console_proxy_header": "X-Forwarded-User",
    "console_proxy_secret": SECRET["X-Lowtide-Proxy-Secret"],
}


def test_a_trusted_proxy_names_the_member_on_every_request(unstarted):
    console = unstarted.start(**PROXY, console_proxy_addresses=["127.0.0.1"])
    console.add("amina@example.org", password=PASSWORD)
    console.add("tomas")
    alert = console.alert("s1")
    browser = console.browser(headers=SECRET | {"X-Forwarded-User": "Amina@example.org"})
    assert browser.act(alert, "acknowledge").status_code == 303
    assert browser.act(alert, "note", text="Forged.", csrf="").status_code == 403
    browser.headers["X-Forwarded-User"] = "tomas"
    browser.act(alert, "note", text="Called.")
    assert console.audited("alert.acknowledged")[0][0] == "amina@example.org"
    assert console.audited("alert.noted") == [("tomas", "alert.noted")]

    named = ("X-Forwarded-User", "tomas")
    for headers in (
        [named],
        [named, ("X-Lowtide-Proxy-Secret", "a guess")],
        [*SECRET.items()],
        [*SECRET.items(), named, named],
        [*SECRET.items(), ("X-Forwarded-User", "nobody")],
    ):
        other = console.browser(headers=headers, cookies=dict(browser.cookies))
        assert other.get("/", follow_redirects=True).status_code == 403
    assert browser.post("/sign-in").status_code == 405
    assert browser.get(console.link("tomas")).status_code == 404
    with console.office() as office:
        office.set_disabled("tomas", True)
    assert browser.get("/", follow_redirects=True).status_code == 403


@pytest.mark.parametrize("options", [{}, PROXY | {"console_proxy_addresses": ["192.0.2.7"]}])
def test_the_header_counts_for_nothing_from_anywhere_else(unstarted, options):
    console = unstarted.start(**options)
    console.add("amina")
    claims = SECRET | {"X-Forwarded-User": "amina", "X-Forwarded-For": "192.0.2.7"}
    browser = console.browser(headers=claims)
    browser.get("/sign-in")
    assert not browser.is_signed_in and not console.audited("session")
