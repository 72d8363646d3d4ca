from datetime import timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from lowtide.research import audit, language
from lowtide.research.views import view_of
from tests.support.cohorts import invented

POSTS, ROWS = invented(40, days=3)


def is_control(post):
    return int(post.account[1:]) % 2 == 0


def read(cohort, model):
    sample = cohort.sample(model.reader, np.arange(len(cohort)))
    return sample, view_of(cohort, sample, lambda _: None)


def later(post):
    return replace(post, created_at=post.created_at + timedelta(200))


LEAKS = {
    None: lambda post: [post],
    "calendar": lambda post: [later(post) if is_control(post) else post],
    "language": lambda post: [replace(post, lang="fi") if is_control(post) else post],
    "volume": lambda post: [post, replace(post, id=f"{post.id}b")][: 1 + is_control(post)],
    "disclosure": lambda post: [
        post if is_control(post) else replace(post, text="I was diagnosed with depression today.")
    ],
}


@pytest.mark.parametrize("kind", LEAKS)
def test_the_audit_finds_the_planted_leak_and_no_other(cohort_of, model, kind):
    cohort = cohort_of([new for post in POSTS for new in LEAKS[kind](post)], ROWS)
    checks = audit.audit(cohort, *read(cohort, model))
    assert {check.kind for check in checks if check.leaks} == {kind} - {None}
    assert [f"({kind})" in line for line in audit.findings(checks)] == [True] * bool(kind)


def test_controls_bunched_in_the_middle_of_the_cases_are_a_leak():
    values = np.concatenate([np.linspace(0, 100, 60), np.linspace(49, 51, 60)])
    check = audit._check("calendar", "", values, np.repeat([1, 0], 60), 10)
    assert check.leaks
    assert check.auroc == pytest.approx(0.5)


def test_the_report_on_language_shows_no_rare_word(cohort_of, model):
    posts = [replace(p, text="zanzibar " * 50) if p.account == "p01" else p for p in POSTS]
    cohort = cohort_of(posts, ROWS)
    sample, _ = read(cohort, model)
    topics = language.topics(cohort, sample, 0)
    assert sum(topic.cases for topic in topics) == pytest.approx(1)
    assert not any("zanzibar" in topic.words for topic in topics)
    odds = {each.category: each for each in language.odds_ratios(sample)}
    assert 1 < odds["first_person"].low < odds["first_person"].ratio < odds["first_person"].high
    assert odds["articles"].high < 1
