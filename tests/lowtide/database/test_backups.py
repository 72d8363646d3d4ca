import zipfile

import pytest

from store import backups
from tests.support.cases import link, raise_alert, score
from tests.support.command import Command
from tests.support.outbox import Service
from tests.support.people import enrol, query


@pytest.fixture
def backup(staff, database, tmp_path):
    enrol(database, "s1", "s2", "s3")
    score(database, "s1", [0.2, 0.7, 0.8], staff.now)
    staff("alerts", "note", raise_alert(database, "s1", staff.now), "tab\t, 'quote' and \\.")
    link(database, "s3", "a_stranger", staff.now)
    staff("backup", tmp_path / "old.zip")
    return tmp_path / "old.zip"


def restore(staff, database, file):
    database.engine.dispose()
    return staff("restore", file, "--yes").stderr


def contents(database):
    with database.transaction() as connection:
        tables = set(backups.layout(connection)) - {"audit"}
    return {table: sorted(query(database, f"SELECT t::text FROM {table} t")) for table in tables}


def test_a_restore_brings_back_every_row(staff, database, backup):
    before = contents(database)
    query(database, "DELETE FROM accounts WHERE ref = 's1'")
    enrol(database, "later")
    assert "enrol them again: later" in restore(staff, database, backup)
    assert contents(database) == before
    assert backup.stat().st_mode & 0o077 == 0
    enrol(database, "next")
    assert query(database, "SELECT id FROM accounts WHERE ref = 'next'")[0][0] > 4


def test_a_restore_undoes_no_withdrawal_consent_change_or_audit_entry(staff, database, backup):
    staff("accounts", "withdraw", "s1", "--yes")
    staff("accounts", "pause", "s2")
    staff("accounts", "unlink", "s3", "x", "a_stranger")
    log = staff.json("audit")
    assert "withdrawn since: 1" in restore(staff, database, backup)
    standings = {each["account"]: each["standing"] for each in staff.json("accounts", "list")}
    assert standings == {"s2": "paused", "s3": "unlinked"}
    assert not query(database, "SELECT 1 FROM handles UNION ALL SELECT 1 FROM notes")
    *kept, again, restored = staff.json("audit")
    assert kept == log
    assert (again["action"], restored["action"]) == ("consent.withdrawn_again", "backup.restored")


def test_a_restore_names_whoever_came_back_after_withdrawing(staff, database, backup):
    staff("accounts", "withdraw", "s1", "--yes")
    staff("accounts", "add", "s1", "--consent-ref", "form-2", "--timezone", "UTC")
    assert "enrol them again: s1." in restore(staff, database, backup)


@pytest.mark.parametrize("withdraws", ["before", "after"])
def test_a_restore_remembers_who_must_be_told_of_a_withdrawal(staff, database, tmp_path, withdraws):
    with Service(database, staff.now) as service:
        service.enrol("s1")
        receiver = service.receiver()
        staff("backup", tmp_path / "old.zip")
        service.turn("s1")
        service.drain()
        if withdraws == "before":
            staff("accounts", "withdraw", "s1", "--yes")
        restore(staff, database, tmp_path / "old.zip")
        if withdraws == "after":
            staff("accounts", "withdraw", "s1", "--yes")
        service.drain(hours=1)
    assert receiver.types == ["alert.opened", "account.withdrawn"]
    assert not query(database, "SELECT 1 FROM outbox")


def test_a_restore_sends_nothing_to_a_group_that_someone_has_left(staff, database, tmp_path):
    with Service(database, staff.now) as service:
        service.enrol("s1", group_name="north")
        north, south = service.receiver(503, groups=["north"]), service.receiver(groups=["south"])
        service.turn("s1")
        service.drain()
        staff("backup", tmp_path / "old.zip")
        staff("accounts", "update", "s1", "--group", "south")
        restore(staff, database, tmp_path / "old.zip")
        service.drain(hours=1)
    assert (north.types, south.types) == ([], ["alert.opened"])


def test_a_restore_gives_no_one_back_their_access(staff, database, tmp_path):
    query(database, "INSERT INTO staff VALUES ('ben', '{}', NULL, 'old', false)")
    query(database, "INSERT INTO staff_tokens VALUES ('x', 'session', 'ben', now(), 'infinity')")
    staff("backup", tmp_path / "old.zip")
    query(database, "UPDATE staff SET disabled = true, password_hash = 'new'")
    restore(staff, database, tmp_path / "old.zip")
    assert query(database, "SELECT disabled, password_hash FROM staff") == [(True, "new")]
    assert not query(database, "SELECT 1 FROM staff_tokens")


def test_a_backup_moves_to_another_machine_with_its_withdrawals(staff, backup, tmp_path):
    staff("accounts", "withdraw", "s1", "--yes")
    staff("backup", tmp_path / "new.zip")
    embedded = Command(LOWTIDE_HOME=str(tmp_path / "elsewhere"))
    embedded.environment["LOWTIDE_DATABASE_URL"] = ""
    said = embedded("restore", tmp_path / "new.zip", "--yes").stderr
    assert "No withdrawal is on record here" in said
    assert "withdrawn since: 1" in embedded("restore", backup, "--yes").stderr


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("flag_bits", 1, "password"), ("compress_type", 9, "another way")],
)
def test_a_backup_that_was_packed_again_is_refused(staff, backup, tmp_path, field, value, message):
    with zipfile.ZipFile(backup) as whole, zipfile.ZipFile(tmp_path / "again.zip", "w") as copy:
        copy.writestr("backup.json", whole.read("backup.json"))
        setattr(copy.getinfo("backup.json"), field, value)  # its directory is written last
    assert message in staff.fails("restore", tmp_path / "again.zip", "--yes")


def test_a_bad_file_or_a_running_monitor_changes_nothing(staff, database, backup, tmp_path):
    enrol(database, "later")
    before = contents(database)
    assert "exists" in staff.fails("backup", backup)
    assert "--yes" in staff.fails("restore", backup)
    assert "Stop `lowtide run`" in staff.fails("restore", backup, "--yes")
    database.engine.dispose()

    cut = tmp_path / "cut.zip"
    cut.write_bytes(backup.read_bytes()[:-200])
    assert "not a whole backup" in staff.fails("restore", cut, "--yes")
    for spoiled, message in [("tables/scores", "damaged"), ("backup.json", "other tables")]:
        with zipfile.ZipFile(backup) as whole, zipfile.ZipFile(cut, "w") as copy:
            for name in whole.namelist():
                content = whole.read(name)
                if name == spoiled:
                    content = content.replace(b"PGCOPY", b"broken").replace(b"risk", b"rusk")
                copy.writestr(name, content)
        assert message in staff.fails("restore", cut, "--yes")
    assert contents(database) == before
