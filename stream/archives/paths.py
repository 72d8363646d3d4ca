"""From the paths that a user names to the events of every file in them."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from detectors.records.errors import LowtideError
from detectors.records.events import Event
from stream import sheets
from stream.archives import exports, formats, members
from stream.archives.members import Member
from stream.archives.reading import Reading

_WORKBOOK_PARTS = ("workbook.xml", "content.xml")


def read_paths(paths: Sequence[Path], scratch: Path, reading: Reading) -> Iterator[Event]:
    """Every path must hold an event. Inside a folder, other files are noted and passed over."""
    any_read, why_not = False, "No archive was named."
    for path in paths:
        walk = _Walk(scratch, reading)
        yield from walk.read_path(path)
        any_read |= walk.any_read
        if not walk.any_read:
            name = members.on_disk(path).path
            why_not = f"No posts could be read from {name}: {walk.why_not}."
            if not walk.rest_of_export:
                raise LowtideError(why_not)
    if not any_read:
        raise LowtideError(why_not)


class _Walk:
    """One named path, and the best account so far of why it has given nothing."""

    def __init__(self, scratch: Path, reading: Reading) -> None:
        self._scratch, self._reading = scratch, reading
        self.any_read = False
        self.rest_of_export = False
        self.why_not = "it has no file of posts, such as data/tweets.js, outbox.json or a .jsonl"
        self._explained = False

    def read_path(self, path: Path) -> Iterator[Event]:
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where it may not look
            path = path.resolve()
            return self._read_all(members.in_folder(path), PurePosixPath(path), depth=1)
        return self._read(members.on_disk(path), exports.companions(path), depth=0)

    def _read_all(self, found: list[Member], root: PurePosixPath, depth: int) -> Iterator[Event]:
        folders: defaultdict[PurePosixPath, list[Member]] = defaultdict(list)
        for member in found:
            folders[member.path.parent].append(member)
        unopened = sum(not exports.is_companion(member.path) for member in found)
        for folder in folders.values():
            for member in exports.worth_opening(folder, root):
                unopened -= not exports.is_companion(member.path)
                yield from self._read(member, folder, depth)
        if unopened:
            self._reading.report.note(
                f"{root} has media, hidden or private files that were not opened ({unopened:,})"
            )

    def _read(self, member: Member, beside: Sequence[Member], depth: int) -> Iterator[Event]:
        reading = self._reading.of(str(member.path))
        try:
            with members.opened(member) as file:
                if file.is_container:
                    yield from self._read_container(file, depth)
                    return
                events = formats.read_file(file, beside, reading)
                for event in events:
                    reading.any_read = self.any_read = True
                    yield event
                    break
                yield from events
        except formats.NotPosts as error:
            reading.report.note(f"{member.path} was not read: {error}")
            self.rest_of_export = not depth and isinstance(error, formats.RestOfExport)
            if not self._explained:
                self.why_not = f"{member.path.name} was not read: {error}" if depth else str(error)
            return
        reading.finish()
        if not reading.any_read and not self._explained:
            self._explained = bool(reading.first_skipped)
            self.why_not = reading.why_nothing()

    def _read_container(self, file: members.Opened, depth: int) -> Iterator[Event]:
        if depth >= members.MAX_LAYERS:
            raise LowtideError(f"{file.path} is packed too many levels deep; unpack it yourself.")
        with members.inside(file, self._scratch) as found:
            if any(member.path.name in _WORKBOOK_PARTS for member in found):
                raise formats.NotPosts(sheets.WORKBOOK)
            yield from self._read_all(found, file.path, depth + 1)
