"""Every route, taken from the app itself, against no login, another group and each role."""

from typing import get_args

from fastapi.routing import iter_route_contexts

from lowtide.console.app import create_app
from lowtide.console.pages.case import Action
from lowtide.console.site import Site
from store.standing import Standing
from tests.support.console import Page
from tests.support.people import query

PUBLIC = {"/sign-in", "/sign-in/link", "/healthz", "/static"}
SECRET = "south-0417"


def routes(console):
    app = create_app(Site(console.settings, console.database, console.address, lambda: console.now))
    return [
        (m, each.path) for each in iter_route_contexts(app.routes) for m in each.methods or [""]
    ]


def requests(console, alert, account):
    """Each private route, with each action, aimed at this alert and person."""
    return sorted(
        {
            (method, path.format(alert_id=alert, action=action) + f"?account={account}")
            for method, path in routes(console)
            if path not in PUBLIC
            for action in get_args(Action)
        }
    )


def full_form(console, csrf):
    fields = {"text": "Called.", "outcome": "false_alarm", "hours": "24"}
    return fields | {"csrf": csrf, "seen": console.now.isoformat()}


def casework(console):
    tables = ("alerts", "notes", "audit WHERE account_id IS NOT NULL")
    return [query(console.database, f"SELECT * FROM {table}") for table in tables]


def test_only_sign_in_health_and_static_files_answer_without_a_login(console):
    alert, stranger = console.alert(SECRET, id_="alr_1"), console.browser()
    before = casework(console)
    (csrf,) = [each for each in stranger.read("/sign-in").find("input") if each["name"] == "csrf"]
    walked = requests(console, alert, SECRET)
    assert {path for _, path in routes(console)} > PUBLIC and len(walked) >= 22
    for method, path in walked:
        answer = stranger.request(method, path, data=full_form(console, csrf["value"]))
        if method == "GET":
            assert answer.status_code == 303, path
            assert answer.headers["location"].startswith("/sign-in?next=") and not answer.content
        else:
            assert answer.status_code == 401 and SECRET not in answer.text, path
    assert casework(console) == before
    assert stranger.get("/healthz").json() == {"ok": True}
    assert stranger.get("/static/console.css").headers["content-type"].startswith("text/css")
    for path in ("/docs", "/redoc", "/openapi.json", "/static/%2e%2e/app.py", "/static/"):
        assert stranger.get(path).status_code == 404


def test_another_groups_people_are_as_if_they_did_not_exist(console):
    theirs = console.alert(SECRET, "south", id_="alr_1", severity="urgent")
    ungrouped = console.alert("ungrouped-9", id_="alr_2")
    console.alert("north-1", "north")
    console.member("tomas", groups=["south"]).act(theirs, "note", text="A private note.")
    amina = console.member("amina", roles=["counsellor", "admin"], groups=["north"])
    form, before = full_form(console, amina.csrf), casework(console)

    def walk(alert, account):
        answers = {}
        for method, path in requests(console, alert, account):
            if not path.startswith(("/sign-out", "/password")):
                answer = amina.request(method, path, data=form)
                answers[method, path.replace(alert, "ID").replace(account, "REF")] = (
                    answer.status_code,
                    answer.text.replace(f'value="{account}"', ""),  # the search box repeats it
                )
        return answers

    nothing = walk("alr_0", "no-one")
    assert walk(theirs, SECRET) == nothing == walk(ungrouped, "ungrouped-9")
    hidden = {status for (_, path), (status, _) in nothing.items() if "ID" in path}
    assert hidden == {404} and nothing["GET", "/person?account=REF"][0] == 404
    assert casework(console) == before

    lists = [f"/?show={show}" for show in ("open", "mine", "unassigned", "snoozed", "closed")]
    lists += [f"/people?show={show}" for show in ("everyone", "ending", *Standing)]
    seen = " ".join(amina.read(path).text for path in (*lists, "/audit", "/staff"))
    assert "north-1" in seen
    assert not any(word in seen for word in (SECRET, "ungrouped-9", "south", "tomas"))
    assert "People scored1 of 1 Alerts not yet closed1 0 urgent" in amina.read("/coverage").text


def test_roles_keep_posts_apart_from_administration(console):
    alert = console.alert("s1")
    pages = {
        "case": ("GET", f"/alerts/{alert}"),
        "note": ("POST", f"/alerts/{alert}/note"),
        "person": ("GET", "/person?account=s1"),
        "people": ("GET", "/people"),
        "posts": ("POST", f"/alerts/{alert}/posts"),
        "coverage": ("GET", "/coverage"),
        "staff": ("GET", "/staff"),
        "audit": ("GET", "/audit"),
    }
    cases = {"case", "note", "person", "people", "coverage"}
    for role, allowed in {
        "counsellor": cases | {"posts"},
        "coordinator": cases,
        "admin": {"coverage", "staff", "audit"},
    }.items():
        browser = console.member(role, roles=[role])
        form = full_form(console, browser.csrf)
        for name, (method, path) in pages.items():
            status = browser.request(method, path, data=form).status_code
            assert status in ((200, 303) if name in allowed else (403,)), (role, name)
    assert console.audited("evidence") == [("counsellor", "evidence.viewed")]
    assert browser.get("/").headers["location"] == "/coverage"


def test_no_form_is_taken_without_its_token_or_from_another_site(console):
    alert, amina, tomas = console.alert("s1"), console.member("amina"), console.member("tomas")
    before, own = casework(console), amina.csrf
    posted = [path for method, path in requests(console, alert, "s1") if method == "POST"]
    for csrf, headers in (
        ("", {}),
        (tomas.csrf, {}),
        ("é", {}),
        (own, {"Sec-Fetch-Site": "same-site"}),
        (own, {"Origin": "http://127.0.0.1:1"}),
        (own, {"Origin": "null"}),
    ):
        for path in (*posted, "/sign-in", "/sign-in/link"):
            answer = amina.post(path, data=full_form(console, csrf), headers=headers)
            assert answer.status_code == 403, path
            assert not (headers and "Called." in answer.text)  # no other site writes on our page
    assert casework(console) == before
    headers = {"Origin": console.address}
    assert amina.act(alert, "acknowledge", headers=headers).status_code == 303


def test_an_alert_goes_only_to_someone_who_can_open_it(console):
    alert, amina = console.alert("s1", "north"), console.member("amina")
    console.add("near", groups=["north"], roles=["coordinator"])
    console.add("far", groups=["south"])
    console.add("boss", roles=["admin"])
    console.add("gone")
    with console.office() as office:
        office.set_disabled("gone", True)
    assert "Me (amina) near No one" in amina.read(f"/alerts/{alert}").text
    for name in ("far", "boss", "gone", "nobody"):
        answer = amina.act(alert, "assign", assignee=name)
        assert answer.status_code == 409 and "cannot open this alert" in Page(answer).text
    for name in ("near", ""):
        amina.act(alert, "assign", assignee=name)
        assert query(console.database, "SELECT assignee FROM alerts") == [(name or None,)]
