"""The embedded Postgres, started and killed for real."""

import os
import signal
import stat
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from detectors.records.errors import LowtideError
from store.database import Unavailable, open_embedded, open_scratch, open_url
from tests.support.people import enrol, query

HOLD = """
import sys
from pathlib import Path
from store import database
from tests.support.people import enrol
with getattr(database, sys.argv[1])(Path(sys.argv[2])) as opened:
    enrol(opened, sys.argv[3])
    print("ready", flush=True)
    sys.stdin.read()
"""


def hold(how, folder, ref):
    """Another command, which keeps the database open until its input closes."""
    return subprocess.Popen(
        [sys.executable, "-c", HOLD, how, folder, ref],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def refs(database):
    return [ref for (ref,) in query(database, "SELECT ref FROM accounts ORDER BY ref")]


def server_pid(folder):
    return int((folder / "postgres" / "postmaster.pid").read_text().split()[0])


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_private_and_durable_in_a_long_path_with_spaces(tmp_path):
    closed = tmp_path / "my files, it's 100% $mine"
    closed.mkdir(mode=0o700)
    folder = closed / ("long " * 20) / "database"
    with open_embedded(folder) as database:
        enrol(database, "a")
        assert query(database, "SHOW listen_addresses") == [("",)]
        assert (folder / "postgres").stat().st_uid != 0
    assert not (folder / "postgres" / "postmaster.pid").exists()
    with open_embedded(folder) as database:
        assert refs(database) == ["a"]
    for each in (closed, folder, folder / "postgres"):
        assert stat.S_IMODE(each.stat().st_mode) == 0o700


def test_commands_that_start_at_once_share_it_and_the_last_stops_it(tmp_path):
    with ExitStack() as stack:
        commands = [stack.enter_context(hold("open_embedded", tmp_path, ref)) for ref in "abc"]
        assert [command.stdout.readline() for command in commands] == ["ready\n"] * 3
        with open_embedded(tmp_path) as database:
            stack.close()
            assert refs(database) == ["a", "b", "c"]
    assert not (tmp_path / "postgres" / "postmaster.pid").exists()


def test_recovers_when_the_command_and_the_server_are_killed(tmp_path):
    with hold("open_embedded", tmp_path, "a") as command:
        assert command.stdout.readline() == "ready\n"
        command.kill()
        os.kill(server_pid(tmp_path), signal.SIGKILL)
    with open_embedded(tmp_path) as database:
        assert refs(database) == ["a"]

        # A command that is still running starts the server again.
        killed = server_pid(tmp_path)
        os.kill(killed, signal.SIGKILL)

        def served_by_a_new_server():
            try:
                return refs(database) == ["a"] and server_pid(tmp_path) != killed
            except Unavailable:
                return False

        eventually(served_by_a_new_server)


def test_a_scratch_database_is_erased_even_after_a_kill(tmp_path):
    with hold("open_scratch", tmp_path, "a") as command:
        assert command.stdout.readline() == "ready\n"
        (tmp_path / "database-after-a-power-cut").mkdir()
        with open_scratch(tmp_path) as database:
            assert refs(database) == []
        [in_use] = tmp_path.glob("database-*")
        command.kill()
    eventually(lambda: not in_use.exists())


def test_a_damaged_folder_is_an_error_that_names_the_log(tmp_path):
    (tmp_path / "postgres").mkdir(mode=0o700)
    with (
        pytest.raises(LowtideError, match=r"did not start.*postgres\.log"),
        open_embedded(tmp_path),
    ):
        pass


def test_a_database_from_a_later_release_is_refused(database):
    query(database, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(LowtideError, match="revision 9999"):
        database.migrate()


@pytest.mark.parametrize(
    "url", ["mysql://u:hunter2@h/d", "postgresql+psycopg://u:hunter2@/d?host={}"]
)
def test_a_bad_url_is_an_error_without_its_password(url, tmp_path):
    with pytest.raises(LowtideError) as caught, open_url(url.format(tmp_path)):
        pass
    assert "hunter2" not in str(caught.value)
