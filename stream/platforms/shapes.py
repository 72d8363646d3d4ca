"""Looking into JSON whose shape nobody has promised."""

from collections.abc import Callable

from detectors.records.events import Event
from stream.unreadable import LeftOut, Unreadable

Outcome = Event | Unreadable

SOMEONE = "@unknown"
"""The `reply_to` of a reply whose record does not say to whom.

It counts in the share of replies. It never replies back, so it is no one's neighbour.
"""


def dig(value: object, *path: str) -> object:
    """What is at the end of a path of keys, or None."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def first(value: object, *paths: str) -> object:
    """What is at the first of the dotted paths that leads anywhere."""
    for path in paths:
        if (found := dig(value, *path.split("."))) is not None:
            return found
    return None


def listed(value: object) -> list[object]:
    """A list as it is, one value as a list of one, and None as none."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def paragraphs(*parts: object) -> str | None:
    """A title or a content warning and the body, as one text. None if there is neither."""
    strings = [part.strip() for part in parts if isinstance(part, str)]
    return "\n\n".join(filter(None, strings)) if strings else None


def unescaped(text: object) -> object:
    """Undo, once, the three entities that X and Reddit write.

    `html.unescape` would also turn `a&copy=1` into `a©=1`.
    """
    if not isinstance(text, str):
        return text
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def known_count(value: object) -> object:
    """Servers send -1 for a count that the person hides."""
    return None if value in (-1, "-1") else value


def outcome(parse: Callable[..., Event], *arguments: object) -> Outcome:
    """One of many records, whose fault must not cost the rest."""
    try:
        return parse(*arguments)
    except Unreadable as error:
        return error


def private() -> LeftOut:
    return LeftOut("private", "the post is not public")


def notice() -> LeftOut:
    return LeftOut("not_a_post", "the record is not a post")
