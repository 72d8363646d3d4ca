"""The layout of a person's own export: which files are opened at all, and whose it is.

Exports hold direct messages, addresses and sign-in records beside the posts. Those files are
told by name and never opened.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from stream import fields
from stream.archives.members import Member, on_disk
from stream.archives.reading import Reading

_PACKED = re.compile(r"(\.(gz|bz2|xz|zst|zip|tar|tgz)){1,4}$", re.IGNORECASE)
X_POSTS = re.compile(r"(tweets?|community-tweet)(-part\d+)?\.js")

# For each export: the files that give it away, the kind of file it is made of, those with posts.
_LAYOUTS = (
    (re.compile(rf"{X_POSTS.pattern}|account\.js|manifest\.js"), ".js", X_POSTS),
    (re.compile(r"outbox\.json|actor\.json"), ".json", re.compile(r"outbox\.json")),
    (
        re.compile(r"checkfile\.csv|subscribed_subreddits\.csv|comment_headers\.csv"),
        ".csv",
        re.compile(r"(posts|comments)(_\d+)?\.csv"),
    ),
)
_COMPANIONS = ("account.js*", "manifest.js*", "note-tweet*.js*", "statistics.csv*")
_NEVER_POSTS = re.compile(
    r"(^|/)(\.[^./][^/]*|__macosx|assets|media_attachments)/"
    r"|(^|/)\w{0,30}(tweet|message|profile|moment|article|chat)\w{0,30}_media/"
    r"|(^|/)(\.[^/]*|thumbs\.db|desktop\.ini|readme[^/]*|messages?(_\w+)?\.csv|chat_history\.csv)$"
    r"|\.(html?|css|pdf|png|jpe?g|gif|webp|svg|ico|mp[34]|m4a|mov|webm|ogg|woff2?|ttf)$"
)


def plain_name(path: PurePosixPath) -> str:
    """The file's name in lower case, without the endings that packing adds."""
    return _PACKED.sub("", path.name).lower()


def worth_opening(folder: Sequence[Member], root: PurePosixPath) -> list[Member]:
    """Those of one folder's files that may hold posts. `root` is what the user named."""
    kept = [
        (plain_name(member.path), member)
        for member in folder
        if not _NEVER_POSTS.search(member.path.relative_to(root).as_posix().lower())
    ]
    names = [name for name, _ in kept]
    for marker, kind, posts in _LAYOUTS:
        if any(map(marker.fullmatch, names)):
            kept = [
                (name, member)
                for name, member in kept
                if posts.fullmatch(name) or not name.endswith(kind)
            ]
    return [member for _, member in kept]


def is_companion(path: PurePosixPath) -> bool:
    """Whether it is opened to name an export's owner or to complete its posts."""
    return any(map(path.match, _COMPANIONS))


def companions(path: Path) -> list[Member]:
    """For a file of posts that is named by itself, the files that complete it."""
    name = plain_name(PurePosixPath(path))
    if not any(posts.fullmatch(name) for _, _, posts in _LAYOUTS):
        return []
    found = (each for pattern in _COMPANIONS for each in sorted(path.parent.glob(pattern)))
    return [on_disk(each) for each in found if each.is_file()]


def owner(platform: str, named: object, export: PurePosixPath, reading: Reading) -> str:
    """The account of an export: the user's choice, the export's own word, or else its name."""
    if named:
        return reading.owner(platform, fields.name(named, "the export's account"))
    if reading.options.account is not None:
        return fields.name(reading.given_account(), "--account")
    whole = Path(os.path.normpath(Path.cwd() / export))
    stem = _PACKED.sub("", whole.name).removesuffix(".js") or platform
    reading.report.note(
        f"{whole.name} does not say whose it is, so its account is {stem}; --account sets another"
    )
    return fields.name(stem, "the export's name")
