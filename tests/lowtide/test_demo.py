import json

from lowtide.demo.cohort import people
from tests.support.people import STATEMENT, SYMPTOMS

KINDS = {"alert.opened": "episode", "alert.resolved": "resolved", "alert.quiet": "quiet"}


def test_the_demo_alerts_for_those_who_decline_and_no_one_else(lowtide, tmp_path):
    printed = lowtide("demo", "--out", tmp_path).stdout
    bodies = [json.loads(line) for line in (tmp_path / "alerts.jsonl").read_text().splitlines()]
    raised = {
        (data["account"], "urgent" if data["severity"] == "urgent" else KINDS[body["type"]])
        for body in bodies
        if body["type"] in KINDS
        for data in [body["data"]]
    }
    assert raised == {(person.account, kind) for person in people() for kind in person.expects}
    assert all(body["data"]["risk_days"] for body in bodies)
    assert f"verified the signatures of {len(bodies)} webhooks" in printed


def test_classify_prints_a_line_for_each_line(lowtide):
    lines = lowtide("classify", input=f"{SYMPTOMS[1]}\r\n\n{STATEMENT}\u2028").stdout.splitlines()
    sleep, blank, statement = map(json.loads, lines)
    assert max(sleep["symptoms"], key=sleep["symptoms"].get) == "sleep"
    assert sleep["related"] > 0.5 > blank["related"]
    assert [each["urgent"] for each in (sleep, blank, statement)] == [False, False, True]
    assert list(sleep["emotion"]) == ["anger", "joy", "optimism", "sadness"]


def test_help_needs_nothing_heavy(lowtide):
    lowtide.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.rpartition("|")[2].strip() for line in lowtide("--help").stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "sqlalchemy", "pydantic"}
