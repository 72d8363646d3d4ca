"""From the outbox to an endpoint: retries, order, holds and withdrawal."""

import logging
from datetime import timedelta

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from alerts import cases, endpoints, redelivery, retry, trial
from alerts.desk import Desk
from alerts.dispatcher import Drained
from alerts.policy import Severity, Turn
from detectors.records.errors import LowtideError
from store.coverage import Outcome

ESCALATED = {"turn": Turn.ESCALATED, "severity": Severity.HIGH}


def accounts_of(receiver):
    return [body["data"]["account"] for body in receiver.bodies]


def test_every_alert_arrives_once_and_urgent_ones_first(service):
    receiver = service.receiver()
    service.turn("a1")
    service.urgent("a2")
    assert service.drain() == Drained(delivered=2)
    assert service.drain(minutes=1) == Drained()
    assert accounts_of(receiver) == ["a2", "a1"]
    stored = service.query("SELECT id, body FROM outbox ORDER BY position DESC")
    assert [(each.id, each.content.decode()) for each in receiver.requests] == stored
    assert service.backlog().oldest_undelivered is None


def test_a_retry_keeps_its_id_and_an_alerts_later_events_wait_for_it(service):
    receiver = service.receiver(500)
    service.turn("a1")
    service.turn("a1", **ESCALATED)
    service.turn("a2")
    assert service.drain() == Drained(delivered=1, retrying=1)
    assert accounts_of(receiver) == ["a2"]
    assert service.backlog().oldest_undelivered == service.now
    assert service.drain(seconds=1) == Drained()
    assert service.drain(seconds=1) == Drained(delivered=2)
    assert receiver.types[1:] == ["alert.opened", "alert.escalated"]
    assert receiver.requests[0].id == receiver.requests[2].id


def test_retry_after_rests_the_whole_endpoint_and_no_other(service):
    busy, other = service.receiver((429, {"Retry-After": "600"})), service.receiver()
    service.turn("a1")
    service.turn("a2")
    service.drain()
    service.drain(seconds=599)
    assert (len(busy.requests), len(other.bodies)) == (1, 2)
    assert [each.name for each in service.backlog().failing] == [busy.name]
    service.drain(seconds=1)
    assert accounts_of(busy) == ["a1", "a2"]
    assert not service.backlog().failing


def test_an_alert_with_nowhere_to_go_waits_for_a_route(service):
    service.urgent("a1")
    service.turn("a2")
    assert service.backlog().unrouted == 2
    assert service.drain(days=2).unrouted == 2
    assert service.states() == [("waiting", "no_route")] * 2
    receiver = service.receiver()
    assert service.drain() == Drained(delivered=2)
    assert accounts_of(receiver) == ["a1", "a2"]


def test_it_stops_waiting_once_staff_have_closed_it(service):
    service.turn()
    service.drain()
    service.mark("closed_at", service.now)
    assert service.drain().unrouted == 0
    assert service.states() == [("withheld", "closed")]


def test_a_waiting_event_never_arrives_after_a_later_one(service):
    receiver = service.receiver(severities=["high"])
    service.turn()
    service.drain()
    service.turn(**ESCALATED)
    service.drain()
    service.route(receiver.name, severities=["elevated", "high"])
    service.drain()
    assert receiver.types == ["alert.escalated"]
    assert service.states()[0] == ("withheld", "superseded")


def test_a_410_disables_the_endpoint_and_its_alerts_wait(service):
    gone, operator = service.receiver(410), service.receiver(severities=[], operator=True)
    service.turn("a1")
    service.turn("a2")
    assert service.drain().unrouted == 2
    assert service.drain(hours=1).unrouted == 2
    assert len(gone.requests) == 1
    assert [each.problem for each in service.backlog().disabled] == ["HTTP 410"]
    assert "endpoint.disabled" in operator.types
    service.do(endpoints.enable, gone.name)
    assert service.drain() == Drained(delivered=2)


def test_alerts_outlive_the_endpoint_that_was_to_get_them(service):
    dead = service.receiver(status=503)
    service.turn()
    service.drain()
    service.do(endpoints.remove, dead.name)
    assert service.backlog().unrouted == 1
    replacement = service.receiver()
    service.drain()
    assert replacement.requests[0].id == dead.requests[0].id


