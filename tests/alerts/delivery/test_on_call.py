"""Routes, cover hours, and urgent alerts going down a chain of contacts."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alerts import endpoints, hours, redelivery, routes, routing, trial
from alerts.policy import Severity, Turn
from alerts.routing import Rota
from detectors.records.errors import LowtideError
from store.routes import Route
from tests.support.outbox import MONDAY_NOON

OFFICE = {"hours": "mon-fri 09:00-17:00", "timezone": "Europe/London"}


def utc(moment):
    return datetime.fromisoformat(moment).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("written", "moment", "next_cover"),
    [
        ("mon-fri 09:00-17:00", "2025-03-07 16:59", "2025-03-07 16:59"),
        ("mon-fri 09:00-17:00", "2025-03-07 17:00", "2025-03-10 09:00"),
        ("mon-fri 09:00-17:00", "2025-03-28 18:00", "2025-03-31 08:00"),  # the clocks go forward
        ("sun 01:15-01:45", "2025-03-30 00:00", "2025-04-06 00:15"),  # and skip this shift
        ("Sun 22:00-6:00", "2025-03-03 05:59", "2025-03-03 05:59"),
        ("fri-mon", "2025-03-04 00:00", "2025-03-07 00:00"),
        ("09:00-12:00,  wed 13:00-24:00", "2025-03-05 12:30", "2025-03-05 13:00"),
    ],
)
def test_cover_hours(written, moment, next_cover):
    assert hours.parse(written, "Europe/London").next_cover(utc(moment)) == utc(next_cover)


@pytest.mark.parametrize(
    "written", ["", "mon,", "9-5", "mon 25:00-26:00", "weekdays", "mon," * 200]
)
def test_hours_that_cannot_be_read(written):
    with pytest.raises(LowtideError, match=r"[Cc]over hours"):
        hours.parse(written, "UTC")


NAMES = st.sampled_from("abcd")


@settings(max_examples=60)
@given(
    links=st.lists(
        st.tuples(NAMES | st.none(), NAMES | st.none(), st.sampled_from([None, "mon", "tue"])),
        min_size=4,
        max_size=4,
    ),
    usable=st.frozensets(NAMES),
)
def test_an_urgent_alert_never_waits_while_anyone_can_be_reached(links, usable):
    known = {
        name: Route(
            name=name,
            endpoint=name,
            severities=["urgent"] if name == "a" else [],
            hours=covered,
            timezone="UTC",
            out_of_hours=covered and stand_in,
            next_contact=after,
        )
        for name, (stand_in, after, covered) in zip("abcd", links, strict=True)
    }
    reached = {"a"}
    for _ in known:
        reached |= {
            to for n in reached for to in (known[n].out_of_hours, known[n].next_contact) if to
        }
    rota = Rota(known, usable)
    first = rota.destinations("urgent", None, MONDAY_NOON)
    assert list(first.values()) == [MONDAY_NOON] * bool(reached & usable)
    chain = [contact.endpoint for contact in rota.chain(known["a"], MONDAY_NOON)]
    assert len(set(chain)) == len(chain) and set(chain) <= reached & usable


def test_routing_by_severity_and_group(service):
    everything = service.receiver()
    north = service.receiver(groups=["north"])
    serious = service.receiver(severities=["high", "urgent"])
    service.enrol("n1", group_name="north")
    service.turn("n1")
    service.turn("x1", severity=Severity.HIGH)
    service.drain()
    heard = [[body["data"]["account"] for body in r.bodies] for r in (everything, north, serious)]
    assert heard == [["n1", "x1"], ["n1"], ["x1"]]


def test_whoever_heard_of_an_alert_hears_the_rest_and_no_one_else_its_end(service):
    desk, night = service.receiver(severities=["elevated"]), service.receiver(severities=[])
    service.turn()
    service.drain()
    service.route(desk.name, **OFFICE, out_of_hours=night.name, severities=["elevated", "high"])
    service.now += timedelta(hours=10)
    service.turn(turn=Turn.RESOLVED)
    service.drain()
    assert (desk.types, night.types) == (["alert.opened", "alert.resolved"], [])


def test_out_of_hours_an_alert_waits_for_morning_unless_it_is_urgent(service):
    desk = service.receiver()
    service.route(desk.name, **OFFICE)
    service.now += timedelta(hours=10)
    service.turn("a1")
    service.urgent("a2")
    service.mark("acknowledged_at", service.now)
    assert service.drain().delivered == 1
    assert service.states()[0] == ("pending", "out_of_hours")
    assert service.drain(hours=10, minutes=59).delivered == service.backlog().undelivered == 0
    assert service.drain(minutes=1).delivered == 1


def test_what_waits_for_cover_follows_a_change_of_hours(service):
    desk = service.receiver()
    service.route(desk.name, hours="sun", timezone="UTC")
    service.turn()
    assert service.drain().delivered == 0
    service.route(desk.name, hours="mon")
    assert service.drain().delivered == 1


@pytest.mark.parametrize("mend", ["route", "no route", "account"])
def test_what_waits_for_cover_never_goes_to_a_group_that_it_has_left(service, mend):
    wrong, everything = service.receiver(groups=["north"]), service.receiver()
    right = service.receiver(groups=["south"])
    service.route(wrong.name, hours="tue", timezone="UTC")
    service.enrol("a1", group_name="north")
    service.turn()
    service.turn(turn=Turn.QUIET)
    service.drain()
    if mend == "account":
        service.amend("a1", group_name="south")
    else:
        service.route(right.name, groups=["north"])
        if mend == "route":
            service.route(wrong.name, groups=["west"])
        else:
            service.do(routes.remove, [wrong.name])
    service.drain()
    service.turn(turn=Turn.RESOLVED)
    service.drain(days=1)
    assert not wrong.requests
    assert right.types == everything.types == ["alert.opened", "alert.quiet", "alert.resolved"]
    assert len(everything.requests) == 3


@pytest.fixture
def teams(service):
    service.enrol("a1", group_name="north")
    return service.receiver(groups=["north"]), service.receiver(groups=["south"])


@pytest.mark.parametrize("hold", ["retry", "snooze", "pause", "trial"])
def test_a_held_alert_follows_its_account_to_another_group(service, teams, hold):
    north, south = teams
    north.status = 503
    service.turn()
    later = service.now + timedelta(hours=1)
    if hold == "snooze":
        service.mark("snoozed_until", later)
    elif hold == "pause":
        pause = "UPDATE accounts SET pauses = tstzmultirange(tstzrange(:start, :end))"
        service.query(pause, start=service.now, end=later)
    service.drain()
    if hold == "trial":
        service.do(trial.begin)
    service.amend("a1", group_name="south")
    north.status = 204
    assert service.drain().delivered == (hold == "retry")
    service.do(trial.end)
    service.turn(turn=Turn.RESOLVED)
    service.drain(hours=1)
    assert (north.types, south.types) == ([], ["alert.opened", "alert.resolved"])


def test_an_urgent_alert_and_its_reminders_follow_their_account(service, teams):
    north, south = teams
    service.urgent()
    service.drain()
    north.status = 503
    service.drain(minutes=15)
    service.amend("a1", group_name="south")
    north.status = 204
    service.drain(minutes=1)
    service.drain(minutes=15)
    assert (north.types, south.types) == (["alert.opened"], ["alert.opened", "alert.reminder"])


@pytest.mark.parametrize("escalates", ["before", "after"])
def test_the_team_that_someone_has_left_hears_only_how_their_alert_ends(service, teams, escalates):
    north, south = teams
    service.turn()
    service.drain()
    if escalates == "after":
        service.amend("a1", group_name="south")
    north.status = 503
    service.turn(turn=Turn.ESCALATED, severity=Severity.HIGH)
    service.turn(turn=Turn.RESOLVED, severity=Severity.HIGH)
    service.drain()
    service.amend("a1", group_name="south")
    north.status = 204
    service.drain(minutes=1)
    assert north.types == ["alert.opened", "alert.resolved"]
    assert south.types == ["alert.escalated", "alert.resolved"]


def test_what_is_sent_again_does_not_go_to_the_team_that_someone_has_left(service, teams):
    north, south = teams
    service.turn()
    service.drain()
    service.amend("a1", group_name="south")
    service.do(redelivery.redeliver, [north.requests[0].id])
    service.drain()
    assert len(north.requests) == len(south.requests) == 1


def test_a_change_of_routes_leaves_other_retries_alone(service, teams):
    north, south = teams
    north.status = 500
    service.turn()
    service.drain()
    before = service.dispatches()
    service.route(south.name, groups=["south", "west"])
    assert service.dispatches() == before


def test_what_waited_for_a_route_that_is_gone_waits_for_another(service):
    desk = service.receiver()
    service.route(desk.name, hours="tue", timezone="UTC")
    service.turn()
    service.drain()
    service.do(routes.remove, [desk.name])
    assert service.drain(days=1).unrouted == 1
    assert [state for state, _ in service.states()] == ["waiting"]
    service.do(routes.add, Route(name="again", endpoint=desk.name))
    assert service.drain().delivered == 1


def test_a_change_of_route_keeps_later_news_for_whoever_had_the_alert(service):
    desk = service.receiver()
    service.turn()
    service.drain()
    service.route(desk.name, hours="tue", timezone="UTC")
    service.turn(turn=Turn.RESOLVED)
    service.drain()
    service.route(desk.name, severities=["urgent"])
    service.drain()
    assert desk.types == ["alert.opened", "alert.resolved"]


@pytest.fixture
def chain(service):
    desk, lead, night = (service.receiver(severities=[]) for _ in range(3))
    service.route(lead.name, wait_minutes=5)
    service.route(
        desk.name,
        **OFFICE,
        severities=["elevated", "urgent"],
        next_contact=lead.name,
        out_of_hours=night.name,
    )
    return desk, lead, night


def counts(chain):
    return [len(receiver.bodies) for receiver in chain]


def test_the_out_of_hours_route_takes_over(service, chain):
    service.now += timedelta(hours=10)
    service.turn("a1")
    service.urgent("a2")
    service.drain()
    assert counts(chain) == [0, 0, 2]
    service.drain(minutes=15)
    assert counts(chain) == [0, 1, 2]


@pytest.mark.parametrize("answer", ["acknowledged_at", "closed_at"])
def test_an_urgent_alert_goes_round_the_chain_until_it_is_answered(service, chain, answer):
    service.urgent()
    timeline = [(0, [1, 0, 0]), (14, [1, 0, 0]), (1, [1, 1, 0]), (5, [2, 1, 0]), (15, [2, 2, 0])]
    for minutes, expected in timeline:
        service.drain(minutes=minutes)
        assert counts(chain) == expected
    desk, lead, _ = chain
    assert desk.types == lead.types == ["alert.opened", "alert.reminder"]
    assert desk.bodies[1]["data"] == desk.bodies[0]["data"] | {
        "waiting_since": "2025-03-03T12:00:00Z"
    }
    service.mark(answer, service.now)
    assert service.drain(hours=1).delivered == 0


def test_a_change_of_shift_hands_an_unanswered_alert_over(service, chain):
    service.now += timedelta(hours=4, minutes=58)
    service.urgent()
    service.drain()
    service.drain(minutes=2)
    assert counts(chain) == [1, 0, 1]


def test_it_fails_over_in_a_minute_though_another_route_got_it(service, chain):
    service.receiver()
    desk = chain[0]
    desk.status = 503
    service.urgent()
    service.drain()
    service.drain(seconds=59)
    assert counts(chain) == [0, 0, 0]
    service.drain(seconds=1)
    assert counts(chain) == [0, 1, 0]
    for _ in range(3):
        service.drain(minutes=5)
    desk.status = 204
    service.drain(seconds=30)
    assert desk.types == ["alert.opened"]  # no reminders piled up meanwhile


def test_a_410_fails_over_at_once(service, chain):
    chain[0].status = 410
    service.urgent()
    service.drain()
    assert counts(chain) == [0, 1, 0]


def test_a_reminder_that_is_answered_on_its_way_is_not_sent(service):
    receiver = service.receiver(204, 503)
    service.urgent()
    service.drain()
    service.drain(minutes=15)
    service.mark("acknowledged_at", service.now)
    service.drain(minutes=1)
    assert receiver.types == ["alert.opened"]
    assert service.states()[-1] == ("withheld", "acknowledged")


def test_an_old_statement_in_history_pages_no_one(service, chain):
    service.urgent(age=timedelta(days=10))
    service.drain()
    service.drain(hours=1)
    assert counts(chain) == [0, 0, 0]
    assert service.states() == [("history", None)]


def test_whether_urgent_alerts_have_a_route(service):
    def cover():
        with service.database.transaction() as connection:
            uncovered = routing.groups_without_urgent_route(connection)
            return routing.has_urgent_route(connection), uncovered

    service.enrol("n1", group_name="north")
    service.enrol("x1")
    service.receiver(severities=["high"])
    assert cover() == (False, ["north", None])
    pager = service.receiver(410, groups=["north"])
    assert cover() == (True, [None])
    service.urgent("n1")
    service.drain()
    assert cover() == (False, ["north", None])
    service.do(endpoints.change, pager.name, url=pager.url)
    assert cover() == (True, [None])


def test_routes_that_make_no_sense_are_refused(service):
    desk, lead = service.receiver(), service.receiver()
    for changes, why in [
        ({"hours": "mon"}, "time zone"),
        ({"hours": "mon", "timezone": "../London"}, "time zone"),
        ({"out_of_hours": lead.name}, "cover hours"),
        ({"timezone": "UTC"}, "cover hours"),
        ({"next_contact": desk.name}, "itself"),
        ({"next_contact": "nobody"}, "no route called nobody"),
        ({"next_contact": ""}, "--clear"),
        ({"endpoint": "nowhere"}, "webhooks list"),
        ({"wait_minutes": 0}, "minutes"),
        ({"groups": [" "]}, "blank"),
        ({"severities": ["mild"]}, "severities"),
    ]:
        with pytest.raises(LowtideError, match=why):
            service.route(desk.name, **changes)
    service.route(desk.name, next_contact=lead.name)
    with pytest.raises(LowtideError, match="leads to"):
        service.do(endpoints.remove, lead.name)
    with pytest.raises(LowtideError, match="exists"):
        service.do(routes.add, Route(name=desk.name, endpoint=desk.name))
