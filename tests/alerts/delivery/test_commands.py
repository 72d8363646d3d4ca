"""`lowtide webhooks`, `routes` and `trial`, as an operator uses them."""

import json
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from detectors.records.errors import LowtideError
from lowtide.cli import app
from lowtide.settings import Settings
from tests.support.receiver import Receiver


@pytest.fixture
def run(service, lowtide):
    """The commands in this process, which is quicker than starting one for each."""
    service.now = datetime.now(UTC).replace(year=2100, day=1)

    def run(*arguments, input=None):
        result = CliRunner().invoke(
            app, arguments, input, env=lowtide.environment, catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    return run


def test_add_prints_only_the_secret_and_the_endpoint_gets_every_alert(service, lowtide):
    with Receiver() as receiver:
        added = lowtide("webhooks", "add", receiver.url)
        (receiver.secret,) = added.stdout.splitlines()
        service.turn("a1")
        service.urgent("a2")
        service.drain()
    assert [body["data"]["severity"] for body in receiver.bodies] == ["urgent", "elevated"]
    assert receiver.secret.startswith("whsec_") and receiver.secret not in added.stderr


def test_an_endpoint_from_start_to_end(service, run):
    receiver = service.enter_context(Receiver(204, 500, 500))
    old = run("webhooks", "add", "-", "--name", "desk", input=f"{receiver.url}\n").stdout
    receiver.secret = run("webhooks", "rotate", "desk").stdout
    run("webhooks", "test", "desk")
    with pytest.raises(LowtideError, match="did not reach desk: HTTP 500"):
        run("webhooks", "test", "desk")
    service.turn("[bold]a1\x1b[2J")
    service.drain()

    assert run("webhooks", "list", "--json")[0]["problem"] == "HTTP 500"
    (pending,) = run("webhooks", "deliveries", "--state", "pending", "--endpoint", "desk", "--json")
    listings = [("webhooks", "list"), ("webhooks", "deliveries"), ("routes", "list")]
    shown = "".join(f"{run(*each).output}{run(*each, '--json')}" for each in listings)
    assert "failing" in shown and pending["id"] in shown and "[bold]a1\\x1b" in shown
    for private in (old.strip(), receiver.secret.strip(), "127.0.0.1", "\x1b"):
        assert private not in shown

    run("webhooks", "enable", "desk")
    run("webhooks", "redeliver", pending["id"])
    service.drain()
    assert receiver.types == ["alert.test", "alert.opened"]
    run("webhooks", "set", "desk", "--digest")
    assert run("webhooks", "list", "--json")[0]["operator"]
    assert "urgent alerts have no route" in run("webhooks", "remove", "desk").stderr
    assert run("webhooks", "list", "--json") == run("routes", "list", "--json") == []


def test_an_on_call_rota(service, run):
    url = service.enter_context(Receiver()).url
    assert run("webhooks", "add", url, "--name", "desk", "--channel", "slack").stdout == ""
    pager = ("--name", "night", "--channel", "pagerduty", "--standby")
    run("webhooks", "add", url, *pager, input="k" * 32)
    run("webhooks", "add", url, "--name", "lead", "--channel", "teams", "--standby")
    office = ("--hours", "mon-fri 09:00-17:00", "--timezone", "Europe/London")
    run(
        "routes", "set", "desk", *office, "--out-of-hours", "night", "--next", "lead", "--wait", "5"
    )

    def turns(*options):
        found = run("routes", "test", *options, "--json")
        return [(turn["at"][11:16], turn["endpoint"]) for turn in found]

    assert turns("--at", "2025-03-03T12:00Z") == [("12:00", "desk"), ("12:05", "lead")]
    assert turns("--at", "2025-03-03T22:00Z") == [("22:00", "night"), ("22:15", "lead")]
    run("routes", "set", "desk", "--clear", "out-of-hours")
    assert turns("--at", "2025-03-03T22:00Z", "--severity", "high") == [("09:00", "desk")]
    added = run("routes", "add", "wards", "--to", "night", "--group", "ward")
    assert "No account is in the group ward" in added.stderr
    assert ("12:00", "night") in turns("--at", "2025-03-03T12:00Z", "--group", "ward")
    run("routes", "remove", "wards")
    assert [each["name"] for each in run("routes", "list", "--json")] == ["desk", "lead", "night"]


def test_mistakes_name_the_fix(service, run):
    receiver = service.receiver(name="desk", channel="slack")
    for arguments, fix in [
        (("add", "http://example.org/token"), "loopback only"),
        (("add", receiver.url, "--name", "desk"), "Choose another name"),
        (("add", receiver.url, "--name", "<!channel>"), "letters, digits"),
        (("add", receiver.url, "--channel", "pagerduty"), "32-character key"),
        (("add", receiver.url, "--channel", "email"), "mailto:"),
        (("add", "mailto:token@example.org"), "smtp_host"),
        (("remove", "https://example.org/token"), "webhooks list"),
        (("rotate", "desk"), "webhooks set desk --url"),
        (("redeliver", "msg_unknown"), "webhooks deliveries"),
    ]:
        with pytest.raises(LowtideError, match=fix) as refusal:
            run("webhooks", *arguments)
        assert "token" not in str(refusal.value)
    assert len(run("webhooks", "list", "--json")) == 1


def test_trial(service, run):
    receiver = service.receiver()
    run("trial", "on", "--by", "Ada")
    service.turn()
    service.drain()
    assert run("trial", "show", "--json")["on"] and not receiver.requests
    assert "sent: 1." in run("trial", "off", "--by", "Bo").stderr
    assert service.drain().delivered == 1
    audited = service.query(
        "SELECT actor, action FROM audit WHERE action LIKE 'trial.%' ORDER BY id"
    )
    assert audited == [("Ada", "trial.begun"), ("Bo", "trial.ended")]


def test_a_url_that_would_get_each_alert_twice_is_pointed_out(service, run):
    first = service.receiver(name="desk")
    assert "desk has the same URL" in run("webhooks", "add", first.url).stderr
    assert "same URL" not in run("webhooks", "add", first.url + "/other").stderr


@pytest.mark.parametrize("written", ["08:00Z", "08:00+02:00", 8])
def test_a_digest_time_with_a_zone_of_its_own_is_refused(written):
    with pytest.raises(ValueError, match="digest_timezone"):
        Settings(digest_at=written)
