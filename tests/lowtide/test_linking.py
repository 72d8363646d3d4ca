from datetime import timedelta

import pytest

from detectors.records.errors import LowtideError
from lowtide import linking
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


def followed(database, now):
    with database.transaction() as connection:
        return [each.handle for each in handles.active(connection, "x", now + timedelta(hours=1))]


def test_a_handle_is_followed_only_when_confirmed_and_under_consent(staff, database):
    enrol(database, "s1", "s2")
    code = staff("accounts", "link", "s1", "x", "@Kit").stdout.strip()
    staff("accounts", "link", "s1", "x", "kit_art")
    assert "already linked to s1" in staff.fails("accounts", "link", "s2", "x", "x.com/KIT")
    confirm = ("accounts", "confirm", "s1", "x")
    assert "stays inactive" in staff.fails(*confirm, "kit", "--profile", "I like trains")
    assert "stays inactive" in staff.fails(*confirm, "kit_art", "--profile", code)
    assert "how you checked" in staff.fails(*confirm, "kit", "--checked", " ")
    assert "no such handle" in staff.fails(
        "accounts", "confirm", "s2", "x", "kit", "--profile", code
    )
    assert followed(database, staff.now) == []

    staff(*confirm, "kit", "--profile", f"I like trains {code.upper()}")
    staff(*confirm, "kit_art", "--checked", "Showed me kit_art, signed in")
    assert followed(database, staff.now) == ["kit", "kit_art"]
    staff("accounts", "unlink", "s1", "x", "kit_art")
    assert followed(database, staff.now) == ["kit"]
    for stop, start in [("pause", "resume"), ("update --sources archive", "update --sources x")]:
        staff("accounts", *stop.split(), "s1")
        assert followed(database, staff.now) == []
        staff("accounts", *start.split(), "s1")
        assert followed(database, staff.now) == ["kit"]

    assert len(staff.json("audit", "--action", "handle")) == 5
    assert not query(database, "SELECT FROM audit WHERE audit::text LIKE '%kit%'")


def test_a_code_runs_out_and_a_platform_needs_consent(staff, database):
    enrol(database, "s1", consent_sources=["x"])
    assert "does not cover" in staff.fails("accounts", "link", "s1", "bluesky", "kit.bsky.social")
    with database.transaction() as connection:
        handle = linking.link(
            connection, "s1", "x", "kit", actor="a", now=staff.now - timedelta(15)
        )
    assert "run out" in staff.fails(
        "accounts", "confirm", "s1", "x", "kit", "--profile", handle.code
    )
