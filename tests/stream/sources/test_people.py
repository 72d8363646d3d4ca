"""A person with handles on two platforms, and when sources may run at all."""

from datetime import date, timedelta

import pytest
from msgspec.structs import replace

from lowtide.service import health
from store import approvals
from store.database import Unavailable
from stream.platforms import mastodon, x
from stream.times import TimeReader
from tests.support.people import STATEMENT, query
from tests.support.platforms.world import NOON


def two_platforms(world):
    world.link("s1", "bluesky", "kit")
    world.link("s1", "mastodon", "kit")
    for day in (4, 2):
        world.bluesky.post("kit", f"Day {day}", NOON - timedelta(day))
        world.mastodon.post("kit", f"Day {day - 1}", NOON - timedelta(day - 1))


def test_a_live_post_waits_for_the_history_on_every_platform(world):
    two_platforms(world)
    world.mastodon.outage = 503, {}
    world.start()
    world.until(lambda: world.bluesky.streaming("kit"))
    world.bluesky.post("kit", "Day 0")
    world.settle(minutes=5)
    assert world.sent == []

    world.mastodon.outage = None
    world.settle(minutes=5)
    assert [event.text for event in world.sent] == [f"Day {day}" for day in (4, 3, 2, 1, 0)]


def test_the_wait_has_a_limit_and_ticks_go_on_waiting(world):
    two_platforms(world)
    world.mastodon.outage = 503, {}
    world.start()
    world.settle()
    world.settle(minutes=19)
    assert world.texts() == []
    world.settle(minutes=2)
    assert world.texts() == ["Day 4", "Day 2"]
    assert world.closed_by_tick() == date(2025, 3, 7)

    world.bluesky.post("kit", "Day 0")
    world.until(lambda: "Day 0" in world.texts())
    world.mastodon.outage = None
    world.settle(minutes=15)
    assert world.texts() == [f"Day {day}" for day in (4, 3, 2, 1, 0)]


def urgent_alerts(world):
    """Each one's statements and notices."""
    statement = """
        SELECT statements, count(*) FROM alerts a JOIN outbox ON alert_id = a.id
        WHERE a.severity = 'urgent' GROUP BY a.id
    """
    return query(world.database, statement)


@pytest.mark.parametrize("statements", [1, 2])
def test_a_post_that_waits_raises_its_urgent_alert_at_once_and_only_once(world, statements):
    two_platforms(world)
    world.mastodon.outage = 503, {}
    for hour in range(statements, 0, -1):
        world.bluesky.post("kit", STATEMENT, NOON - timedelta(hours=hour))
    world.start().once()
    assert (urgent_alerts(world), world.sent) == ([(1, 1)], [])

    world.start()
    world.settle()
    world.settle(seconds=10)
    world.mastodon.outage = None
    world.settle(minutes=5)
    assert world.texts() == [f"Day {day}" for day in (4, 3, 2, 1)] + [STATEMENT] * statements
    assert urgent_alerts(world) == [(statements, 1)]


def test_an_urgent_post_does_not_wait_for_the_broker(world):
    world.link("s1", "mastodon", "kit")
    world.mastodon.post("kit", STATEMENT)
    world.sink_fault = Unavailable("The broker is down.")
    world.start()
    for seconds in (0, 10):
        with pytest.raises(Unavailable):
            world.settle(seconds=seconds)
    assert urgent_alerts(world) == [(1, 1)]


def test_a_check_that_fails_costs_no_post_and_no_alert(world, monkeypatch):
    two_platforms(world)
    world.mastodon.outage = 503, {}
    world.bluesky.post("kit", STATEMENT)
    world.start()
    world.settle()
    with monkeypatch.context() as patch:
        patch.setattr(world.pipeline.model, "read", lambda *_: 1 / 0)
        world.settle(seconds=10)
    assert world.faults()["bluesky:check_failed"] == 1
    world.settle(minutes=20)
    assert urgent_alerts(world) == [(1, 1)]


