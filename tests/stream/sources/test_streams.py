"""Jetstream, and X's filtered stream."""

from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.records.events import Reply
from lowtide.people import linking
from stream.sources import x_rules
from tests.support.people import query
from tests.support.platforms.world import NOON
from tests.support.platforms.x import TOO_MANY

both = pytest.mark.parametrize("platform", ["bluesky", "x"])


def connected(world, platform, **options):
    """Until the clock is moved, only the stream or a reconnect brings posts."""
    handle = world.link("s1", platform, "kit")
    world.start(**options)
    world.until(lambda: world[platform].streaming("kit"))
    world[platform].post("kit", "First")
    world.until(world.texts)
    world.settle(seconds=3)
    return world[platform], handle


@both
def test_a_broken_line_is_counted_and_the_next_post_is_read(world, platform):
    server, _ = connected(world, platform)
    for line in ('{"data":', "[" * 100_000):
        server.send_raw(line)
    server.post("kit", "Second")
    world.until(lambda: world.texts() == ["First", "Second"])
    assert world.faults() == {f"{platform}:bad_json": 1, f"{platform}:too_deep": 1}
    assert len(server.connects) == 1

    world.settle(minutes=10)  # the poll finds both again
    assert len(world.sent) == 2


@both
@pytest.mark.parametrize("fault", ["stall", "drop"])
def test_a_silent_or_dropped_socket_is_replaced_with_a_warning(world, platform, fault, caplog):
    server, _ = connected(world, platform, source_silence_seconds=1 if fault == "stall" else 40)
    before = len(server.connects)
    getattr(server, fault)()
    server.post("kit", "Second")
    world.until(lambda: len(server.connects) > before and len(world.texts()) == 2)
    assert [event.text for event in world.sent] == ["First", "Second"]
    cause = next(record.cause for record in caplog.records if record.message == "stream_lost")
    assert ("silent" in cause) == (fault == "stall")
    assert world.faults()[f"{platform}:stream_lost"] >= 1
    if platform == "bluesky":
        assert int(server.connects[before]["cursor"]) == server.log[0]["time_us"]


@both
def test_a_refused_stream_backs_off_and_shows_in_status_while_polls_go_on(world, platform):
    server, _ = connected(world, platform)
    server.refusals = [429 if platform == "bluesky" else TOO_MANY] * 10_000
    server.drop()
    world.until(lambda: len(world.sleeps) >= 6)
    assert world.sleeps[:6] == [1, 60, 120, 240, 320, 320]
    assert "HTTP 429" in world.problem(platform)
    server.post("kit", "Second")
    world.settle(minutes=5)
    assert world.texts() == ["First", "Second"]


@both
def test_the_stream_follows_links_and_closes_with_the_last(world, platform):
    server, first = connected(world, platform)
    second = world.link("s2", platform, "ash")
    world.settle(seconds=20)
    world.until(lambda: server.streaming("ash"))
    assert server.streaming("kit") and len(server.connects) == 1
    for handle, name in ((first, "kit"), (second, "ash")):
        with world.database.transaction() as connection:
            linking.unlink(connection, handle, actor="amina", now=world.now)
        world.settle(seconds=20)
        world.until(lambda name=name: not server.streaming(name))
    world.until(lambda: not (server.sockets or world.x.rules))
    assert all(options["wantedDids"] for options in world.bluesky.options)


def test_with_no_one_to_follow_nothing_connects(world):
    world.link("s1", "bluesky", "kit", confirm=False)
    world.x.rules = {
        "1": {"id": "1", "value": "cats"},
        "2": {"id": "2", "value": "from:9", "tag": "another program"},
        "3": {"id": "3", "value": "from:8", "tag": "lowtide"},
    }
    world.start()
    world.until(lambda: world.x.rules.keys() == {"1", "2"})
    assert not (world.bluesky.connects or world.x.connects)


def test_x_reconnects_past_the_one_connection_limit_and_polls_the_gap(world):
    server, _ = connected(world, "x")
    gap = []

    def post_in_the_gap(handler):
        gap.append(server.post("kit", "In the gap"))
        return TOO_MANY

    server.refusals = [TOO_MANY, post_in_the_gap]
    server.disconnect()
    world.until(lambda: len(world.texts()) == 2)
    assert world.sleeps == [1, 60, 120]
    assert server.most_sockets == 1
    assert [event.text for event in world.sent] == ["First", "In the gap"]
    assert server.asked("/tweets")[-1].query["since_id"] == world.sent[0].id


def test_x_after_a_long_outage_the_gap_comes_before_the_first_live_post(world):
    server, _ = connected(world, "x")
    server.outage = 503, {}
    world.settle(minutes=5)
    server.post("kit", "In the gap", NOON + timedelta(1), streamed=False)
    world.settle(days=2)
    server.post("kit", "Live")
    server.send_raw("broken")
    world.until(lambda: "x:bad_json" in world.faults(seconds=0.5))
    assert world.closed_by_tick() == date(2025, 3, 9)
    server.outage = None
    world.settle(minutes=15)
    assert [event.text for event in world.sent] == ["First", "In the gap", "Live"]


def test_x_long_posts_are_whole_by_timeline_and_by_stream(world):
    whole = {"text": "Nice day at first, then it all went wrong"}
    server, _ = connected(world, "x")
    server.post("kit", "Nice day at first…", note_tweet=whole)
    world.until(lambda: len(world.texts()) == 2)
    server.post("kit", "Nice day at first…", note_tweet=whole, streamed=False)
    world.settle(minutes=5)
    assert world.texts() == ["First", whole["text"], whole["text"]]
    for request in (*server.connects, *server.asked("/tweets")):
        assert "note_tweet" in request.query["tweet.fields"].split(",")


