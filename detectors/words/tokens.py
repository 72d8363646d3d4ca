"""The words of a post."""

import re
from unicodedata import normalize

_LINK = re.compile(r"(?i:https?)://\S+|\bwww\.\w\S*")
_HANDLE = re.compile(r"@[\w.@-]+")
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")


def has_link(text: str) -> bool:
    return ("://" in text or "www." in text) and _LINK.search(text) is not None


def prose(text: str) -> str:
    """The text without links and handles, which are nobody's words."""
    if has_link(text):
        text = _LINK.sub(" ", text)
    return (_HANDLE.sub(" ", text) if "@" in text else text).strip()


def words_of(text: str) -> list[str]:
    """Runs of letters in plain lower case, with the apostrophes inside them."""
    return _WORD.findall(normalize("NFKC", text).lower().replace("’", "'"))
