from datetime import UTC, date, datetime

import pytest

from detectors.records.errors import LowtideError
from stream.tables import AccountRow, read_accounts
from tests.support.archives import write, zipped

CLEAN = (
    "account,timezone,label,onset,consent_ref,consent_from,consent_until,PHQ-9 total\n"
    "a1,Europe/Helsinki,1,2026-03-14,form 7,2026-01-15,2026-07-15,14\n"
    "007,,0,,,2026-01-15T10:00:00+01:00,,\n"
)


@pytest.fixture
def table(tmp_path):
    return lambda content, **options: read_accounts(write(tmp_path / "t", content), **options)


def test_bare_dates_bound_the_accounts_own_day(table):
    assert table(CLEAN) == [
        AccountRow(
            line=2,
            account="a1",
            timezone="Europe/Helsinki",
            label=1,
            onset=date(2026, 3, 14),
            consent_ref="form 7",
            consent_from=datetime(2026, 1, 14, 22, tzinfo=UTC),
            consent_until=datetime(2026, 7, 15, 20, 59, 59, 999_999, tzinfo=UTC),
            extra={"phq_9_total": "14"},
        ),
        AccountRow(
            3,
            "007",
            label=0,
            consent_from=datetime(2026, 1, 15, 9, tzinfo=UTC),
            extra={"phq_9_total": ""},
        ),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("form 7 ", '"form 7"'),
        "Account\n,,,\n\n" + CLEAN.replace("\n007", "\n,,,\n\n007"),
        CLEAN.replace("account,timezone", "ACCOUNT,Time Zone").replace("t_ref", "tRef"),
        CLEAN.replace("2026-03-14", "14 March 2026").replace("2026-07-15", "15.07.2026"),
        CLEAN.replace("2026-03-14", "2026-03-14 00:00:00"),
        CLEAN.replace(",1,", ",TRUE,").replace(",0,,", ",0.0,N/A,"),
        CLEAN.replace("Europe/Helsinki", "europe/helsinki").replace("007", '="007"'),
        CLEAN.replace(",,\n", "\n"),
        CLEAN + CLEAN,
    ],
)
def test_a_spreadsheets_ways_of_saving_change_nothing(table, saved):
    def but_for_lines(rows):
        return [vars(row) | {"line": 0} for row in rows]

    assert but_for_lines(table(saved)) == but_for_lines(table(CLEAN))


@pytest.mark.parametrize(
    "saved",
    ["s1 1\ns2 0\n", "s1\t\t1\r\n\r\ns2\t\t0", "Subject,Label\ns1,depressed\ns2,control\n"],
)
def test_label_tables_of_the_corpora(table, saved):
    assert [(row.account, row.label) for row in table(saved)] == [("s1", 1), ("s2", 0)]


def test_every_bad_line_is_listed(table):
    with pytest.raises(LowtideError) as refused:
        table(
            "account,timezone,label,consent_from,consent_until\n"
            "fine,UTC,1\n"
            "a,+02:00\n"
            "b,,2\n"
            "1.8E+18\n"
            "c,,,01/02/2026\n"
            "d,,,2026-02-02,2026-02-01\n"
            "fine,UTC,0\n"
            ",UTC\n"
        )
    causes = [
        "IANA",
        "1 or 0",
        "rounded",
        "--day-first",
        "before consent_from",
        "line 2",
        "missing",
    ]
    lines = str(refused.value).splitlines()[1:]
    for number, (line, cause) in enumerate(zip(lines, causes, strict=True), 3):
        assert line.startswith(f"  line {number}: ") and cause in line


def test_the_order_of_day_and_month_can_be_given(table):
    saved = "account,onset\na,01/02/2026\n"
    assert table(saved, day_first=True)[0].onset == date(2026, 2, 1)
    assert table(saved, day_first=False)[0].onset == date(2026, 1, 2)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("", "no accounts"),
        ("account,label\n", "no accounts"),
        ("name,label\nann,1\n", "no column called account"),
        ("account,label,Label\na,1,0\n", "two columns"),
        ("account,consent_untill\na,2026-01-01\n", "If that is consent_until"),
        ("account,onset\na,13/01/2026\nb,01/13/2026\n", "year-month-day"),
        ("account,label\na,1\nTotal,1\n", "line 3: this looks like a total"),
        ("account,label\na,1\nSaved on Monday,\n", "line 3: this looks like a total or a remark"),
        ("account,consent_until\na,#N/A\n", "line 2: consent_until is not a date"),
        ("account,onset\na,46083\n", "count of days"),
        ("s1 1\ns2 maybe\n", "line 2"),
        ("account\nzoë\n".encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (zipped({"xl/workbook.xml": ""}), "workbook"),
    ],
)
def test_a_table_that_cannot_be_trusted_says_why(table, saved, cause):
    with pytest.raises(LowtideError, match=cause):
        table(saved)


def test_a_missing_table_is_named(tmp_path):
    with pytest.raises(LowtideError, match=r"nowhere\.csv: No such file"):
        read_accounts(tmp_path / "nowhere.csv")


def test_an_account_that_was_guarded_against_formulas_reads_back(table):
    rows = table("account,label\n'@ann,1\n'tis,0\n")
    assert [row.account for row in rows] == ["@ann", "'tis"]
