"""Telling what a file is from its content."""

import re
from collections.abc import Iterator, Sequence

from detectors.records.errors import LowtideError
from detectors.records.events import Event
from stream import sheets
from stream.archives import erisk, json_files, spreadsheet, x_export
from stream.archives.members import Member, Opened
from stream.archives.reading import Reading
from stream.decoding import load_json
from stream.unreadable import Unreadable

_OPENS_A_LIST = re.compile(r"\[\s*[{\]]")
_LINE_OF_JSON = re.compile(r'^[ \t]*\{[ \t]*"', re.MULTILINE)


class NotPosts(LowtideError):
    """The file is in no format that holds posts. The message completes "Not read: ..."."""


class RestOfExport(NotPosts):
    """One of the other files of an export, which a shell pattern names along with the posts."""


def read_file(file: Opened, beside: Sequence[Member], reading: Reading) -> Iterator[Event]:
    """The events of a file that is not a zip or a tar. Raises `NotPosts` before reading any."""
    if why := sheets.why_not_text(file.head):
        raise NotPosts(why)
    head = file.head.decode("utf-8-sig", "replace").lstrip()
    if head.startswith("<") and erisk.ROOT.search(head):
        return erisk.read_subjects(file.stream, reading)
    text = sheets.as_text(file.stream)
    if table := x_export.ASSIGNMENT.match(head):
        if table[1] not in x_export.POST_TABLES:
            raise RestOfExport("it is a part of an X export that holds no posts")
        return x_export.read_posts(text, file.path, beside, reading)
    if head.startswith("{") or _OPENS_A_LIST.match(head):
        if _is_json_lines(head):
            return json_files.read_lines(text, reading)
        outbox = head.startswith("{") and json_files.LIST_INSIDE_OBJECT.search(head)
        after = json_files.LIST_INSIDE_OBJECT if outbox else None
        return json_files.read_document(text, reading, after)
    header = sheets.find_header(file.head, {*reading.field_by_key, *spreadsheet.REDDIT_KEYS})
    missing = spreadsheet.missing_columns(header, reading) if header else []
    if header and not missing:
        return spreadsheet.read_table(text, header, reading)
    if header and spreadsheet.is_reddit_export(header):
        return spreadsheet.read_reddit_export(text, header, file.path, beside, reading)
    # A capture may start in the middle of a line.
    if _LINE_OF_JSON.search(head) or (not head and len(file.head) == sheets.HEAD_BYTES):
        return json_files.read_lines(text, reading)
    # One known word in a line is not a header that lacks the rest.
    if header and sum(map(bool, header.cells)) < 2:
        missing = []
    raise NotPosts(_why_not_a_table(missing) if head else "it is empty")


def _is_json_lines(head: str) -> bool:
    first, _, rest = head.replace("\r", "\n").partition("\n")
    if rest.strip():
        try:
            load_json(first)
        except Unreadable:
            pass
        else:
            return True
    if head.startswith("[") or json_files.LIST_INSIDE_OBJECT.search(head):
        return False
    # An object laid out over many lines goes on with a key, or with an indented element.
    first = first.rstrip()
    return not (
        (first.endswith(("{", ",")) and rest.lstrip().startswith('"'))
        or (first.endswith("[") and rest.lstrip("\n").startswith((" ", "\t")))
    )


def _why_not_a_table(missing: list[str]) -> str:
    if not missing:
        return (
            "it is not JSON, an export of X, Mastodon or Reddit, eRisk XML, or a table with the "
            "columns account, id, created_at and text (--column names others)"
        )
    fixes = [f"name the right one as in --column {missing[-1]}=NAME"]
    if "account" in missing:
        fixes.append("pass --account if it is all one person's")
    if "id" in missing:
        fixes.append("pass --column id= to have ids made up")
    return f"it has no column for {', '.join(missing)}; {', or '.join(fixes)}"
