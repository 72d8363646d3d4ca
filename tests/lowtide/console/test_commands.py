import socket

import httpx
import psutil
import pytest
from pydantic import ValidationError

from lowtide.settings import Settings
from tests.support.service import Parts, eventually


def test_staff_are_managed_from_the_command_line_and_audited(staff, console, monkeypatch):
    assert staff.json("staff", "list") == []
    add = ("staff", "add", "Tomas", "--role", "counsellor")
    assert "--all-groups" in staff.fails(*add)
    assert "not both" in staff.fails(*add, "--group", "north", "--all-groups")
    assert "--role coordinator" in staff.fails("staff", "add", "tomas", "--role", "x")
    for name in ("lowtide", "two words", "tomаs", ""):  # the third has a Cyrillic letter
        assert "ASCII" in staff.fails("staff", "add", name, "--role", "admin", "--all-groups")
    staff(*add, "--group", "north")
    assert "already" in staff.fails(*add, "--all-groups")
    assert "No member" in staff.fails("staff", "disable", "nobody")

    staff("staff", "update", "tomas", "--role", "admin", "--role", "coordinator")
    (listed,) = staff.json("staff", "list")
    assert (listed["roles"], listed["groups"]) == (["coordinator", "admin"], ["north"])
    staff("staff", "update", "tomas", "--all-groups")
    assert "coordinator, admin  all groups  no password" in staff("staff", "list").stdout

    assert "LOWTIDE_CONSOLE_URL" in staff.fails("staff", "link", "tomas")
    monkeypatch.setenv("LOWTIDE_CONSOLE_URL", console.address)
    tomas = console.browser()
    tomas.submit(staff("staff", "link", "tomas").stdout.strip(), "/sign-in/link")
    tomas.act(console.alert("s1"), "assign", assignee="tomas")
    staff("staff", "sign-out", "tomas")
    assert not tomas.is_signed_in
    assert "still assigned to them: 1" in staff("staff", "disable", "tomas").stderr
    assert "disabled" in staff.fails("staff", "link", "tomas")
    staff("staff", "enable", "tomas")
    did = ("added", "updated", "updated", "link_made", "signed_out", "disabled", "enabled")
    assert console.audited("staff") == [("amina", f"staff.{each}") for each in did]


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ({"console_port": 8464}, "http://127.0.0.1:8464"),
        ({"console_port": 80, "console_host": "0.0.0.0"}, "http://127.0.0.1:80"),
        ({"console_port": 80, "console_host": "::1"}, "http://[::1]:80"),
        ({"console_url": "https://example.org/care/"}, "https://example.org/care"),
    ],
)
def test_messages_link_to_where_the_console_listens(monkeypatch, given, url):
    monkeypatch.delenv("LOWTIDE_CONSOLE_PORT")
    assert Settings(**given).console_url == url


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"console_url": "http://example.org"}, "loopback only"),
        ({"console_host": "192.0.2.1"}, "https://"),
        ({"console_host": 5}, "string"),
        ({"console_proxy_header": "X-User"}, "go together"),
        ({"console_proxy_addresses": ["192.0.2.1"]}, "go together"),
        ({"console_proxy_header": "X-User", "console_proxy_addresses": ["::1"]}, "secret"),
        ({"console_proxy_header": "X-User", "console_proxy_addresses": ["0.0.0.0/0"]}, "secret"),
    ],
)
def test_unsafe_settings_are_refused(given, why):
    with pytest.raises(ValidationError, match=why):
        Settings(**given)


def test_a_busy_port_is_an_error_or_is_waited_for_and_torch_is_not_loaded(lowtide, tmp_path):
    with Parts(lowtide, tmp_path / "log") as parts:
        with socket.create_server(("127.0.0.1", 0)) as taken:
            port = taken.getsockname()[1]
            lowtide.environment["LOWTIDE_CONSOLE_PORT"] = str(port)
            assert "LOWTIDE_CONSOLE_PORT" in lowtide("console", ok=False).stderr
            process = parts.start("console", "--wait")
            eventually(lambda: parts.events("console_port_busy"))
        eventually(lambda: parts.events("serving_console"))
        assert httpx.get(f"http://127.0.0.1:{port}/sign-in", trust_env=False).status_code == 200
        assert parts.events("no_staff")
        if psutil.LINUX:
            mapped = str([each.path for each in psutil.Process(process.pid).memory_maps()])
            assert "psycopg" in mapped and "torch" not in mapped
        process.terminate()
        assert process.wait() == 0
