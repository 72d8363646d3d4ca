"""What holds for Bluesky, Mastodon and X alike."""

import logging
from datetime import date, timedelta

import pytest

from lowtide.people import linking
from store import consent
from store.database import Unavailable
from tests.support.people import query
from tests.support.platforms.server import hang_up
from tests.support.platforms.world import NOON
from tests.support.platforms.x import TOKEN

pytestmark = pytest.mark.parametrize("platform", ["bluesky", "mastodon", "x"])


def days_ago(days):
    return NOON - timedelta(days)


def test_history_comes_oldest_first_as_far_as_consent_and_the_window_allow(world, platform):
    world.link("s1", platform, "kit")
    world.link("s2", platform, "ash", consent_from=days_ago(2.5))
    world.link("s3", platform, "stranger", confirm=False)
    for name in ("kit", "ash", "stranger"):
        for day in (40, 28, 27, 20, 9, 8, 7, 3, 2, 1):
            world[platform].post(name, f"Day {day}", days_ago(day))
    world.start().once()

    assert world.texts("s1") == [f"Day {day}" for day in (27, 20, 9, 8, 7, 3, 2, 1)]
    assert world.texts("s2") == ["Day 2", "Day 1"]
    sent = [event for event in world.sent if event.account == "s1"]
    assert [event.text for event in sent] == world.texts("s1")
    assert len(world.sent) == 10
    assert {(e.source, e.followers, e.following) for e in world.sent} == {(platform, 120, 80)}
    assert world[platform].users["stranger"].id not in str(world[platform].requests)
    assert world.closed_by_tick() == date(2025, 3, 9)


def test_replies_name_the_person_by_reference_and_reposts_are_marked(world, platform):
    world.link("s1", platform, "kit")
    world.link("s1", platform, "art")
    server = world[platform]
    server.join("pal")
    for day, target in enumerate(("pal", "kit", "art"), 1):
        server.post("kit", "A reply", days_ago(5 - day), reply_to=target)
    server.post("kit", "I feel so alone", days_ago(1), repost=True)
    world.start().once()

    to_pal, *to_self, repost = world.sent
    assert to_pal.reply_to.startswith(f"{platform}:{server.users['pal'].id}")
    assert [post.reply_to for post in to_self] == ["s1", "s1"]
    assert repost.repost and repost.created_at == days_ago(1)


def test_failures_between_pages_lose_no_post_and_double_none(world, platform):
    world.link("s1", platform, "kit")
    server, written = world[platform], []
    world.start(source_timeout_seconds=0.5, poll_seconds=60, mastodon_poll_seconds=60)
    broken = (200, b'{"data":'), (200, {"unheard": "of"}), (200, b"\xff\xfe"), (500, {})
    for fault in (hang_up, (429, {}), server.silence, *broken):
        for _ in range(6):
            written.append(f"Post {len(written):02}")
            world.now += timedelta(seconds=1)
            server.post("kit", written[-1], streamed=False)
        server.faults = [None, fault]
        world.settle(minutes=2)
        world.until(lambda: world.settle(minutes=2) or world.texts() == written)
        assert not server.faults
    assert [event.text for event in world.sent] == written
    assert world.faults()[f"{platform}:poll_failed"] >= 7
    assert world.problem(platform) is None


def test_a_cursor_moves_only_after_its_events_are_handed_on(world, platform):
    world.link("s1", platform, "kit")
    world[platform].post("kit", "First", days_ago(3))
    world.start().once()
    marks = "SELECT position, c.read_through, f.read_through FROM cursors c, feeds f"
    before = query(world.database, marks)

    world.now += timedelta(days=1)
    world[platform].post("kit", "Second")
    world.sink_fault = Unavailable("The broker is down.")
    with pytest.raises(Unavailable):
        world.start().once()
    assert query(world.database, marks) == before

    world.sink_fault = None
    world.start().once()
    assert [event.text for event in world.sent] == world.texts() == ["First", "Second"]
    assert query(world.database, marks)[0][2] == world.now - timedelta(minutes=2)


@pytest.mark.parametrize("cause", ["stopped", "outage", "hidden"])
def test_days_that_could_not_be_read_are_never_closed_as_quiet(world, platform, cause):
    world.link("s1", platform, "kit")
    server = world[platform]
    server.post("kit", "Before")
    world.start().once()
    server.outage = (503, {}) if cause == "outage" else None
    server.users["kit"].hidden = cause == "hidden"
    world.now += timedelta(days=3)
    server.post("kit", "Meanwhile", world.now - timedelta(days=2))
    if cause != "stopped":
        world.start().once()
        assert "cannot be read: 1" in world.problem(platform)
    assert world.closed_by_tick() == date(2025, 3, 9)

    server.outage, server.users["kit"].hidden = None, False
    world.start().once()
    assert world.texts()[-1] == "Meanwhile"
    assert world.closed_by_tick() == date(2025, 3, 12)
    assert world.problem(platform) is None


def test_a_deleted_post_is_removed_but_not_one_that_a_listing_merely_omits(world, platform):
    world.link("s1", platform, "kit")
    server = world[platform]
    _, deleted, omitted = (server.post("kit", f"Post {n}", days_ago(4 - n)) for n in range(3))
    world.start().once()
    server.delete("kit", deleted)
    omitted.extra["unlisted_by_fault"] = True
    world.now += timedelta(hours=23)
    world.start().once()
    assert world.texts() == ["Post 0", "Post 2"]
    assert len(world.sent) == 4
    assert len(query(world.database, "SELECT 1 FROM fetched")) == 2


def test_links_and_consent_take_effect_without_a_restart_and_never_reach_a_log(
    world, platform, caplog
):
    caplog.set_level(logging.DEBUG)
    server = world[platform]
    world.start()
    world.settle()
    handle = world.link("s1", platform, "wombat77")
    server.post("wombat77", "Zanzibar one")
    world.settle(seconds=3)
    assert world.texts() == ["Zanzibar one"]

    for paused, text in ((True, "Said while paused"), (False, "Zanzibar two")):
        world.now += timedelta(minutes=10)
        with world.database.transaction() as connection:
            consent.set_paused(connection, handle.account_id, paused, world.now)
        world.settle(seconds=3)
        server.post("wombat77", text)
        server.faults = [] if paused else [(500, {"error": "wombat77"})]
    world.until(lambda: world.settle(minutes=5) or len(world.texts()) == 2)
    assert [event.text for event in world.sent] == ["Zanzibar one", "Zanzibar two"]

    with world.database.transaction() as connection:
        linking.unlink(connection, handle, actor="amina", now=world.now)
    world.settle(seconds=3)
    server.post("wombat77", "Said after unlinking")
    world.settle(hours=1)
    assert len(world.sent) == 2
    for table in ("feeds", "cursors", "fetched", "heartbeats WHERE part LIKE 'source:%'"):
        assert not query(world.database, f"SELECT 1 FROM {table}")
    ours = [r for r in caplog.records if not r.name.startswith("websockets.server")]
    logged = " ".join(f"{record.getMessage()} {vars(record)}" for record in ours).lower()
    assert "poll_failed" in logged
    for secret in ("wombat77", "zanzibar", TOKEN.lower(), server.users["wombat77"].id):
        assert secret not in logged
