"""Whether a post is in English.

Calling an English post foreign hides its symptoms, while the reverse only adds a little noise. So
slang, dialect, emoji and whatever is too short to tell all count as English.
"""

import pycld2

# Codes for "undetermined" and "no linguistic content"; those from qaa to qtz are for private use,
# and X marks posts of only media, hashtags or mentions with them.
_NO_LANGUAGE = frozenset({"", "und", "mul", "mis", "zxx", "art"})
# Scots, Nigerian Pidgin and Jamaican Patois share most of their words with English.
_ENGLISH = frozenset({"en", "eng", "english", "sco", "pcm", "jam"})
# Common in English, and not everyday words of another language in Latin script.
_MARKERS = frozenset(
    """about ain't aint and any anymore anything are been being but can can't cant could didn't
    don't dont everything feel finna from get going gonna got gotta have her him his how i'm i've it
    it's just know like my myself never not nothing now our out really she should some that that's
    the their them there they think this tryna wanna what when who why with would y'all yall you
    you're your""".split()  # noqa: SIM905
)
_WORDS_A_MARKER = 8
_MIN_LATIN_WORDS = 4
_LIBRARY_WORDS = 200


def is_english(words: list[str], lang: str | None) -> bool:
    """Trust the post's own `lang`; without one, ask CLD2 unless the words are plainly English."""
    if lang is not None:
        code = lang.strip().lower().replace("_", "-").partition("-")[0]
        if code not in _NO_LANGUAGE and not (len(code) == 3 and "qaa" <= code <= "qtz"):
            return code in _ENGLISH
    if sum(map(_MARKERS.__contains__, words)) * _WORDS_A_MARKER >= len(words):
        return True
    sample = " ".join(words[:_LIBRARY_WORDS])
    latin = sum(map("\u0250".__gt__, sample)) * 2 > len(sample) if not sample.isascii() else True
    if latin and len(words) < _MIN_LATIN_WORDS:
        return True
    if not latin and len(sample) - len(words) < 3:
        return True  # the face of an emoticon
    reliable, _, guesses = pycld2.detect(sample, isPlainText=True, bestEffort=not latin)
    if not latin:
        return bool(guesses[0][1] in _ENGLISH)
    return not reliable or guesses[0][1] in _ENGLISH or guesses[0][1] == "un"
