"""What arrives: the published schema, the digest, and messages for people."""

import email
import email.policy
import json
import socket
import ssl
from datetime import timedelta
from pathlib import Path

import jsonschema
import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from alerts import endpoints, notices, payloads
from alerts.policy import Severity, Turn
from alerts.sending import MailServer, Sender, SendOptions
from detectors.records.errors import LowtideError

SCHEMA = Path(__file__).parents[3] / "docs" / "webhooks.schema.json"
MARKUP = "<!channel> & [x](https://example.org) *b* <script>\x1b[2J\r\nBcc: b@example.org"
CONSOLE = "https://console.example.org"
KEY = "k" * 32


@pytest.fixture
def service(service):
    service.settings = {"console_url": f"{CONSOLE}/", "digest_at": "23:59"}
    return service


def case_page(service):
    return f"{CONSOLE}/alerts/{service.query('SELECT id FROM alerts')[0][0]}"


def tell(service, key="1"):
    with service.database.transaction() as connection:
        data = {"message": "Consent ends soon for 2 people.", "accounts": 2}
        notices.tell_operator(connection, "consent.ending", key, data, service.now)


def test_the_published_schema_is_current():
    assert json.loads(SCHEMA.read_text()) == payloads.schema(), (
        "run: lowtide webhooks schema > docs/webhooks.schema.json"
    )


def test_every_notice_fits_the_schema_and_can_be_put_in_words(service):
    service.settings = {}
    signed, chat = service.receiver(operator=True), service.receiver(channel="slack")
    for turn in Turn:
        service.turn(turn=turn)
    service.urgent()
    tell(service)
    service.drain()
    service.drain(minutes=15)
    service.withdraw()
    service.drain()
    for receiver in (signed, chat):
        endpoints.probe(service.database, Sender(SendOptions()), receiver.name, service.now)

    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
    for body in signed.bodies:
        validator.validate(body)
    assert not validator.is_valid(signed.bodies[0] | {"data": {"account": "a1"}})
    subjects = dict(zip(signed.types, (r.json["text"] for r in chat.requests), strict=True))
    assert subjects.pop("digest.daily").startswith("Digest for Mon 3 Mar: 2 open alerts")
    assert subjects == {
        "alert.opened": "New alert: elevated",
        "alert.escalated": "Alert raised to elevated",
        "alert.quiet": "Someone with an open alert has gone quiet",
        "alert.resolved": "Alert resolved",
        "alert.reminder": "URGENT alert: not acknowledged after 15 min",
        "alert.test": "Test message",
        "account.withdrawn": "A person has withdrawn",
        "consent.ending": "Consent ending",
    }
    assert "end my life" not in str([signed.requests, chat.requests])


def test_a_plain_endpoint_gets_no_digest_or_operator_notice(service):
    service.settings = {}
    plain = service.receiver()
    tell(service)
    service.drain()
    assert service.states() == [("withheld", "no_operator_endpoint")]
    asked = service.receiver(operator=True)
    tell(service, "2")
    tell(service, "2")
    service.drain()
    assert (plain.types, asked.types) == ([], ["consent.ending", "digest.daily"])
    service.drain(days=91)
    assert [each.type for each in service.dispatches()] == ["digest.daily"]


def test_the_digest_comes_once_a_day_and_names_no_one(service):
    service.settings = {"digest_at": "08:00", "digest_timezone": "America/New_York"}
    receiver = service.receiver(severities=[], operator=True)
    service.enrol("person-8")
    service.turn("person-7", severity=Severity.HIGH)
    assert [service.drain(minutes=m).delivered for m in (59, 1, 600, 3 * 24 * 60)] == [0, 1, 0, 1]
    first, second = (body["data"] for body in receiver.bodies)
    assert (first["day"], second["day"]) == ("2025-03-03", "2025-03-06")
    assert first["open_alerts"] == {"urgent": 0, "high": 1, "elevated": 0}
    assert (first["unacknowledged"], first["people"]["unlinked"]) == (1, 2)
    assert any("nowhere to go" in problem for problem in first["problems"])
    assert "person-" not in str(receiver.bodies)


def test_a_fault_in_the_digest_holds_up_no_alert(service, monkeypatch, caplog):
    monkeypatch.setattr("lowtide.service.health.check", lambda *_: 1 / 0)
    service.settings = {}
    receiver = service.receiver(operator=True)
    service.urgent()
    service.drain()
    assert receiver.types == ["alert.opened"]
    assert "digest.failed" in caplog.text


def test_slack(service):
    slack = service.receiver(channel="slack")
    service.turn(MARKUP)
    service.drain()
    (request,) = slack.requests
    header, lead, facts, link = (block["text"] for block in request.json["blocks"])
    assert {header["type"], lead["type"], facts["type"]} == {"plain_text"}
    assert "&lt;!channel&gt; &amp; [x]" in lead["text"] and lead["text"].isprintable()
    assert b"<!" not in request.content
    assert facts["text"].split("\n")[:-1] == [
        "Risk: 0.83 on Sun 2 Mar",
        "Risk days: Sat 1 Mar, Thu 27 Feb",
        "Themes: low mood (6 days), sleep trouble (1 day)",
        "Unusual for them: posts at night: up from 10% to 60%",
        "Based on: 61 posts on 20 days",
    ]
    assert link == {"type": "mrkdwn", "text": f"<{case_page(service)}|Open in lowtide>"}


