import json
import signal
import subprocess

import pytest

from lowtide.demo.cohort import people
from tests.support.console import Browser
from tests.support.people import STATEMENT, SYMPTOMS

KINDS = {"alert.opened": "episode", "alert.resolved": "resolved", "alert.quiet": "quiet"}


def tour(link):
    with Browser(base_url=link.partition("/sign-in")[0], trust_env=False, timeout=60) as visitor:
        assert not visitor.is_signed_in
        visitor.submit(link, "/sign-in/link")
        assert visitor.get(link).status_code == 401
        queue = visitor.read("/")
        assert "demo-ada clinic" in queue.text and "needs attention" not in queue.text
        cases = [each["href"] for each in queue.find("a") if "/alerts/" in each["href"]]
        assert all("not a diagnosis" in visitor.read(case).text for case in cases)
        assert "ending my life" in visitor.submit(cases[0], f"{cases[0]}/posts").text
        assert "demo-bruno" in visitor.read("/?show=closed").text


def test_the_demo_alerts_for_those_who_decline_and_no_one_else(lowtide, tmp_path):
    with lowtide.start("demo", "--serve", "--out", tmp_path, stdout=subprocess.PIPE) as demo:
        try:
            printed = ""
            while not (line := demo.stdout.readline()).startswith("http://127.0.0.1:"):
                assert line, printed
                printed += line
            tour(line.strip())
        finally:
            demo.terminate()  # a test run in the background inherits an ignored SIGINT
    assert demo.returncode == 128 + signal.SIGTERM
    bodies = [json.loads(line) for line in (tmp_path / "alerts.jsonl").read_text().splitlines()]
    raised = {
        (data["account"], "urgent" if data["severity"] == "urgent" else KINDS[body["type"]])
        for body in bodies
        if body["type"] in KINDS
        for data in [body["data"]]
    }
    assert raised == {(person.account, kind) for person in people() for kind in person.expects}
    assert all(body["data"]["risk_days"] for body in bodies)
    changes = [change for body in bodies for change in body["data"]["changes"]]
    numbers = [change[name] for change in changes for name in ("usual", "recent", "deviations")]
    assert numbers and numbers == [round(each, 6) for each in numbers]  # the same in any batching
    assert f"verified the signatures of {len(bodies)} webhooks" in printed


@pytest.mark.parametrize("name", ["posts.jsonl", "accounts.csv"])
def test_the_invented_cohort_never_replaces_a_real_one(lowtide, tmp_path, name):
    (folder := tmp_path / "study").mkdir()
    (folder / name).write_text("mine")
    assert f"{name} exists" in lowtide("demo", "--cohort", folder, ok=False).stderr
    assert [file.read_text() for file in folder.iterdir()] == ["mine"]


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
