"""Our own events as JSON and as tables."""

import json

import pytest

from detectors.records.errors import LowtideError
from detectors.records.events import Delete, Post, Reply
from stream.archives import json_files, reading
from stream.decoding import MAX_RECORD
from tests.support.archives import AT, jsonl, post, read

RECORDS = [
    post("p1", text='one, "two";\nthree\u2028é', reply_to="1800000000000000001"),
    post("p2", text="NA", repost=True, followers=1200),
]
EVENTS = [
    Post("a1", "p1", AT, 'one, "two";\nthree\u2028é', reply_to="1800000000000000001"),
    Post("a1", "p2", AT, "NA", repost=True, followers=1200),
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
HEADER = "account,id,created_at,text\n"
ROW = "a1,{},2026-03-02T23:15:00Z,{}\n"


def table(between=",", end="\n", at="2026-03-02T23:15:00Z", true="true", count="1200"):
    rows = [
        ["account", "id", "created_at", "text", "reply_to", "repost", "followers"],
        ["a1", "p1", at, '"one, ""two"";\nthree\u2028é"', "1800000000000000001", "", ""],
        ["a1", "p2", at, "NA", "", true, count],
    ]
    return "".join(between.join(row) + end for row in rows)


@pytest.mark.parametrize(
    "saved",
    [
        LINES,
        LINES.rstrip(),
        "\ufeff" + LINES.replace("\n", "\r\n\r\n\ufeff"),
        LINES.replace("\n", "\r"),
        LINES.replace('"created_at"', '"Created At"').replace('"repost"', '"REPOST"'),
        LINES.replace("2026-03-02T23:15:00Z", "2 Mar 2026 23:15 UTC"),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps({"posts": RECORDS}, indent=1),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        jsonl(*([record] for record in RECORDS)),
        table(),
        "\ufeff" + table(end="\r\n"),
        table(end="\r"),
        table(", ", count="1.20E+03"),
        table(end=",,\n"),
        "sep=;\n" + table(";", true="TRUE", count="1.200"),
        table("\t", true="1", count="1200.0"),
        table("|", at="Mon Mar 02 23:15:00 +0000 2026"),
        "Posts, by account\n,,,\n\n" + table(end="\n,,,\n\n"),
        table().replace("account,id,created_at", " Account ,ID,Created At"),
        table().replace("1800000000000000001", '="1800000000000000001"'),
    ],
)
def test_ways_of_saving_change_nothing(tmp_path, saved):
    archive = read(tmp_path, saved)
    assert (archive.events, archive.skipped) == (EVENTS, {})


def test_bad_lines_are_set_aside_by_number(tmp_path):
    content = jsonl(
        'cret"}',
        post("p1"),
        "",
        '{"text":"secret',
        post("p2", created_at="2026-03-02T23:15:00"),
        {"account": "a1", "text": "secret"},
        '{"text":"' + "x" * MAX_RECORD + '"}',
        "17",
        post("p3"),
    )
    archive = read(tmp_path, content.encode() + b'{"text":"secr\xe9t"}')
    assert archive.ids == ["p1", "p3"]
    assert archive.faults == [
        *[(1, "bad_json"), (4, "bad_json"), (5, "no_zone"), (6, "missing_field")],
        *[(7, "too_long"), (8, "bad_json"), (10, "not_utf8")],
    ]
    assert "cret" not in repr(archive.set_aside)


def test_a_bad_row_costs_only_itself(tmp_path):
    rows = [("p1", '"two\nlines"'), ("p2", '"never closed'), ("p3", "fine"), ("p4", "a, comma")]
    rows += [("1.8E+18", "rounded"), ("p5", '"quoted"'), ("p6", '"cut'), ("p7", "x\0y")]
    archive = read(tmp_path, HEADER + "".join(ROW.format(*row) for row in rows) + HEADER + "a1,p8")
    assert archive.texts == ["two\nlines", "fine", "quoted", "xy"]
    assert archive.faults == [
        *[(4, "bad_row"), (6, "bad_row"), (7, "rounded_id"), (9, "bad_row")],
        (12, "missing_field"),
    ]


def test_a_tsv_with_no_quoting_keeps_its_quotes(tmp_path):
    texts = ['"Fine" she said', '"never closed', "last"]
    rows = "".join(ROW.format(f"p{n}", text) for n, text in enumerate(texts))
    assert read(tmp_path, (HEADER + rows).replace(",", "\t")).texts == texts


def test_the_list_of_bad_lines_is_bounded_and_the_count_is_not(tmp_path):
    archive = read(tmp_path, jsonl(post(), *["{"] * 1000, post(created_at="soon")))
    assert archive.skipped == {"bad_json": 1000, "bad_time": 1}
    assert len(archive.set_aside) == reading.LISTED_PER_REASON + 1


def test_a_file_of_mostly_faults_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FAULTS", 5)
    assert read(tmp_path, jsonl(*[post(), post(), "{}"] * 9)).count == 1
    with pytest.raises(LowtideError, match="Gave up after 5"):
        read(tmp_path, jsonl(post(), *["{}"] * 9))


def test_a_table_holds_every_kind_of_event(tmp_path):
    content = "type,account,id,created_at,from,to\nDelete,a1,p1,,,\nreply,a1,r1,1772493300,b7,a1\n"
    assert read(tmp_path, content).events == [Delete("a1", "p1"), Reply("a1", "r1", AT, "b7", "a1")]


@pytest.mark.parametrize(
    "saved",
    [
        "When,Body,text,type\n03/03/2026 01:15,tea,other,photo\n",
        jsonl({"when": "03/03/2026 01:15", "body": "tea", "text": "other", "type": "photo"}),
    ],
)
def test_columns_can_be_mapped(tmp_path, saved):
    columns = {"created_at": "when", "text": "Body", "id": "", "type": ""}
    (event,) = read(tmp_path, saved, account="me", zone="Europe/Helsinki", columns=columns).events
    assert event == Post("me", event.id, AT, "tea")


def test_an_account_is_not_forced_on_a_file_that_names_its_own(tmp_path):
    archive = read(tmp_path, HEADER + ROW.format("p1", "") + ROW.format("p2", "")[2:], account="me")
    assert (archive.accounts, archive.faults) == ({"a1"}, [(3, "missing_field")])
    assert "--account is not used" in archive.notes[0]


def test_ambiguous_dates_stop_a_file_that_is_written_that_way(tmp_path):
    content = HEADER + "a1,p1,13/02/2026 10:00,x\na1,p2,01/02/2026 10:00,x\n"
    with pytest.raises(LowtideError, match=r"line 3: created_at is 01/02/2026.*--day-first"):
        read(tmp_path, content, zone="UTC")
    assert read(tmp_path, content, zone="UTC", day_first=True).ids == ["p2", "p1"]


@pytest.mark.parametrize(
    ("saved", "options", "cause"),
    [
        ("", {}, "it is empty"),
        ("[]", {}, "holds no posts"),
        (HEADER, {}, "holds no posts"),
        ("Dear diary", {}, "it is not JSON"),
        ("account,id,created_at,body\n", {}, "no column for text; .* --column text=NAME"),
        ("id,created_at,text\n", {}, "pass --account"),
        (HEADER, {"columns": {"lang": "language"}}, "no column for lang"),
        (HEADER, {"columns": {"body": "text"}}, "body is not a field"),
        (HEADER, {"zone": "Mars/Olympus"}, "not a time zone"),
        ("account,id,created_at,text,Text\n", {}, "two columns for text"),
        (HEADER + "a1,p1,2026-03-02 23:15,x\n", {}, "line 2: .* --zone"),
        (table().encode("utf-16"), {}, "UTF-16"),
        (LINES.encode("utf-16-le"), {}, "UTF-16"),
        (json.dumps(RECORDS, indent=1)[:-1], {}, "cut short"),
        (json.dumps(RECORDS, indent=1).replace('"p2"', "p2"), {}, "damaged at line 11"),
        pytest.param('[{"a":' + "[" * 200_000, {}, "nested too deeply", id="deep"),
    ],
)
def test_nothing_readable_is_an_error_that_says_why(tmp_path, saved, options, cause):
    with pytest.raises(LowtideError, match=cause):
        read(tmp_path, saved, **options)


@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_a_document_reads_the_same_however_it_is_cut(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(json_files, "_CHUNK", chunk)
    archive = read(tmp_path, json.dumps([RECORDS[0], {"account": "a1"}, RECORDS[1]], indent=1))
    assert (archive.events, archive.faults) == (EVENTS, [(9, "missing_field")])
