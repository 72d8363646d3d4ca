import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.records.errors import LowtideError
from detectors.records.tallies import COLUMN, UNIT, WORD_LISTS
from detectors.tallying import Tallier
from detectors.words.language import is_english
from detectors.words.lexicons import Lexicons
from detectors.words.tokens import prose, words_of
from tests.detectors.made import post, read

DICTIONARY = """%
1\tposemo
2\tnegemo (Negative Emotions)
3\tleisure
4\tarticle
%
kiln*\t1\t3
kilns\t2
kind of\t2
like\t(02 134)125/464\t1
yon\t4
"""


def counted(text, lexicons=None):
    sums = (lexicons or Lexicons()).lists.sums([[], words_of(prose(text)), []])
    assert not sums[[0, 2]].any()
    return {name: count for name, count in zip(WORD_LISTS, sums[1], strict=True) if count}


def test_links_and_handles_are_not_words():
    text = "@ana.b@host.example Awww...I’m #fine, see HTTPS://a.example/sad www.b.example 2day"
    assert words_of(prose(text)) == ["awww", "i'm", "fine", "see", "day"]


@pytest.mark.parametrize(
    ("text", "name", "count"),
    [
        ("I'm im I’M me", "first_person", 4),
        ("well were ill", "first_person", 0),
        ("we'll we're i'll", "first_person", 3),
        ("depressed depressing press", "depression_terms", 2),
        ("depressed lovely awful", "negative_affect", 2),
        ("Zoloft, then sertraline", "antidepressants", 2),
        ("the kiln is not in it", "function_words", 5),
    ],
)
def test_default_lists(text, name, count):
    assert counted(text).get(name, 0) == count


@pytest.mark.parametrize(
    ("text", "lang", "english"),
    [
        ("hoy no tengo ganas de salir de casa", None, False),
        ("ich habe heute wirklich keine Lust auf Arbeit", None, False),
        ("hindi ko alam kung saan ako pupunta ngayon", None, False),
        ("amanhã vou para a praia com os meus amigos", "und", False),
        ("今日はとても疲れた", None, False),
        ("сегодня идёт дождь", None, False),
        ("오늘 날씨 좋다", None, False),
        ("The bus was on time", "fr", False),
        ("hoy no tengo ganas de salir", "en-GB", True),
        ("bruh dis weather be trippin fr fr no cap", None, True),
        ("ah dinnae ken whit yer oan aboot pal", None, True),
        ("wetin dey happen for dis side abeg", None, True),
        ("so tired. no sleep. no appetite", "qme", True),
        ("lmaooo ok", None, True),
        ("😭😭😭", None, True),
        ("¯\\_(ツ)_/¯", None, True),
        ("𝓼𝓸 𝓽𝓲𝓻𝓮𝓭 𝓽𝓸𝓭𝓪𝔂", None, True),
    ],
)
def test_language(text, lang, english):
    assert is_english(words_of(text), lang) is english


@settings(max_examples=300)
@given(st.text(), st.none() | st.text(max_size=4))
def test_any_text_has_a_language(text, lang):
    assert is_english(words_of(prose(text)), lang) in (True, False)


def test_a_dictionary_replaces_only_the_lists_it_has(tmp_path):
    (tmp_path / "own.dic").write_text(DICTIONARY)
    own = Lexicons(tmp_path / "own.dic")
    assert counted("kilnful kilns like kind lovely", own) == {
        "positive_affect": 3,
        "negative_affect": 1,
    }
    assert counted("yon yon the zoloft", own) == {
        "articles": 2,
        "function_words": 1,
        "antidepressants": 1,
    }
    assert own.id != Lexicons().id


@pytest.mark.parametrize(
    "norms",
    [
        "Word,V.Mean.Sum,A.Mean.Sum,D.Mean.Sum\nkiln,5,9,3\nclay,5,5,1\n",
        "term\tvalence\tarousal\tdominance\nkiln\t0\t1\t-0.5\nclay\t0\t0\t-1\n",
        "word,arousal,dominance\nkiln,1,0.25\n\nclay,0.5,0\n",
    ],
)
def test_norms_replace_the_affect_heads(model, tmp_path, norms):
    (tmp_path / "norms.csv").write_text(norms)
    (tmp_path / "own.dic").write_text(DICTIONARY)
    tallier = Tallier(model.reader, Lexicons(tmp_path))
    rows = read(tallier, [post("Clay in the kiln"), post("Nothing rated here")]).tallies
    columns = [COLUMN[name] for name in ("rated", "activation", "dominance", "positive_affect")]
    assert rows[:, columns].tolist() == [[1, 0.75 * UNIT, 0.125 * UNIT, 1], [0, 0, 0, 0]]
    assert tallier.id != model.reading_id


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.dic", None, "Cannot read"),
        ("a.dic", b"kiln\t1\n", "not a LIWC dictionary"),
        ("a.dic", b"%\n1\tleisure\n%\nkiln\t1\n", "none of the categories"),
        ("a.dic", b"\xff\xfe%", "not UTF-8"),
        ("a.csv", b"", "need columns"),
        ("a.csv", b"word,arousal,dominance\nkiln,1,1\nclay,high,1\n", "Line 3"),
        ("a.csv", b"word,arousal,dominance\nkiln,50,1\n", "scale"),
        ("a.csv", b"word,arousal,dominance\nkiln,nan,1\n", "scale"),
        (".", None, "must hold one"),
    ],
)
def test_a_bad_lexicon_says_why(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(LowtideError, match=cause):
        Lexicons(tmp_path / name)
