import pytest

from detectors.reader.text import normalise, sentences


@pytest.mark.parametrize(
    ("posted", "seen"),
    [
        ("@ann_1 @bob.bsky.social, @cy@toot.example hello", "@user hello"),
        ("mail ann@example.org @ noon", "mail ann@example.org @ noon"),
        ("see https://example.org/a?b=@c and www.example.org", "see http and http"),
        ("awww.so sweet", "awww.so sweet"),
        ("I’m “fine”", 'I\'m "fine"'),
        ("salt &amp; pepper &lt;3 R&D", "salt & pepper <3 R&D"),
        ("dead😂😂😂", "dead *tears joy*"),
        ("ok 👍🏽", "ok  *thumbs up*"),
        ("𝐬𝐨 ｔｉｒｅｄ", "so tired"),
        ("\ufdfa" * 100 + "peace", "peace"),
        ("half \ud83d pair", "half  pair"),
    ],
)
def test_normalise(posted, seen):
    assert normalise(posted) == seen


def test_sentences_end_at_stops_and_line_breaks():
    text = 'It cost 3.50! "Why?" No idea.Then home\n\nand bed'
    assert sentences(text) == ["It cost 3.50!", '"Why?"', "No idea.", "Then home", "and bed"]