def test_a_restart_does_not_make_a_post_wait_for_a_handle_that_was_read_today(world):
    two_platforms(world)
    world.start().once()
    world.mastodon.outage = 503, {}
    world.bluesky.post("kit", "Day 0")
    world.start().once()
    assert world.texts()[-1] == "Day 0"


def test_the_first_post_after_local_midnight_has_the_other_handles_read_first(world):
    world.link("s1", "bluesky", "kit", timezone="Pacific/Auckland")
    world.link("s1", "mastodon", "kit")
    world.now = NOON.replace(hour=10, minute=58) + timedelta(1)  # 23:58 in Auckland
    world.start(mastodon_poll_seconds=3600)
    world.until(lambda: world.bluesky.streaming("kit"))
    world.settle()
    world.mastodon.post("kit", "Late", world.now + timedelta(minutes=1))
    world.now += timedelta(minutes=3)
    world.bluesky.post("kit", "Early")
    world.until(lambda: world.sent)
    assert [event.text for event in world.sent] == ["Late", "Early"]


def test_a_handle_holds_ticks_from_its_confirmation_with_no_source_running(world):
    world.link("s1", "bluesky", "kit")
    world.bluesky.post("kit", "Hello")
    world.start().once()
    world.link("s1", "mastodon", "kit")
    world.link("s1", "x", "kit", confirm=False)
    marks = dict(query(world.database, "SELECT name, read_through FROM feeds"))
    assert marks.keys() == {"source:bluesky", "source:mastodon"}
    assert marks["source:mastodon"] == NOON - timedelta(28)
    problems = health.check(world.settings, world.database, world.now).problems
    assert "The mastodon source: It is not running. Start `lowtide run`." in problems


def test_ids_differ_between_platforms_and_agree_with_their_exports(world):
    for platform in ("bluesky", "mastodon", "x"):
        world.link("s1", platform, "kit")
        world[platform].post("kit", platform).id = "1899000000000000001"
    id, times = "1899000000000000001", TimeReader(NOON)
    note = {"id": f"{world.mastodon.url}/users/kit/statuses/{id}", "content": "mastodon"}
    activity = {"type": "Create", "actor": "kit", "published": NOON, "to": "Public", "object": note}
    exported = [
        x.v1_event({"id_str": id, "created_at": NOON, "full_text": "x"}, times, "s1"),
        replace(mastodon.activity_post(activity, times), account="s1"),
    ]
    assert world.pipeline.process(exported, NOON).done["posts"] == 2
    world.start().once()
    assert len(world.sent) == 3
    assert sorted(world.texts()) == ["bluesky", "mastodon", "x"]


def test_a_hidden_handle_keeps_no_other_waiting(world):
    two_platforms(world)
    world.mastodon.users["kit"].hidden = True
    world.start().once()
    assert world.texts() == ["Day 4", "Day 2"]


def test_nothing_is_read_until_urgent_alerts_have_a_route(bare_world):
    world = bare_world
    world.link("s1", "bluesky", "kit")
    world.bluesky.post("kit", "Hello")
    problems = health.check(world.settings, world.database, world.now).problems
    assert any("until urgent alerts have a route" in problem for problem in problems)
    world.start()
    assert "until urgent alerts have a route" in world.problem("bluesky")
    assert not world.bluesky.asked("getAuthorFeed") and not world.bluesky.connects
    assert not world.x.requests

    world.allow(x=False)
    assert world.problem("bluesky") is None
    assert world.texts() == ["Hello"]
    assert not world.x.requests


def test_x_stops_and_takes_back_its_rules_when_the_approval_ends(world):
    world.link("s1", "x", "kit")
    world.start()
    world.until(lambda: world.x.streaming("kit"))
    world.settle()
    with world.database.transaction() as connection:
        approvals.record(connection, None, actor="amina", now=world.now)
    assert "written approval" in world.problem("x")
    world.until(lambda: not (world.x.sockets or world.x.rules))
    world.x.post("kit", "Hello")
    world.settle(hours=1)
    assert world.sent == []
