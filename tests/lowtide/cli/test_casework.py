"""Alerts from real posts, as staff meet them at the command line."""

import json
import subprocess
import sys
from datetime import timedelta
from typing import get_args

from alerts import cases
from detectors.records.events import Delete, Post
from lowtide.cli.alerts import OutcomeName
from lowtide.service.dispatching import dispatcher
from store.coverage import Outcome
from stream.pipeline import Pipeline
from tests.support.cases import link, raise_alert
from tests.support.people import EVERYDAY, STATEMENT, SYMPTOMS, enrol, timeline
from tests.support.receiver import Receiver

HOSTILE = (
    "<script>x</script> <!channel> =cmd() [bold red]y[/] \x1b[2J\x1b]0;z\x07 \x9b \u202e :smile:"
)
SPELLED_OUT = (
    r"<script>x</script> <!channel> =cmd() [bold red]y[/] \x1b[2J\x1b]0;z\x07 \x9b \u202e :smile:"
)


def midnight(now, days_ago):
    return now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days_ago)


def test_a_case_shows_why_and_the_posts_behind_it(staff, database, model):
    enrol(database, "s1")
    posts = timeline("s1", range(60), unwell=range(46, 60), start=midnight(staff.now, 60))
    pipeline = Pipeline(database, model)
    pipeline.process(posts, staff.now)
    pipeline.tick(staff.now)
    (item,) = staff.json("alerts", "list")
    alert = item["alert"]["id"]
    assert "hopeless" not in staff("alerts", "show", alert).stdout
    assert staff.json("audit", "--action", "evidence") == []

    case = staff.json("alerts", "show", alert, "--posts")
    risk_days = {each["day"] for each in case["alert"]["evidence"]["risk_days"]}
    expected = [post.text for post in posts if str(post.created_at.date()) in risk_days]
    assert [post["text"] for post in case["posts"]] == expected
    assert [entry["actor"] for entry in staff.json("audit", "--action", "evidence")] == ["amina"]
    profile = case["profile"]
    assert [day["posts"] for day in profile["days"]] == [3] * 13 + [5] * 14 + [0]
    strongest = [max(day["symptoms"].values()) for day in profile["days"]]
    assert max(strongest[:13]) < 0.5 < max(strongest[13:])
    assert (profile["hours"]["usual"][7], profile["hours"]["recent"][7]) == (0, 0.2)
    assert profile["in_episode"] and profile["thresholds"]["open"] == model.thresholds.open
    for command in (("alerts", "show", alert), ("accounts", "show", "s1")):
        shown = staff(*command).stdout
        for part in (
            min(risk_days),
            "low mood",
            "posts about symptoms: up from",
            "▁▁",
            "not a diagnosis",
        ):
            assert part in shown

    day = min(risk_days)
    deletions = [Delete("s1", post.id) for post in posts if str(post.created_at.date()) == day]
    pipeline.process(deletions, staff.now)
    assert f"No posts are held for {day}" in staff("alerts", "show", alert, "--posts").stdout
    assert not staff.json("alerts", "show", alert, "--posts")["stand_ins"]
    deletions = [
        Delete("s1", post.id) for post in posts if str(post.created_at.date()) in risk_days
    ]
    pipeline.process(deletions, staff.now)
    instead = staff.json("alerts", "show", alert, "--posts")
    assert instead["stand_ins"] and {post["text"] for post in instead["posts"]} <= set(SYMPTOMS)


def test_someone_who_stops_posting_is_never_reported_as_resolved(staff, database, model):
    enrol(database, "s1")
    start = midnight(staff.now, 60)
    pipeline = Pipeline(database, model)
    pipeline.process(
        timeline("s1", range(20), unwell=range(20), start=start), start + timedelta(20)
    )
    pipeline.tick(staff.now)
    sender = dispatcher(staff.settings, database)
    with Receiver() as receiver:
        receiver.register(database)
        sender.drain()
    types = [each for each in receiver.types if each.startswith("alert.")]
    assert (types[0], types[-1]) == ("alert.opened", "alert.quiet")
    assert "alert.resolved" not in types
    (item,) = staff.json("alerts", "list")
    assert (item["alert"]["resolved_at"], item["person"]["risk"]) == (None, None)
    row = staff("alerts", "list").stdout.splitlines()[1]
    assert "quiet" in row and "·" * 28 in row and "resolved" not in row
    assert "not a sign of recovery" in staff("alerts", "show", item["alert"]["id"]).stdout


def test_each_new_statement_of_self_harm_notifies_again(staff, database, model):
    enrol(database, "s1")
    pipeline = Pipeline(database, model)
    sender = dispatcher(staff.settings, database)
    with Receiver() as receiver:
        receiver.register(database)

        def notified_after(minutes_ago):
            post = Post(
                "s1", str(minutes_ago), staff.now - timedelta(minutes=minutes_ago), STATEMENT
            )
            pipeline.process([post], staff.now)
            sender.drain()
            return [body["data"]["alert"] for body in receiver.bodies if "alert" in body["data"]]

        (first,) = notified_after(600)
        assert notified_after(590) == [first]  # no one has looked yet, so it joins the first
        assert len(staff.json("alerts", "show", first, "--posts")["posts"]) == 2
        _, second = notified_after(30)
        staff("alerts", "ack", second)
        *_, third = notified_after(20)
        staff("alerts", "close", third, "--outcome", "needed_support")
        assert len(set(notified_after(10))) == 4


