import getpass
import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from detectors.records.events import Post
from lowtide.people import consent
from store import accounts
from tests.support.people import enrol, query

HEADER = "account,timezone,consent_ref,consent_from,consent_until,sources,group\n"
ROW = 's1,Europe/Helsinki,form-1,2025-01-10,2098-06-30,"archive, Bluesky",north'


@pytest.fixture
def sheet(tmp_path):
    def write(*rows, header=HEADER):
        path = tmp_path / "people.csv"
        path.write_text(header + "\n".join(rows), encoding="utf-8")
        return path

    return write


def terms(staff, ref="s1"):
    person = staff.json("accounts", "show", ref)["person"]
    return (
        person["consent_ref"],
        person["consent_from"][:10],
        person["consent_until"] and person["consent_until"][:10],
        person["consent_sources"],
    )


def test_the_contract_commands_need_no_other_option(lowtide, sheet):
    lowtide("accounts", "import", sheet("a1,form-1", header="account,consent_ref\n"))
    held = json.loads(lowtide("accounts", "export", "a1").stdout)
    assert held["accounts"][0]["consent_ref"] == "form-1"
    assert "salt" not in held["accounts"][0]
    assert "wdr_" in lowtide("accounts", "withdraw", "a1", "--yes").stdout
    assert "No account a1" in lowtide("accounts", "export", "a1", ok=False).stderr


def test_dates_are_days_where_the_person_lives(staff, sheet):
    staff("accounts", "import", sheet(ROW))
    (person,) = staff.json("accounts", "list")
    assert person["consent_from"] == "2025-01-09T22:00:00Z"
    assert person["consent_until"].startswith("2098-06-30T20:59:59")
    assert (person["group"], person["consent_sources"]) == ("north", ["archive", "bluesky"])


def test_a_dry_run_changes_nothing_and_says_when_there_is_no_history(staff, sheet, database):
    path = sheet(
        "a,f,",
        "b,f,2025-01-01",
        "c\u200bd,f,2025-01-01",
        header="account,consent_ref,consent_from,name\n",
    )
    said = staff("accounts", "import", path, "--dry-run").stderr
    assert "Note for a: consent starts too recently" in said
    assert "d: the reference has an invisible" in said
    assert "d: no timezone" in said
    assert "not used or kept: name" in said
    assert query(database, "SELECT count(*) FROM accounts UNION SELECT count(*) FROM audit") == [
        (0,)
    ]


def test_one_bad_row_keeps_every_row_out(staff, sheet):
    error = staff.fails("accounts", "import", sheet(ROW, "s2,UTC,,,,,", "s3,UTC,f,,2020-01-01,,"))
    assert "line 3: consent_ref is missing" in error
    assert "line 4: consent would end" in error
    assert staff.json("accounts", "list") == []


@pytest.mark.parametrize("spelling", ["North", "north.", "ｎｏｒｔｈ"])
def test_a_group_has_one_spelling(staff, sheet, spelling):
    other = f"s2,,form-2,,,,{spelling}"
    assert "line 3: the group" in staff.fails("accounts", "import", sheet(ROW, other))
    staff("accounts", "import", sheet(ROW))
    assert "is elsewhere north" in staff.fails("accounts", "import", sheet(other))


def test_importing_again_changes_nothing_not_even_a_pause(staff, sheet, database):
    path = sheet(ROW, "s2,,form-2,,,,")
    staff("accounts", "import", path)
    staff("accounts", "pause", "s1")
    everything = "SELECT a::text FROM accounts a UNION ALL SELECT a::text FROM audit a ORDER BY 1"
    before = query(database, everything)
    assert staff.json("accounts", "import", path)["unchanged"] == 2
    assert query(database, everything) == before


AS_SIGNED = ("form-1", "2025-01-09", "2098-06-30", ["archive", "bluesky"])


@pytest.mark.parametrize(
    ("row", "expected", "note"),
    [
        ("s1,,form-1,,,,", AS_SIGNED, None),
        ("s1,,form-1,2020-01-01,2099-01-01,all,", AS_SIGNED, "would widen"),
        ("s1,,,2020-01-01,,,", AS_SIGNED, "would widen"),
        (
            "s1,,form-1,2025-03-01,2090-01-01,archive;x,",
            ("form-1", "2025-03-01", "2090-01-01", ["archive"]),
            "would widen",
        ),
        (
            "s1,,form-2,2020-01-01,2099-01-01,all,",
            ("form-2", "2020-01-01", "2099-01-01", None),
            None,
        ),
        ("s1,,form-2,,,,", ("form-2", *AS_SIGNED[1:]), None),
    ],
)
def test_a_table_widens_consent_only_with_new_evidence(staff, sheet, row, expected, note):
    staff("accounts", "import", sheet(ROW))
    said = staff("accounts", "import", sheet(row)).stderr
    assert terms(staff) == expected
    assert note in said if note else "Note" not in said