def test_x_an_edit_replaces_its_post_and_is_looked_up_by_its_own_id(world):
    server, _ = connected(world, "x")
    edited = server.edit("kit", server.users["kit"].posts[0], "First, reworded")
    world.until(lambda: world.texts() == ["First, reworded"])
    server.delete("kit", edited)
    world.settle(hours=23)
    assert world.texts() == []
    assert server.asked("/2/tweets")[0].query["ids"] == edited.id


def test_x_posts_go_at_the_recheck_once_the_account_is_protected(world):
    server, _ = connected(world, "x")
    server.users["kit"].hidden = True
    world.settle(hours=1)
    assert world.texts() == ["First"]
    world.settle(hours=22)
    assert world.texts() == []


def test_x_drops_what_a_stale_rule_sends(world):
    server, _ = connected(world, "x")
    server.join("stranger")
    server.rules = server.rules | {"0": {"id": "0", "value": f"from:{server.users['stranger'].id}"}}
    server.post("stranger", "Not theirs")
    server.post("kit", "Second")
    world.until(lambda: len(world.texts()) == 2)
    assert [event.text for event in world.sent] == ["First", "Second"]


@pytest.mark.parametrize("opted_in", [False, True])
def test_x_replies_by_others_are_edges_with_no_text_and_only_by_opt_in(world, opted_in):
    world.link("s1", "x", "kit")
    world.x.join("pal")
    reply = world.x.post("pal", "Their words", reply_to="kit")
    world.start(x_replies=opted_in).once()
    sender = f"x:{world.x.users['pal'].id}"
    assert world.sent == [Reply("s1", reply.id, NOON, sender, "s1", "x")] * opted_in
    assert query(world.database, "SELECT recipient FROM edges") == [(0,)] * opted_in
    assert bool(world.x.asked("/mentions")) == opted_in


def test_x_says_so_when_the_token_is_refused(world):
    world.link("s1", "x", "kit")
    world.start(x_bearer_token="stale").once()
    assert "Check x_bearer_token" in world.problem("x")


ids = st.sets(st.integers(1, 2**63).map(str), max_size=60)


@given(ids, ids, ids)
def test_rules_name_each_wanted_id_once_and_fit(staying, leaving, joining):
    wanted = staying | joining
    rules = x_rules.plan(x_rules.plan((), staying | leaving, 200), wanted, 200)
    terms = [term for rule in rules for term in rule.split(" OR ")]
    assert sorted(terms) == sorted(f"from:{id}" for id in wanted)
    assert all(len(rule) <= 200 for rule in rules)
    assert x_rules.plan(rules, wanted, 200) == rules


def test_bluesky_times_that_the_client_chose_move_no_clock(world):
    server, _ = connected(world, "bluesky")
    seen = world.now
    for spelled in (
        "2025-03-10T10:00:00Z",
        "2025-03-10T19:00:00.123456789+09:00",
        "2025-03-10T10:00:00",
        "2099-01-01T00:00:00Z",
        "2019-01-01T00:00:00Z",
    ):
        server.post("kit", spelled, createdAt=spelled)
    server.post("kit", "Last")
    world.until(lambda: "Last" in world.texts())
    times = {event.text: event.created_at.replace(microsecond=0) for event in world.sent[1:]}
    assert times == {
        "2025-03-10T10:00:00Z": NOON.replace(hour=10),
        "2025-03-10T19:00:00.123456789+09:00": NOON.replace(hour=10),
        "2025-03-10T10:00:00": seen,
        "2099-01-01T00:00:00Z": seen,
        "Last": seen,
    }
    world.settle(seconds=3)
    assert query(world.database, "SELECT position FROM streams") == [(server.log[-1]["time_us"],)]
    assert world.closed_by_tick() == date(2025, 3, 9)


def test_bluesky_takes_up_its_stored_cursor_which_never_passes_a_waiting_event(world):
    server, _ = connected(world, "bluesky")
    server.outage = 503, {}
    world.settle(days=1)
    server.post("kit", "Waits for a poll")
    server.delete("kit", server.users["kit"].posts[0], streamed=True)
    server.log.append(server.log[-1] | {"time_us": "broken"})
    world.until(lambda: "bluesky:bad_time" in world.faults(seconds=0.5))
    world.settle(seconds=3)
    assert query(world.database, "SELECT position FROM streams") == [(server.log[1]["time_us"],)]

    server.outage = None
    server.log.pop()
    world.start(recheck_hours=100)
    world.until(lambda: world.texts() == ["Waits for a poll"])
    assert int(server.connects[-1]["cursor"]) == server.log[1]["time_us"]


def test_bluesky_edits_and_account_events(world):
    server, _ = connected(world, "bluesky")
    user = server.users["kit"]
    user.posts[0].text = "First, reworded"
    server.announce(user, user.posts[0], "update")
    world.until(lambda: world.texts() == ["First, reworded"])

    user.hidden = True
    server.emit(user, kind="account", account={"active": False, "status": "deactivated"})
    world.until(lambda: query(world.database, "SELECT 1 FROM cursors WHERE hidden"))
    assert world.texts() == ["First, reworded"]
    server.emit(user, kind="account", account={"active": False, "status": "deleted"})
    world.until(lambda: world.texts() == [])