def test_giving_up_is_reported_and_can_be_undone(service, monkeypatch):
    monkeypatch.setattr(retry, "FEWEST_ATTEMPTS", 3)
    receiver, operator = (
        service.receiver(status=500),
        service.receiver(severities=[], operator=True),
    )
    service.turn()
    service.drain()
    service.drain(minutes=5)
    assert service.drain(days=3).failed == service.backlog().failed == 1
    told = [type_ for type_ in operator.types if type_ != "digest.daily"]
    assert told == ["endpoint.failing", "delivery.failed"]
    receiver.status = 200
    assert service.do(redelivery.redeliver, [], failed=True) == 1
    service.drain()
    assert len({each.id for each in receiver.requests}) == len(receiver.bodies) == 1
    assert service.backlog().failed == 0


def test_an_alert_can_be_sent_again_or_elsewhere(service):
    service.turn()
    (alert,) = (each.alert for each in service.dispatches())
    with pytest.raises(LowtideError, match="--to"):
        service.do(redelivery.redeliver, [alert])
    first, second = service.receiver(), service.receiver(severities=[])
    service.drain()
    service.do(redelivery.redeliver, [first.requests[0].id, alert])
    service.do(redelivery.redeliver, [alert], to=second.name)
    assert service.drain() == Drained(delivered=2)
    assert (len(first.requests), len(first.bodies)) == (2, 1)
    assert second.bodies == first.bodies


@pytest.mark.parametrize(("overlap", "old_works"), [(1, True), (0, False)])
def test_rotation(service, overlap, old_works):
    receiver = service.receiver()
    old = Webhook(receiver.secret)
    receiver.secret = service.do(endpoints.rotate, receiver.name, overlap=timedelta(hours=overlap))
    service.turn("a1")
    service.drain()
    service.turn("a2")
    service.drain(hours=1)
    assert accounts_of(receiver) == ["a1", "a2"]
    during, after = receiver.requests
    if old_works:
        assert old.verify(during.content, during.headers)
    refused = after if old_works else during
    with pytest.raises(WebhookVerificationError):
        old.verify(refused.content, refused.headers)


def test_consent_is_checked_again_before_each_attempt(service):
    receiver = service.receiver(503)
    service.enrol("a1", consent_until=service.now + timedelta(seconds=1))
    service.urgent("a1")
    service.drain()
    assert service.drain(seconds=2) == Drained(withheld=1)
    service.drain(hours=1)
    assert not receiver.accepted
    assert service.states() == [("withheld", "consent_expired")]


@pytest.mark.parametrize("route", ["there all along", "added later"])
@pytest.mark.parametrize("raised", ["turn", "urgent"])
def test_what_was_withheld_without_consent_is_sent_once_it_is_renewed(service, raised, route):
    receiver = service.receiver() if route == "there all along" else None
    service.enrol("a1", consent_until=service.now)
    getattr(service, raised)()
    service.drain()
    receiver = receiver or service.receiver()
    service.amend("a1", consent_from=service.now + timedelta(days=1), consent_until=None)
    assert service.drain(hours=23).delivered == 0
    assert service.states() == [("withheld", "consent_expired")]
    assert service.drain(hours=1) == Drained(delivered=1)
    assert service.drain(minutes=1) == Drained()
    assert receiver.types == ["alert.opened"]


def test_a_renewal_repeats_nothing_and_sends_nothing_that_is_over(service):
    prompt, slow = service.receiver(), service.receiver(status=500)
    service.enrol("half", "closed", consent_until=service.now + timedelta(seconds=1))
    service.turn("half")
    service.drain()
    service.turn("closed")
    service.drain(minutes=1)
    service.query("UPDATE alerts SET closed_at = :now WHERE account_id = 2", now=service.now)
    slow.status = 204
    for ref in ("half", "closed"):
        service.amend(ref, consent_until=None)
    assert service.drain(minutes=1) == Drained(delivered=1)
    assert accounts_of(prompt) == accounts_of(slow) == ["half"]


def test_a_pause_holds_an_alert_until_it_ends(service):
    receiver = service.receiver()
    service.turn()
    pause = "UPDATE accounts SET pauses = tstzmultirange(tstzrange(:start, :end))"
    service.query(pause, start=service.now, end=service.now + timedelta(days=9))
    service.drain(days=8)
    assert service.states() == [("pending", "paused")]
    assert service.backlog().undelivered == len(receiver.requests) == 0
    assert service.drain(days=1) == Drained(delivered=1)


def test_a_snooze_delays_all_but_urgent_alerts(service):
    receiver = service.receiver()
    service.turn("a1")
    service.urgent("a2")
    service.mark("snoozed_until", service.now + timedelta(minutes=20))
    service.drain()
    service.drain(minutes=15)
    assert receiver.types == ["alert.opened", "alert.reminder"]
    assert accounts_of(receiver) == ["a2", "a2"]
    assert service.states()[0] == ("pending", "snoozed")
    assert service.backlog().undelivered == 0
    service.drain(minutes=5)
    assert accounts_of(receiver)[-1] == "a1"