def test_teams(service):
    teams = service.receiver(channel="teams", status=202)
    service.urgent(MARKUP)
    service.drain()
    assert teams.requests[0].json["type"] == "message"
    (attachment,) = teams.requests[0].json["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    card = attachment["content"]
    assert {block["type"] for block in card["body"]} == {"RichTextBlock"}
    runs = [run for block in card["body"] for run in block["inlines"]]
    assert {run["type"] for run in runs} == {"TextRun"}
    assert runs[0]["text"] == "URGENT alert: needs a person now"
    assert "[x](https://example.org)" in runs[1]["text"]
    assert card["actions"][0]["url"] == case_page(service)


def test_pagerduty_pages_again_when_it_worsens_and_resolves_all(service):
    pager = service.receiver(channel="pagerduty", routing_key=KEY, status=202)
    service.turn("a" * 2000)
    for turn in (Turn.ESCALATED, Turn.QUIET, Turn.RESOLVED):
        service.turn("a" * 2000, turn, Severity.HIGH)
    service.drain()
    events = [request.json for request in pager.requests]
    assert [event["event_action"] for event in events] == ["trigger"] * 3 + ["resolve"] * 3
    keys = [event["dedup_key"] for event in events]
    assert len(set(keys)) == 3 and keys[:3] == keys[3:]
    assert {event["routing_key"] for event in events} == {KEY}
    assert [event["payload"]["severity"] for event in events[:2]] == ["warning", "error"]
    assert len(events[0]["payload"]["summary"]) <= 1024
    assert events[0]["links"][0]["href"] == case_page(service)


class Mailbox:
    def __init__(self):
        self.envelopes = []
        self.answers = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return self.answers.pop() if self.answers else "250 OK"


@pytest.fixture
def mailbox(service):
    def start(**options):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        server = Controller(Mailbox(), "127.0.0.1", port, ready_timeout=30, **options)
        server.start()
        service.callback(server.stop)
        service.settings |= {"smtp_host": "127.0.0.1", "smtp_port": port, "smtp_security": "none"}
        service.settings |= {"smtp_from": "Monitor <lowtide@example.org>"}
        return server.handler

    return start


def test_email(service, mailbox):
    box = mailbox()
    box.answers = ["451 try later"]
    service.do(endpoints.register, "mailto:a@example.org,c@example.org")
    service.urgent(f"Zoë {MARKUP}")
    service.drain()
    assert service.states() == [("pending", "SMTP 451")]
    service.drain(seconds=2)
    first, mail = (
        email.message_from_bytes(each.content, policy=email.policy.SMTP) for each in box.envelopes
    )
    assert box.envelopes[1].rcpt_tos == ["a@example.org", "c@example.org"]
    assert mail["Message-ID"] == first["Message-ID"]
    assert mail["Subject"] == "[lowtide] URGENT alert: needs a person now"
    assert (mail.get_content_type(), mail["Bcc"]) == ("text/plain", None)
    assert box.envelopes[1].content.isascii()
    assert "A post by Zoë <!channel>" in mail.get_content()
    assert case_page(service) in mail.get_content()


def test_a_refused_recipient_does_not_pass_unnoticed(service, mailbox):
    box = mailbox()
    service.do(endpoints.register, "mailto:a@example.org,nobody@example.org")
    service.turn()
    service.drain()
    assert service.drain(minutes=5).delivered == 0
    assert [each.rcpt_tos for each in box.envelopes] == [["a@example.org"]]
    assert service.states() == [("delivered", "the mail server refused 1 of 2 recipients")]
    assert [each.problem for each in service.backlog().failing] == [service.states()[0][1]]


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("offers_tls", [True, False])
def test_the_mail_password_travels_only_under_tls(service, mailbox, monkeypatch, offers_tls):
    authority, logins = trustme.CA(), []
    server, client = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    monkeypatch.setattr("httpx.create_ssl_context", lambda: client)
    box = mailbox(
        tls_context=server if offers_tls else None,
        auth_require_tls=offers_tls,
        authenticator=lambda *given: logins.append(tuple(given[-1])) or AuthResult(success=True),
    )
    service.settings |= {"smtp_security": "starttls", "smtp_username": "u", "smtp_password": "p"}
    service.do(endpoints.register, "mailto:a@example.org")
    service.turn()
    assert service.drain().delivered == len(box.envelopes) == offers_tls
    assert logins == [(b"u", b"p")] * offers_tls


def test_plain_smtp_is_for_loopback_only():
    server = MailServer(host="mail.example.org", port=25, security="none", sender="a@example.org")
    with pytest.raises(LowtideError, match="loopback only"):
        SendOptions(mail=server).mail_server()


@pytest.mark.parametrize(("warning_days", "ending"), [(14, 0), (30, 1)])
def test_the_digest_looks_as_far_ahead_as_the_warning_of_expiry(service, warning_days, ending):
    service.settings = {"consent_warning_days": warning_days}
    service.enrol("a1", consent_until=service.now + timedelta(days=20))
    receiver = service.receiver(operator=True)
    service.drain()
    assert receiver.bodies[0]["data"]["consent_ending"] == ending