def test_markup_and_escapes_stay_text_in_every_output(staff, database, model, tmp_path):
    table = tmp_path / "people.csv"
    cells = [HOSTILE, HOSTILE, HOSTILE, "2020-01-01", "x"]
    table.write_text(
        f"account,consent_ref,group,consent_from,{HOSTILE}\n{','.join(cells)}", "utf-8"
    )
    by = ("--by", HOSTILE)
    outputs = [staff("accounts", "import", table, "--dry-run")]
    staff("accounts", "import", table, *by)
    texts = {"1": STATEMENT, "2": f"{HOSTILE}\nStatus closed"}
    posts = [Post(HOSTILE, id_, staff.now, text) for id_, text in texts.items()]
    Pipeline(database, model).process(posts, staff.now)
    alert = staff.json("alerts", "list")[0]["alert"]["id"]
    link(database, HOSTILE, "kit", staff.now)
    staff("alerts", "note", alert, HOSTILE, *by)
    showing = [
        ("alerts", "list"),
        ("alerts", "show", alert, "--posts"),
        ("accounts", "list"),
        ("accounts", "show", HOSTILE),
        ("audit",),
    ]
    outputs += [
        staff("accounts", "confirm", HOSTILE, "x", "kit", "--checked", HOSTILE),
        staff("alerts", "assign", alert, HOSTILE),
        staff("alerts", "ack", alert, *by),
        staff("accounts", "pause", HOSTILE),
        *(staff(*command) for command in showing),
    ]
    documents = [staff(*command, "--json").stdout for command in showing]
    documents.append(staff("accounts", "export", HOSTILE).stdout)
    outputs.append(staff("accounts", "withdraw", HOSTILE, "--yes"))
    for output in (each.output for each in outputs):
        assert SPELLED_OUT in output
        assert output.replace("\n", "").isprintable()
        assert "\nStatus closed" not in output
    for document in documents:
        assert json.dumps(HOSTILE) in document and document.replace("\n", "").isprintable()


def test_an_alert_is_never_assigned_out_of_sight(staff, database):
    enrol(database, "s1", group_name="north")
    alert = raise_alert(database, "s1", staff.now)
    for name, group in [("near", "north"), ("far", "south")]:
        staff("staff", "add", name, "--role", "counsellor", "--group", group)
    assert "cannot open this alert" in staff.fails("alerts", "assign", alert, "Far")
    staff("alerts", "assign", alert, "Near")
    for name in ("near", "Near"):
        assert len(staff.json("alerts", "list", "--mine", "--by", name)) == 1


def test_a_change_of_group_frees_an_alert_from_someone_who_can_no_longer_open_it(staff, database):
    staff("staff", "add", "near", "--role", "counsellor", "--group", "north")
    staff("staff", "add", "lead", "--role", "counsellor", "--all-groups")
    for name in ("near", "lead", "outside"):
        enrol(database, name, group_name="north")
        staff("alerts", "assign", raise_alert(database, name, staff.now), name)
        staff("accounts", "update", name, "--group", "south")
    held = {
        each["person"]["account"]: each["alert"]["assignee"]
        for each in staff.json("alerts", "list")
    }
    assert held == {"near": None, "lead": "lead", "outside": "outside"}


def test_of_many_posts_the_strongest_are_shown_in_order(staff, database, model, monkeypatch):
    monkeypatch.setattr(cases, "MAX_POSTS", 2)
    enrol(database, "s1")
    texts = [EVERYDAY[0], SYMPTOMS[0], EVERYDAY[1], STATEMENT, EVERYDAY[2]]
    posts = [Post("s1", str(n), staff.now, text, lang="en") for n, text in enumerate(texts)]
    Pipeline(database, model).process(posts, staff.now)
    shown = staff.json("alerts", "show", raise_alert(database, "s1", staff.now), "--posts")
    assert [post["text"] for post in shown["posts"]] == [SYMPTOMS[0], STATEMENT]
    assert shown["left_out"] == 3 and "mood" in shown["posts"][0]["symptoms"]


def test_a_narrowed_list_never_says_that_the_queue_is_empty(staff, database):
    enrol(database, "s1", group_name="north")
    assert "No open alerts" in staff("alerts", "list").stderr
    raise_alert(database, "s1", staff.now, severity="urgent")
    for narrowing in (["--group", "North"], ["--severity", "high"], ["--mine"]):
        assert "None of the 1 open" in staff("alerts", "list", *narrowing).stderr


def test_the_command_offers_every_outcome():
    assert get_args(OutcomeName) == tuple(Outcome)


def test_staff_commands_never_import_torch():
    modules = "alerts.calibration alerts.desk lowtide.database.backups lowtide.people.consent"
    modules += " lowtide.people.enrolment lowtide.people.linking lowtide.reports.casefile"
    modules += " lowtide.cli lowtide.research.cache"
    script = f"import sys, {', '.join(modules.split())}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
