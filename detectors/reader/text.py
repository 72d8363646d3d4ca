"""The one spelling in which the encoder sees a post, in training and in use."""

import html
import re
import unicodedata

# Each pattern starts at a literal, so a scan is linear and nearly free where nothing matches.
_LINK = re.compile(r"(?:https?://|www\.(?<!\wwww\.))\S+")
_HANDLES = re.compile(r"@(?<!\w@)\w+(?:[.@-]\w+)*(?:[ ,]+@\w+(?:[.@-]\w+)*)*")
_ENTITY = re.compile(r"&(?:[a-z]{2,6}|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
# Invisible marks, half surrogates, skin tones, and two ligatures that NFKC turns into phrases.
_DROPPED = re.compile("[\u200b-\u200f\ufdfa\ufdfb\ufe0e\ufe0f\ud800-\udfff\U0001f3fb-\U0001f3ff]")
_EMOJI = re.compile("[\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]+")
_APOSTROPHE = re.compile("[‘’‛ʼ´]")
_QUOTE = re.compile("[“”„]")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[.!?][\"')])\s+|(?<=[a-z][.!?])(?=[A-Z])|[\n。]")
_NAME_FILLER = frozenset(
    "and black face hand heavy indicator letter mark of regional sign symbol white with".split()  # noqa: SIM905
)
_NAMED_IN_A_RUN = 3


def normalise(text: str) -> str:
    """Replace handles and links, straighten quotes and spell out emoji.

    A WordPiece vocabulary has no emoji, and loses the whole word that one is attached to.
    """
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "://" in text or "www." in text:
        text = _LINK.sub("http", text)
    if "@" in text:
        text = _HANDLES.sub("@user", text)
    if not text.isascii():
        text = _QUOTE.sub('"', _APOSTROPHE.sub("'", _DROPPED.sub("", text)))
        text = _EMOJI.sub(_spell_emoji, unicodedata.normalize("NFKC", text))
    return text.strip()


def sentences(text: str) -> list[str]:
    """Split at sentence ends and line breaks."""
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def _spell_emoji(run: re.Match[str]) -> str:
    distinct = list(dict.fromkeys(run[0]))[:_NAMED_IN_A_RUN]
    words = " ".join(unicodedata.name(emoji, "") for emoji in distinct).lower().split()
    return f" *{' '.join(word for word in words if word not in _NAME_FILLER)}* "
