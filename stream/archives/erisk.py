"""eRisk's XML: a subject's id and their writings."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from typing import IO
from xml.parsers import expat

from detectors.records.events import Event
from stream import fields
from stream.archives.reading import Reading
from stream.decoding import MAX_RECORD, build_post
from stream.platforms import reddit
from stream.platforms.shapes import paragraphs
from stream.unreadable import Unreadable

ROOT = re.compile(r"<INDIVIDUAL[\s>]", re.IGNORECASE)
MAX_DEPTH = 100

_CHUNK_BYTES = 2**20
_FORBIDDEN_IN_XML = bytes(set(range(32)) - set(b"\t\n\r"))


def read_subjects(stream: IO[bytes], reading: Reading) -> Iterator[Event]:
    times = reading.times
    if times.zone is None:
        times = replace(times, zone=UTC)
        reading.report.note("eRisk's times name no zone and are read as UTC; --zone sets another")
    for line, subject, writing in _Parser(reading).writings(stream):
        text = paragraphs(writing.get("TITLE"), writing.get("TEXT"))
        try:
            account = reading.owner("eRisk", subject) if subject else reading.given_account()
            created_at = times.instant(writing.get("DATE"), "DATE")
            # A writing has no id, and the corpus repeats it from chunk to chunk.
            id = fields.made_up_id(created_at.timestamp(), text)
            values = {"account": account, "id": id, "created_at": created_at, "text": text}
            yield build_post(values | {"reply_to": reddit.replied_to(writing.get("TITLE"))}, times)
        except Unreadable as error:
            reading.skip(line, error)


class _Parser:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._expat = expat.ParserCreate()
        self._expat.buffer_text = True
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.EntityDeclHandler = self._refuse_entities
        self._characters: list[str] = []
        self._expat.CharacterDataHandler = self._characters.append
        self._open: list[str] = []
        self._subject = ""
        self._writing: dict[str, str] = {}
        self._line = 0
        self._done: list[tuple[int, str, dict[str, str]]] = []

    def writings(self, stream: IO[bytes]) -> Iterator[tuple[int, str, dict[str, str]]]:
        """The line, the subject and the elements of each writing."""
        since_last = 0
        chunk = stream.read(_CHUNK_BYTES).lstrip()
        while True:
            try:
                self._expat.Parse(chunk.translate(None, _FORBIDDEN_IN_XML), not chunk)
            except expat.ExpatError as error:
                raise self._reading.broken(error.lineno, expat.ErrorString(error.code)) from None
            except (LookupError, ValueError):
                raise self._reading.broken(1, "its encoding is not supported; use UTF-8") from None
            since_last = 0 if self._done else since_last + len(chunk)
            if since_last > MAX_RECORD:
                raise self._broken(f"a writing is over {MAX_RECORD // 2**20} MiB")
            yield from self._done
            self._done.clear()
            if not chunk:
                return
            chunk = stream.read(_CHUNK_BYTES)

    def _start(self, tag: str, _attributes: object) -> None:
        if len(self._open) == MAX_DEPTH:
            raise self._broken(f"it is nested more than {MAX_DEPTH} deep")
        tag = tag.upper()
        # Markup inside a text is dropped, and its characters stay part of the text.
        if self._open[-1:] in (["INDIVIDUAL"], ["WRITING"]):
            self._characters.clear()
        if tag == "INDIVIDUAL":
            self._subject = ""
        elif tag == "WRITING":
            self._writing, self._line = {}, self._expat.CurrentLineNumber
        self._open.append(tag)

    def _end(self, _tag: str) -> None:
        tag = self._open.pop()
        parent = self._open[-1] if self._open else None
        if tag == "WRITING":
            self._done.append((self._line, self._subject, self._writing))
        elif parent == "WRITING":
            self._writing[tag] = "".join(self._characters)
        elif parent == "INDIVIDUAL" and tag == "ID":
            self._subject = "".join(self._characters).strip()
        else:
            return
        self._characters.clear()

    def _refuse_entities(self, *_declaration: object) -> None:
        raise self._broken("it declares entities, which eRisk's files do not")

    def _broken(self, what: str) -> Exception:
        return self._reading.broken(self._expat.CurrentLineNumber, what)