@pytest.mark.parametrize("send_open", [True, False])
def test_a_trial_holds_back_all_but_urgent_alerts(service, send_open):
    receiver = service.receiver()
    service.turn("before")
    service.drain()
    assert service.do(trial.begin)
    assert not service.do(trial.begin)
    service.turn("closed")
    service.query("UPDATE alerts SET closed_at = :now", now=service.now)
    for ref in ("open", "over"):
        service.turn(ref)
    for ref in ("before", "over"):
        service.turn(ref, Turn.RESOLVED)
    service.urgent("urgent")
    assert service.drain() == Drained(delivered=1)
    assert service.backlog().undelivered == 0

    assert service.do(trial.end, send_open=send_open) == 1 + send_open
    assert service.do(trial.end) is None
    service.drain()
    assert accounts_of(receiver) == ["before", "urgent", *["open"] * send_open, "before"]
    service.turn("open", Turn.RESOLVED)
    assert service.drain().delivered == send_open  # no one hears the end of what they never heard
    service.do(trial.begin)
    assert service.do(trial.end) == 0


@pytest.mark.parametrize("look", [cases.case, cases.evidence])
def test_a_statement_made_while_staff_read_the_last_is_not_closed_with_it(service, look):
    receiver = service.receiver()
    service.urgent()
    ((first,),) = service.query("SELECT id FROM alerts")
    service.do(look, first)
    service.now += timedelta(minutes=5)
    service.urgent()
    with service.database.transaction() as connection:
        Desk(connection, "ada", service.now).close(first, Outcome.FALSE_ALARM)
    service.drain()
    assert receiver.types == ["alert.opened"] * 2
    assert len(service.query("SELECT 1 FROM alerts WHERE closed_at IS NULL")) == 1


def traces(service, ref):
    tables = service.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    search = "SELECT 1 FROM {} t WHERE strpos(t::text, :ref) > 0"
    return [table for (table,) in tables if service.query(search.format(table), ref=ref)]


def test_a_withdrawal_goes_to_those_who_heard_and_then_leaves_no_trace(service):
    heard, slow = service.receiver(operator=True), service.receiver(204, 503)
    never = service.receiver(severities=["urgent"])
    service.turn("person-7")
    service.drain()
    service.query("DELETE FROM alerts")  # as retention does in the end
    service.turn("person-7", **ESCALATED)
    assert service.withdraw("person-7") == [heard.name, slow.name]
    service.drain()
    assert traces(service, "person-7") == ["outbox"]
    service.drain(seconds=2)
    assert slow.types == ["alert.opened", "account.withdrawn"]
    assert heard.bodies[-1]["data"] == {"account": "person-7"}
    assert not never.requests
    assert traces(service, "person-7") == []


@pytest.mark.parametrize("ending", ["no one heard", "gone", "removed"])
def test_a_withdrawal_that_cannot_be_told_leaves_no_trace_either(service, ending):
    receiver = service.receiver(204, status=410 if ending == "gone" else 503)
    service.turn("person-7")
    if ending != "no one heard":
        service.drain()
    service.withdraw("person-7")
    service.drain()
    if ending == "removed":
        service.do(endpoints.remove, receiver.name)
    assert traces(service, "person-7") == []


def test_a_withdrawal_follows_an_alert_that_was_on_its_way(service):
    receiver = service.receiver(lambda _: service.withdraw("person-7") and 204)
    service.turn("person-7")
    service.drain()
    service.drain()
    assert receiver.types == ["alert.opened", "account.withdrawn"]
    assert traces(service, "person-7") == []


def test_logs_and_the_audit_hold_no_secret_url_or_person(service, caplog):
    caplog.set_level(logging.DEBUG)
    receiver = service.receiver(500, 204, 410)
    service.urgent("person-7")
    for minutes in (0, 1, 15):
        service.drain(minutes=minutes)
    new = service.do(endpoints.rotate, receiver.name, overlap=timedelta())
    service.do(endpoints.change, receiver.name, url=receiver.url)
    service.do(endpoints.remove, receiver.name)
    audited = service.query("SELECT action, detail FROM audit ORDER BY id")
    assert [action for action, _ in audited] == [
        *("endpoint.added", "route.added", "endpoint.rotated", "endpoint.enabled"),
        *("endpoint.changed", "route.removed", "endpoint.removed"),
    ]
    written = f"{[vars(record) for record in caplog.records]} {audited}"
    assert "delivery.retrying" in written
    for private in ("127.0.0.1", "/hook", receiver.secret, new, "person-7"):
        assert private not in written
