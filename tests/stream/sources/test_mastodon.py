"""Mastodon, whose server is named by whoever typed the handle."""

import threading
from contextlib import closing
from datetime import timedelta

import pytest

from detectors.records.errors import LowtideError
from stream.sources import web
from stream.sources.mastodon import MAX_LOOKUPS
from stream.sources.pace import Pace
from stream.sources.platform import Clock
from tests.support.people import query
from tests.support.platforms.mastodon import Mastodon
from tests.support.platforms.server import iso
from tests.support.platforms.world import NOON


def following(world):
    world.link("s1", "mastodon", "kit")
    world.mastodon.post("kit", "First")
    world.start()
    world.settle()
    return world.mastodon


def test_a_burst_is_read_forwards_by_min_id_and_no_link_header_is_followed(world):
    server = following(world)
    for number in range(12):
        server.post("kit", f"Post {number}")
    world.settle(minutes=2)
    assert world.texts() == ["First", *(f"Post {number}" for number in range(12))]
    assert sum("min_id" in request.query for request in server.requests) == 4
    assert not server.asked("/not-to-be-followed")


@pytest.mark.parametrize("spell", [iso, lambda reset: int(reset.timestamp())])
def test_a_429_pauses_that_server_until_the_reset_and_keeps_the_cursor(world, spell):
    with closing(Mastodon(lambda: world.now, world.tls)) as other:
        server, world.mastodon = world.mastodon, other
        world.link("s3", "mastodon", "lee")
        world.mastodon = server
        world.link("s2", "mastodon", "ash")
        following(world)
        cursor = "SELECT position, read_through FROM cursors WHERE handle LIKE 'kit@%'"
        before = query(world.database, cursor)
        server.post("kit", "Second")
        reset = {"X-RateLimit-Reset": spell(NOON + timedelta(minutes=15))}
        server.outage = 429, {"error": "Zu viele Anfragen"}, reset
        world.settle(minutes=2)
        server.outage, asked = None, len(server.requests)

        other.post("lee", "Elsewhere")
        world.settle(minutes=12)
        assert len(server.requests) == asked
        assert query(world.database, cursor) == before
        assert world.texts("s3") == ["Elsewhere"]
        assert "rate limit" in world.problem("mastodon")
        world.settle(minutes=1)
        assert world.texts() == ["First", "Second"]


def test_the_pace_stays_under_300_paged_calls_in_any_15_minutes():
    now, times = [NOON], []
    clock = Clock(lambda: now[-1], lambda _, seconds: now.append(now[-1] + timedelta(0, seconds)))
    pace = Pace(clock, threading.Event(), burst=40, every_s=3.6)
    for _ in range(900):
        pace.wait()
        times.append(now[-1])
    assert times[39] == NOON < times[40]
    assert min(b - a for a, b in zip(times, times[300:], strict=False)) > timedelta(minutes=15)


def test_only_public_posts_are_read_with_their_warnings_and_edits(world):
    server = following(world)
    for visibility in ("private", "direct", "unlisted"):
        server.post("kit", visibility, visibility=visibility, spoiler_text="Mood")
    server.post("kit", "Broken", created_at="yesterday")
    world.settle(minutes=2)
    assert world.texts() == ["First", "Mood\n\nunlisted"]
    assert world.faults() == {"mastodon:bad_time": 1}

    first = server.users["kit"].posts[0]
    first.text, first.extra["edited_at"] = "First, reworded", iso(world.now)
    world.settle(hours=6)
    assert world.texts() == ["First, reworded", "Mood\n\nunlisted"]
    assert len(world.sent) == 3


def test_a_new_post_does_not_wait_for_a_mass_deletion_to_be_looked_up(world):
    server = following(world)
    posts = [server.post("kit", f"Post {number}") for number in range(2 * MAX_LOOKUPS)]
    world.settle(minutes=2)
    for post in posts:
        server.delete("kit", post)
    server.post("kit", "Goodbye", world.now + timedelta(hours=6))
    world.settle(hours=6)
    assert world.texts()[-1] == "Goodbye"
    assert sum(len(server.asked(post.id)) for post in posts) == MAX_LOOKUPS
    world.settle(minutes=2)
    assert world.texts() == ["First", "Goodbye"]


def test_an_account_that_moved_is_not_taken_for_a_quiet_one(world):
    following(world).account_extra = {"moved": {"acct": "kit@new.example"}}
    world.settle(minutes=2)
    assert "Link the new handle" in world.problem("mastodon")


def test_a_handle_is_resolved_to_its_home_server_through_a_redirect(world):
    with closing(Mastodon(lambda: world.now, world.tls)) as home:
        home.join("kit")
        target = f"{home.url}/.well-known/webfinger?resource=acct:kit@{world.mastodon.address}"
        world.mastodon.faults = [(301, b"", {"Location": target})]
        handle = world.link("s1", "mastodon", "kit")
    assert handle.stable_id == f"{home.users['kit'].id}@{home.address}"


def test_a_private_server_is_never_contacted_unless_it_is_allowed(world):
    following(world)
    asked = len(world.mastodon.requests)
    world.start(mastodon_private_servers="social.example").once()
    assert "private address" in world.problem("mastodon")
    with pytest.raises(LowtideError, match="mastodon_private_servers"):
        world.link("s2", "mastodon", "ash")
    assert len(world.mastodon.requests) == asked


def test_a_server_cannot_lead_elsewhere_or_answer_without_end(world):
    server = world.mastodon
    by_another_name = server.url.replace("127.0.0.1", "localhost")
    own_link = {"links": [{"rel": "self", "href": f"{by_another_name}/users/kit"}]}
    for answer, cause in (
        ((302, b"", {"Location": f"{world.bluesky.url}/plain"}), "not plain HTTPS"),
        ((302, b"", {"Location": f"{by_another_name}/private"}), "private address"),
        ((200, own_link), "private address"),
        ((302, b"", {"Location": "/again"}), "HTTP 302"),
        ((200, b" " * (web.MAX_BYTES + 1)), "longer than 8 MiB"),
    ):
        server.outage = answer
        with pytest.raises(LowtideError, match=cause):
            world.link("s1", "mastodon", "kit")
    assert not world.bluesky.requests and not server.asked("/private")
    assert len(server.asked("/again")) == 3


def test_a_certificate_must_be_trusted(world):
    del world.options["source_ca_file"]
    with pytest.raises(LowtideError, match="certificate is not trusted"):
        world.link("s1", "mastodon", "kit")


def test_which_addresses_are_public():
    """Only the classification: nothing is contacted."""
    private = "127.0.0.1 10.0.0.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fd00::1 fe80::1"
    wrapped = "::ffff:10.0.0.1 64:ff9b::127.0.0.1 2002:a00:1:: ::10.0.0.1 fec0::1"
    assert not any(map(web.is_public, f"{private} {wrapped}".split()))
    assert all(map(web.is_public, ("11.22.33.44", "2600::1", "64:ff9b::11.22.33.44")))
