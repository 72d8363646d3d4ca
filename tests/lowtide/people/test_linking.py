from datetime import timedelta

import pytest

from detectors.records.errors import LowtideError
from lowtide.people import linking
from store import handles
from tests.support.people import enrol, query


@pytest.mark.parametrize(
    ("platform", "typed", "expected"),
    [
        ("x", " @Kit_9", "kit_9"),
        ("x", "https://twitter.com/Kit_9?s=20", "kit_9"),
        ("bluesky", "@Kit.bsky.social", "kit.bsky.social"),
        ("bluesky", "https://bsky.app/profile/did:plc:abc123/", "did:plc:abc123"),
        ("mastodon", "@Kit@Social.example", "kit@social.example"),
        ("mastodon", "https://social.example/@kit", "kit@social.example"),
        ("mastodon", "https://other.example/@kit@social.example", "kit@social.example"),
    ],
)
def test_a_handle_has_one_spelling(platform, typed, expected):
    assert linking.normal_handle(platform, typed) == expected


@pytest.mark.parametrize(
    ("platform", "typed"),
    [
        ("x", "kіt"),
        ("x", "two words"),
        ("bluesky", "kit"),
        ("mastodon", "@kit"),
        ("myspace", "kit"),
    ],
)
def test_what_is_not_a_handle_is_refused(platform, typed):
    with pytest.raises(LowtideError):
        linking.normal_handle(platform, typed)


def followed(database, platform, now):
    with database.transaction() as connection:
        active = handles.active(connection, platform, now + timedelta(hours=1))
    return [each.stable_id for each in active]


@pytest.mark.parametrize("platform", handles.PLATFORMS)
def test_a_handle_is_followed_only_when_confirmed_and_under_consent(
    staff, database, platforms, platform
):
    enrol(database, "s1", "s2")
    staff("sources", "approve", "Letter 17")
    server = platforms[platform]
    kit, art = server.join("kit"), server.join("art")
    link, confirm = (("accounts", verb, "s1", platform) for verb in ("link", "confirm"))
    assert "account" in staff.fails(*link, server.handle("nobody"))
    code = staff(*link, f"@{kit.upper()}").stdout.strip()
    staff(*link, art)
    assert "already linked to s1" in staff.fails("accounts", "link", "s2", platform, kit)
    assert "stays inactive" in staff.fails(*confirm, kit)
    server.users["art"].bio = server.users["kit"].bio = f"I like trains {code.upper()}"
    assert "stays inactive" in staff.fails(*confirm, art)
    assert "how you checked" in staff.fails(*confirm, kit, "--checked", " ")
    assert "no such handle" in staff.fails("accounts", "confirm", "s2", platform, kit)
    assert followed(database, platform, staff.now) == []

    staff(*confirm, kit)
    staff(*confirm, art, "--checked", "Showed me the app, signed in")
    assert len(followed(database, platform, staff.now)) == 2
    staff("accounts", "unlink", "s1", platform, art)
    [stable_id] = followed(database, platform, staff.now)
    assert stable_id.startswith(server.users["kit"].id)
    for stop, start, marks in [
        ("pause", "resume", 1),
        ("update --sources archive", f"update --sources {platform}", 0),
    ]:
        staff("accounts", *stop.split(), "s1")
        assert followed(database, platform, staff.now) == []
        assert len(query(database, "SELECT 1 FROM feeds")) == marks
        staff("accounts", *start.split(), "s1")
        assert followed(database, platform, staff.now) == [stable_id]
        assert len(query(database, "SELECT 1 FROM feeds")) == 1

    assert len(staff.json("audit", "--action", "handle")) == 5
    assert not query(database, "SELECT 1 FROM audit WHERE audit::text LIKE '%kit%'")


def test_a_name_that_changes_hands_does_not_move_the_link(staff, database, platforms):
    enrol(database, "s1")
    users, link = platforms.bluesky.users, ("s1", "bluesky", platforms.bluesky.join("kit"))
    code = staff("accounts", "link", *link).stdout.strip()
    users["renamed"] = users["kit"]
    platforms.bluesky.join("kit")
    users["kit"].bio = code
    assert "stays inactive" in staff.fails("accounts", "confirm", *link)
    users["renamed"].bio = code
    staff("accounts", "confirm", *link)
    assert "another profile" in staff.fails("accounts", "link", *link)
    assert followed(database, "bluesky", staff.now) == [users["renamed"].id]


def test_a_code_runs_out_and_a_platform_needs_consent(staff, database, platforms):
    enrol(database, "s1", consent_sources=["bluesky"])
    other = platforms.mastodon.join("kit")
    assert "does not cover" in staff.fails("accounts", "link", "s1", "mastodon", other)
    assert not platforms.mastodon.requests

    name, kit = platforms.bluesky.join("kit"), platforms.bluesky.users["kit"]
    with database.transaction() as connection:
        then = {"actor": "a", "now": staff.now - timedelta(15)}
        kit.bio = linking.link(connection, "s1", "bluesky", name, stable_id=kit.id, **then).code
    assert "run out" in staff.fails("accounts", "confirm", "s1", "bluesky", name)
