"""The `sources` commands, and live sources under the real command."""

import subprocess
import time
from contextlib import ExitStack

from store.lease import lease
from tests.support.people import STATEMENT, enrol, query
from tests.support.platforms.x import TOKEN
from tests.support.receiver import Receiver


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def follow(staff, server, platform):
    handle = server.join("wombat77")
    staff("accounts", "link", "s1", platform, handle)
    staff("accounts", "confirm", "s1", platform, handle, "--checked", "Met")


def test_x_is_never_contacted_before_its_approval_is_recorded(staff, database, platforms):
    enrol(database, "s1")
    platforms.x.join("kit")
    assert "written approval" in staff.fails("accounts", "link", "s1", "x", "kit")
    assert "Name the document" in staff.fails("sources", "approve", " ")
    assert "off already" in staff.fails("sources", "revoke")
    assert not platforms.x.requests

    staff("sources", "approve", "Letter 17")
    follow(staff, platforms.x, "x")
    assert "Letter 17, recorded by amina" in staff("sources", "list").stdout
    platforms.x.rules = {"1": {"id": "1", "value": "from:8", "tag": "lowtide"}}
    staff("sources", "revoke")
    assert not platforms.x.rules
    x = staff.json("sources", "list")[2]
    assert x["state"] == "off" and "written approval" in x["problem"]
    entries = staff.json("audit", "--action", "source")
    assert [(each["action"], each["actor"]) for each in entries] == [
        ("source.approved", "amina"),
        ("source.revoked", "amina"),
    ]


def test_run_once_polls_and_delivers_an_urgent_alert(staff, lowtide, database, platforms):
    enrol(database, "s1")
    follow(staff, platforms.mastodon, "mastodon")
    follow(staff, platforms.bluesky, "bluesky")
    platforms.bluesky.users["wombat77"].hidden = True
    platforms.mastodon.post("wombat77", STATEMENT)
    with Receiver() as receiver:
        receiver.register(database)
        assert "Sources: events 1." in lowtide("run", "--once").stderr
        assert [body["data"]["severity"] for body in receiver.bodies[:1]] == ["urgent"]
    assert not platforms.bluesky.connects
    assert [each["state"] for each in staff.json("sources", "list")] == [
        "failing",
        "running",
        "off",
    ]
    shown = staff("sources", "list").stdout
    assert "wombat77.bsky.example" in shown and "wombat77@" not in shown


def test_one_process_holds_the_streams_and_another_takes_over(staff, lowtide, database, platforms):
    enrol(database, "s1")
    staff("sources", "approve", "Letter 17")
    follow(staff, platforms.x, "x")
    standby = "SELECT instance, detail -> 'standby' FROM heartbeats WHERE part = 'sources'"
    lowtide.environment["LOWTIDE_LOG_LEVEL"] = "debug"
    with Receiver() as receiver, ExitStack() as stack:
        receiver.register(database)
        started = {}
        for _ in range(2):
            process = stack.enter_context(lowtide.start("sources", "run", stderr=subprocess.PIPE))
            stack.callback(process.kill)
            started[process.pid] = process
        wait_for(lambda: {row[1] for row in query(database, standby)} == {False, True})
        wait_for(lambda: platforms.x.streaming("wombat77"))
        assert len(platforms.x.connects) == 1

        first, second = (
            started[int(instance.rpartition(":")[2])]
            for instance, _ in sorted(query(database, standby), key=lambda row: row[1])
        )
        first.kill()
        wait_for(lambda: len(platforms.x.connects) == 2 and platforms.x.sockets)
        second.terminate()
        log = first.stderr.read() + second.stderr.read()
        assert second.wait() == 0
    assert platforms.x.most_sockets == 1
    assert log.count("stream_connected") == 2
    assert not any(each in log for each in (TOKEN, "wombat77", platforms.x.users["wombat77"].id))


def test_a_lease_ends_with_its_block_or_its_connection(database):
    with lease(database, "a") as held:
        with lease(database, "a") as rival:
            assert held() and not rival()
        holder = """
            SELECT pg_terminate_backend(pid, 10000) FROM pg_locks WHERE locktype = 'advisory'
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        """
        assert query(database, holder) == [(True,)]
        assert not held() and not held()
    with lease(database, "a") as held:
        assert held()
    wait_for(lambda: not query(database, holder.replace("pg_terminate_backend(pid, 10000)", "")))