def test_an_old_table_does_not_undo_a_renewal_or_a_narrowing(staff, sheet):
    staff("accounts", "import", sheet(ROW))
    staff("accounts", "update", "s1", "--consent-ref", "form-2", "--sources", "archive")
    assert "later one replaced" in staff("accounts", "import", sheet(ROW)).stderr
    assert terms(staff) == ("form-2", "2025-01-09", "2098-06-30", ["archive"])


def test_add_and_update_keep_a_ledger(staff):
    add = ("accounts", "add", "s1", "--consent-ref", "form-1")
    assert "--timezone" in staff.fails(*add)
    assert "not a time zone" in staff.fails(*add, "--timezone", "Mars")
    staff(*add, "--timezone", "asia/tokyo", "--consent-until", "2098-01-01", "--group", "g")
    assert "already enrolled" in staff.fails(*add, "--timezone", "UTC")
    staff("accounts", "update", "s1", "--consent-from", "2025-05-02", "--consent-until", "none")
    assert terms(staff) == ("form-1", "2025-05-01", None, None)
    shown = staff.json("accounts", "show", "s1")
    assert (shown["person"]["timezone"], shown["person"]["group"]) == ("Asia/Tokyo", "g")
    ledger = [(each["actor"], each["action"]) for each in shown["ledger"]]
    assert ledger == [("amina", "consent.given"), ("amina", "consent.changed")]


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (("--consent-from", "2098-01-01"), "starts in the future"),
        (("--consent-until", "2025-06-30"), "already ended"),
    ],
)
def test_a_change_that_stops_the_monitoring_says_so(staff, sheet, change, note):
    staff("accounts", "import", sheet(ROW))
    assert note in staff("accounts", "update", "s1", "--consent-ref", "form-2", *change).stderr


def test_sources_of_none_never_means_all(staff, sheet):
    assert "line 2" in staff.fails("accounts", "import", sheet("s1,UTC,form-1,,,none,"))
    staff("accounts", "import", sheet(ROW))
    assert "pause" in staff.fails("accounts", "update", "s1", "--sources", "none")


def test_a_group_whose_urgent_alerts_would_reach_no_one_is_named(staff, sheet):
    added = staff("webhooks", "add", "https://example.org/hook", "--group", "North")
    assert "No account is in the group North" in added.stderr
    imported = staff("accounts", "import", sheet(ROW))
    assert "urgent alerts for the group north have no route" in imported.stderr


def test_a_user_with_no_login_name_is_audited_by_number(staff, sheet, monkeypatch):
    monkeypatch.delenv("LOWTIDE_STAFF")
    monkeypatch.setattr(getpass, "getuser", lambda: {}["uid not found"])
    staff("accounts", "import", sheet(ROW))
    assert staff.json("audit")[0]["actor"] == f"uid {os.getuid()}"


def test_what_was_written_during_a_pause_is_never_read(database):
    start = datetime(2025, 3, 1, tzinfo=UTC)
    enrol(database, "s1")
    with database.transaction() as connection:
        changed = [
            consent.set_paused(connection, "s1", paused, actor="a", now=start + timedelta(day))
            for day, paused in [(1, True), (2, True), (3, False), (4, False)]
        ]
        account = accounts.find(connection, ["s1"])["s1"]
    assert changed == [True, False, True, False]
    posts = [Post("s1", "p", start + timedelta(day), "") for day in (0, 2, 4)]
    assert [account.refusal(post, start + timedelta(5)) for post in posts] == [None, "paused", None]


def test_the_end_of_consent_is_announced_once_ahead_and_once_on_the_day(staff, database):
    now = staff.now
    enrol(database, "soon", consent_until=now + timedelta(20))
    enrol(database, "never")

    def told_after(days):
        consent.maintain(staff.settings, database, now + timedelta(days))
        return [row[0] for row in query(database, "SELECT type FROM outbox ORDER BY position")]

    assert told_after(0) == []
    assert told_after(7) == told_after(8) == ["consent.ending"]
    assert told_after(21) == told_after(22) == ["consent.ending", "consent.ended"]
    staff("accounts", "update", "soon", "--consent-until", (now + timedelta(40)).date())
    assert told_after(30)[2:] == ["consent.ending"]
    assert not query(database, "SELECT 1 FROM outbox WHERE body LIKE '%soon%'")
