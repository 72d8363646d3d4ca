import json
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.records.errors import LowtideError
from detectors.records.events import Delete, Post
from lowtide.research.labelling.matching import Rules
from lowtide.research.labelling.statements import IndexEvent, reports_depression
from lowtide.research.labelling.table import label
from stream.tables import AccountRow, read_accounts
from tests.support.cohorts import write_cohort
from tests.support.people import EVERYDAY, at

COVID = IndexEvent(["covid"])
REPORT = "I have been so depressed lately."


@pytest.mark.parametrize(
    "text",
    [
        "I was diagnosed with severe depression on Monday",
        "i’m so depressed",
        "Just got diagnosed with depression",
        "My doctor diagnosed me with major depressive disorder.",
        "my depression is back",
        "I can't sleep and I feel hopeless",
        "Not a good week. I've been struggling with anxiety and depression",
        "She is fine but I am suicidal",
        "feeling really worthless today",
        "I suffer from #depression",
    ],
)
def test_a_persons_own_report_counts(text):
    assert reports_depression(text)


@pytest.mark.parametrize(
    "text",
    [
        "I'm not depressed",
        "I don't have depression",
        "I have never been diagnosed with depression",
        "I don't think I'm depressed",
        "I'm not depressed, and I am no longer suicidal",
        "I have been depressed but not anymore",
        "My sister was diagnosed with depression",
        "My sister, diagnosed with depression, moved in",
        "I think he is depressed",
        "I have a friend with depression",
        "my mum's depression is back",
        'She wrote "I am so depressed" on the wall',
        "RT @someone: I have depression",
        "> I have depression\nThat sounds hard",
        "If I get depressed I will call",
        "Do I have depression?",
        "I'm hopeless at chess",
        "I got depressed years ago",
        "I felt worthless all through school",
        "My depression is gone",
        "my depression era glass arrived",
        "The Great Depression began in 1929",
    ],
)
def test_negation_other_people_and_other_senses_do_not(text):
    assert not reports_depression(text)


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("I tested positive for COVID-19", (3, 10)),
        ("Welp, I got the rona", (3, 10)),
        ("Just tested positive yesterday", (3, 9)),
        ("I caught covid two weeks ago", (2, 24)),
        ("I had covid back in November", (-11, 15)),
        ("I came home and I've got covid since Monday", (3, 8)),
        ("I gave  birth 3 days ago!", (3, 7)),
        ("I got covid vaccinated", None),
        ("I got the covid-19 vaccine", None),
        ("I tested positive for strep", None),
        ("I haven't had covid", None),
        ("I hope I never get covid", None),
        ("I thought I had covid", None),
        ("My dad tested positive for covid", None),
        ("My wife, tested positive, is upstairs", None),
        ("Our cat gave birth", None),
    ],
)
def test_the_date_of_an_index_event(text, day):
    expected = day and date(2021 - (day[0] < 0), abs(day[0]), day[1])
    assert IndexEvent(["covid", "I gave birth"]).date_in(text, date(2021, 3, 10)) == expected


@settings(max_examples=60)
@given(st.text(), st.sampled_from(["not", "never", "no longer", "hardly"]))
def test_no_text_makes_a_denial_count(text, denial):
    assert reports_depression(f"{text}\n\nI am {denial} depressed") == reports_depression(text)


def person(account, *, start=0, rate=1, index=30, reports=(), says=None, lang="en"):
    texts = [(day, EVERYDAY[day % 11]) for day in range(start, start + 90) for _ in range(rate)]
    texts += [(day, REPORT) for day in reports] + [(70, says)] * bool(says)
    texts += [(start + index, "I tested positive for covid")] if index else []
    return [Post(account, str(n), at(day), text, lang=lang) for n, (day, text) in enumerate(texts)]


PEOPLE = [
    *person("case", reports=range(60, 64)),
    *person("busy_case", rate=4, reports=range(70, 75)),
    *person("alike"),
    *person("near", start=3),
    *person("busy", rate=4),
    *person("far_too_busy", rate=12),
    *person("another_year", start=365),
    *person("unmatched_case", start=200, reports=range(260, 264)),
    *person("one_report", reports=[60]),
    *person("ill_before", reports=range(20, 24)),
    *person("ill_at_once", reports=range(43, 47)),
    *person("never_infected", index=None),
    *person("mentions", says="My brother has depression"),
    *person("new", index=10),
    *person("finnish", lang="fi"),
]


def test_the_papers_rules_and_matching(tmp_path):
    done = label(PEOPLE, [], Rules(event=COVID), tmp_path)
    assert [(r["account"], r["label"], r["onset"], r["matched_set"]) for r in done.rows] == [
        ("case", 1, at(60).date(), 1),
        ("alike", 0, at(60).date(), 1),
        ("near", 0, at(60).date(), 1),
        ("busy_case", 1, at(70).date(), 2),
        ("busy", 0, at(70).date(), 2),
    ]
    assert done.left_out == {
        "not_needed_as_control": 2,
        "no_matching_control": 1,
        "too_few_reports": 1,
        "reported_too_early": 2,
        "no_index_event": 1,
        "mentions_depression": 1,
        "too_few_posts": 1,
        "not_english": 1,
    }


def test_every_case_has_one_control_before_any_has_two(tmp_path):
    events = [post for name in "ab" for post in person(name, index=None, reports=range(60, 64))]
    events += [post for name in "cde" for post in person(name, index=None)]
    rows = label(events, [], Rules(), tmp_path, test_share=0.5).rows
    assert [row["matched_set"] for row in rows] == [1, 1, 1, 2, 2]
    assert sorted({row["matched_set"]: row["split"] for row in rows}.values()) == ["test", "train"]
    assert len({(row["matched_set"], row["split"]) for row in rows}) == 2


def test_deletions_reposts_consent_and_zones_are_honoured(tmp_path):
    events = [*person("case", index=None, reports=range(60, 65)), *person("other", index=None)]
    events += [Delete("case", "90"), Post("case", "r", at(50), REPORT, repost=True)]
    zoned = AccountRow(1, "case", "Pacific/Auckland")
    first = label(events, [zoned], Rules(), tmp_path).rows[0]
    assert (first["onset"], first["reports"]) == (at(62).date(), 4)
    with pytest.raises(LowtideError, match="too_few_reports 1"):
        label(events, [AccountRow(1, "case", consent_until=at(63))], Rules(), tmp_path)


def test_a_table_with_consent_dates_keeps_everyone_else_from_being_labelled(tmp_path):
    known = [AccountRow(1, name, consent_from=at(-1)) for name in ("case", "near")]
    done = label(PEOPLE, known, Rules(event=COVID), tmp_path)
    assert [row["account"] for row in done.rows] == ["case", "near"]
    assert done.left_out == {"no_consent": 13}


def test_the_command_writes_a_table_that_training_takes(lowtide, cohort_of, tmp_path):
    archive, _ = write_cohort(tmp_path / "raw", PEOPLE, [{"account": "none"}])
    out = tmp_path / "labels.csv"
    done = lowtide("build", "labels", archive, "--event", "covid", "--out", out, "--json")
    assert json.loads(done.stdout)["controls"] == 3
    assert not any(word in out.read_text() + done.stderr for word in ("lately", "positive", "bus "))
    rows = [
        {"account": row.account, "label": row.label, "onset": row.onset}
        for row in read_accounts(out)
    ]
    ends = {one.row.account: one.end for one in cohort_of(PEOPLE, rows).people}
    assert ends["case"] == ends["near"] == at(59).toordinal()
    assert "exists already" in lowtide("build", "labels", archive, "--out", out, ok=False).stderr
