import json
import math

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from detectors.fitting import lexicon
from detectors.fitting.lexicon import build_lexicon, log_likelihood_ratio
from detectors.records.errors import LowtideError
from detectors.records.events import Delete, Post
from detectors.records.tallies import WORD_LISTS
from detectors.words.lexicons import Lexicons
from lowtide.research.corpora import lines_of
from tests.support.cohorts import write_cohort
from tests.support.people import EVERYDAY, at

CORPUS = [
    *["My depression brings murk today, and sertraline"] * 10,
    *["Depressed and leaden today @friend"] * 10,
    *["A leaden sky today"] * 5,
    *[f"{text} today" for text in EVERYDAY] * 5,
]


def test_scores_by_hand():
    terms = {term.word: term for term in build_lexicon(CORPUS, share=1)}
    assert set(terms) == {"depression", "depressed", "brings", "murk", "leaden"}
    leaden = terms["leaden"]
    assert leaden.pmi == pytest.approx(math.log2((10 / 80) / (15 / 80 * 20 / 80)))
    table = [[10, 5], [10, 55]]
    assert leaden.llr == pytest.approx(chi2_contingency(table, False, "log-likelihood")[0])
    assert leaden.tf_idf == pytest.approx((1 + math.log(10)) * math.log(81 / 16))
    assert log_likelihood_ratio(np.array([5.0]), np.array([20.0]), 20, 80) == pytest.approx(0)


def test_words_common_in_the_background_are_the_first_to_go():
    terms = build_lexicon(CORPUS, ["it brings murk"] * 9, share=1, size=3)
    assert [term.word for term in terms] == ["depressed", "depression", "leaden"]
    assert len(build_lexicon(CORPUS, share=0.01)) == 1


def test_rare_words_are_forgotten_to_bound_memory(monkeypatch):
    monkeypatch.setattr(lexicon, "MAX_WORDS", 200)
    noise = ["z" + "".join(chr(97 + int(digit)) for digit in str(n)) for n in range(1000)]
    assert len(lexicon._Counts(noise, ()).all) <= 200
    assert "murk" in [term.word for term in build_lexicon([*CORPUS, *noise], share=1)]


@pytest.mark.parametrize(
    ("seed", "message"), [("absent", "0 have a seed word"), ("low mood", "one word"), ("*", "one")]
)
def test_a_seed_that_cannot_work_is_refused(seed, message):
    with pytest.raises(LowtideError, match=message):
        build_lexicon(CORPUS, seeds=[seed])


def test_a_corpus_that_is_not_utf8_is_refused_by_line(tmp_path):
    (tmp_path / "corpus.txt").write_bytes("plain\ncafé au lait\n".encode("latin-1"))
    with pytest.raises(LowtideError, match="line 2"):
        list(lines_of([tmp_path / "corpus.txt"]))


def test_the_command_writes_a_dictionary_that_the_setting_takes(lowtide, tmp_path):
    events = [Post("a", str(n), at(0), text) for n, text in enumerate(CORPUS)]
    for n in range(10):
        events += [Post("b", str(n), at(0), "depression regretted"), Delete("b", str(n))]
    archive, _ = write_cohort(tmp_path, events, [{"account": "a"}])
    out = tmp_path / "mine.dic"
    done = lowtide("build", "lexicon", archive, "--out", out, "--share", 1, "--json")
    assert len(json.loads(done.stdout)) == 5
    sums = Lexicons(out).lists.sums([["murk", "leaden", "regretted", "sertraline"]])[0]
    counted = dict(zip(WORD_LISTS, sums, strict=True))
    assert (counted["depression_terms"], counted["antidepressants"]) == (2, 1)
