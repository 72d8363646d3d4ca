"""One attempt, against endpoints that behave in every way."""

import logging
import socket
import ssl
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import WebhookVerificationError

from alerts import retry, urls
from alerts.retry import Failure
from alerts.sending import Sender, SendOptions
from detectors.records.errors import LowtideError
from store.endpoints import Address
from tests.support.receiver import Receiver

SECRET = "whsec_" + "QUJD" * 8
NOW = datetime(2025, 3, 3, 12, tzinfo=UTC)


def send(url, **options):
    address = Address("webhook", url, [SECRET])
    return Sender(SendOptions(**options)).send(address, "msg_1", "alert.opened", '{"a":"é"}')


def test_the_signature_covers_the_exact_body():
    with Receiver() as receiver:
        assert send(receiver.url) is None
    receiver.secret = SECRET
    assert receiver.bodies == [{"a": "é"}]
    assert receiver.requests[0].headers["content-type"] == "application/json"
    receiver.requests[0].content += b" "
    with pytest.raises(WebhookVerificationError):
        receiver.bodies  # noqa: B018


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (500, Failure("HTTP 500")),
        (503, Failure("HTTP 503", down=True)),
        (410, Failure("HTTP 410", gone=True)),
        ((429, {"Retry-After": "90"}), Failure("HTTP 429", True, False, timedelta(seconds=90))),
    ],
)
def test_only_a_2xx_succeeds(answer, failure):
    with Receiver(answer) as receiver:
        assert send(receiver.url) == failure


def test_a_redirect_is_a_failure_and_is_not_followed():
    with Receiver() as elsewhere, Receiver((307, {"Location": elsewhere.url})) as receiver:
        assert "redirects are not followed" in send(receiver.url).problem
    assert not elsewhere.requests


def test_the_time_limit_is_for_the_whole_exchange():
    def drip(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not receiver.closing.wait(0.02):
            handler.wfile.write(b".")

    with Receiver(drip) as receiver:
        assert send(receiver.url, timeout_s=0.3) == Failure("no answer within 0.3 s", down=True)


@pytest.mark.parametrize(("start", "taken"), [(b"\r\n", True), (b"X-Long: ", False)])
def test_an_endless_answer_is_not_read(start, taken):
    def flood(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n" + start)
        while not receiver.closing.is_set():
            handler.wfile.write(b"x" * 65536)

    with Receiver(flood) as receiver:
        failure = send(receiver.url)
    assert failure is None if taken else "broke off" in failure.problem


def test_the_environments_proxy_and_netrc_are_ignored(monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login ada password hunter2\n")
    with Receiver() as proxy, Receiver() as receiver:
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        assert send(receiver.url) is None
        assert send(receiver.url, proxy=proxy.url) is None  # not even ours, for loopback
    assert not proxy.requests
    assert "authorization" not in receiver.requests[0].headers


def test_the_proxy_setting_is_used_for_other_hosts(monkeypatch):
    monkeypatch.setattr("alerts.sending.is_loopback", lambda host: False)
    with Receiver() as proxy, Receiver() as receiver:
        assert send(receiver.url, proxy=proxy.url) is None
    assert [request.path for request in proxy.requests] == [receiver.url]


def test_a_login_in_the_url_is_sent():
    with Receiver() as receiver:
        send(receiver.url.replace("//", "//ada:p%40ss@"))
    assert receiver.requests[0].headers["authorization"] == "Basic YWRhOnBAc3M="


def test_tls_is_verified(monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Receiver(tls=tls) as receiver:
        assert send(receiver.url).problem == "its TLS certificate is not trusted"
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert send(receiver.url) is None
    assert len(receiver.requests) == 1


def test_a_refused_connection_does_not_quote_the_url(caplog):
    caplog.set_level(logging.INFO)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        failure = send(f"http://127.0.0.1:{unlistening.getsockname()[1]}/token-123")
    assert failure == Failure("could not connect", down=True)
    assert "token-123" not in caplog.text


def schedule(failure, attempts, *, urgent=False, age=timedelta(), jitter=0.0):
    return retry.schedule(
        failure, attempts=attempts, since=NOW - age, urgent=urgent, jitter=jitter, now=NOW
    )


def test_backoff():
    def delays(**options):
        return [(schedule(Failure("x"), n, **options).at - NOW).seconds for n in range(1, 9)]

    assert delays() == [2, 5, 15, 30, 60, 120, 300, 300]
    assert delays(urgent=True) == [2, 5, 15, 30, 30, 30, 30, 30]
    assert delays(jitter=1)[-1] == 240
    assert schedule(Failure("x"), 7).rest_until is None
    assert schedule(Failure("x", down=True), 7).rest_until == NOW + timedelta(seconds=30)
    assert schedule(Failure("x"), 20, age=timedelta(days=3)) is None
    assert schedule(Failure("x"), 1, age=timedelta(days=30))
    assert schedule(Failure("x"), 900, age=timedelta(days=2))


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        (format_datetime(NOW + timedelta(minutes=5), usegmt=True), 300),
        ("Mon Mar  3 12:01:00 2025", 60),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 0),
        ("9" * 5000, 3600),
        *((junk, None) for junk in ("", "-5", "soon", "nan", "1e9")),
    ],
    ids=lambda value: str(value)[:30],
)
def test_retry_after(header, seconds):
    found = retry.retry_after(header, NOW)
    assert found == (None if seconds is None else timedelta(seconds=seconds))


@given(st.text() | st.from_regex(r"\d{1,3} Mar \d{1,12} \d\d:\d\d [+-]\d{1,9}", fullmatch=True))
def test_no_retry_after_raises_or_holds_an_endpoint_for_long(header):
    assert timedelta() <= (retry.retry_after(header, NOW) or timedelta()) <= timedelta(hours=1)


@pytest.mark.parametrize(
    ("url", "channel"),
    [
        ("https://example.org/hook?token=1", "webhook"),
        ("http://localhost:8080/", "webhook"),
        ("http://127.0.0.2/", "webhook"),
        ("http://[::1]:9/", "webhook"),
        ("https://hooks.slack.com/services/T/B/x", "slack"),
        ("https://events.pagerduty.com/v2/enqueue", "pagerduty"),
        ("mailto:a@example.org,b+c@example.org", "email"),
    ],
)
def test_urls_that_are_fit(url, channel):
    assert urls.check(url, None) == channel


@pytest.mark.parametrize(
    "url",
    [
        "http://example.org/token",
        "http://127.0.0.1.example.org/token",
        "http://localhost@example.org/token",
        "ftp://example.org/token",
        "example.org/token",
        "https:///token",
        "https://example.org:99999/token",
        "https://example.org:port/token",
        "https://exa mple.org/token",
        "https://example.org/token" + "x" * 4000,
        "mailto:token",
        "mailto:token@example.org%0d%0aBcc:b@example.org",
        "mailto:token@example.org?subject=x",
    ],
    ids=lambda url: url[:40],
)
def test_urls_that_are_refused_are_not_quoted(url):
    with pytest.raises(LowtideError) as refusal:
        urls.check(url, None)
    assert "token" not in str(refusal.value)


@given(st.sampled_from(["", "http://", "https://", "mailto:"]), st.text())
def test_any_url_is_taken_or_refused_in_words(start, rest):
    try:
        assert urls.check(start + rest, None) in ("webhook", "email")
    except LowtideError as refusal:
        assert str(refusal).endswith(".")
