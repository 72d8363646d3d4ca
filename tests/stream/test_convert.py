import json

from tests.support.archives import jsonl, post, write
from tests.support.command import Command

lowtide = Command()


def test_each_post_is_printed_once_and_the_rest_goes_to_standard_error(tmp_path):
    edit = post("p1", text="one\u2028two\x9b", edited_at="2026-03-02T23:30:00Z")
    path = write(tmp_path / "in\x1b[2J", jsonl(edit, post("p1"), '{"text":"secret', post("p2")))
    done = lowtide("convert", path)
    assert [json.loads(line) for line in done.stdout.splitlines()] == [
        {"type": "post"} | record for record in (post("p2"), edit)
    ]
    assert done.stdout.isascii()
    assert r"in\x1b[2J, line 3: not valid JSON" in done.stderr
    assert "Read 2 events of 1 account." in done.stderr and "secret" not in done.stderr
    assert len(lowtide("convert", path, "--all-versions").stdout.splitlines()) == 3


def test_a_table_from_standard_input_with_every_option():
    options = ["--account", "a1", "--zone", "Europe/Helsinki", "--month-first"]
    options += ["--column", "created_at=When", "--column", "text=Body"]
    done = lowtide("convert", "-", *options, input="id;When;Body\np1;3/3/26 1:15;tea\n")
    assert json.loads(done.stdout) == {"type": "post"} | post()


def test_a_file_with_nothing_readable_fails_and_prints_no_event(tmp_path):
    good, bad = write(tmp_path / "good", jsonl(post())), write(tmp_path / "bad", jsonl({"id": "1"}))
    done = lowtide("convert", good, bad, ok=False)
    assert done.stdout == "" and "line 1: account is missing" in done.stderr
