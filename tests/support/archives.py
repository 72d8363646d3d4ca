"""Small archives for tests, and reading them to the end."""

import io
import json
import zipfile
from datetime import UTC, datetime
from types import SimpleNamespace

from stream.archives import ReadOptions, open_archives

NOW = datetime(2026, 8, 1, tzinfo=UTC)
AT = datetime(2026, 3, 2, 23, 15, tzinfo=UTC)


def post(id="p1", **changes):
    usual = {"account": "a1", "id": id, "created_at": "2026-03-02T23:15:00Z", "text": "tea"}
    return usual | changes


def tweet(id="1", text="tea", at="Mon Mar 02 23:15:00 +0000 2026", **more):
    return {"id_str": id, "id": id, "full_text": text, "created_at": at, "retweeted": False} | more


def x_file(table, records, part=0):
    return f"window.YTD.{table}.part{part} = {json.dumps(records, indent=2)}"


def jsonl(*records):
    return "".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in records)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_paths(*paths, latest_only=False, **options):
    scratch = paths[0].parent / ".scratch"
    with open_archives(
        paths, now=NOW, scratch=scratch, options=ReadOptions(**options), latest_only=latest_only
    ) as archive:
        events = list(archive)
    assert len(events) == archive.count
    assert {event.account for event in events} == archive.accounts
    return SimpleNamespace(
        events=events,
        ids=[event.id for event in events],
        texts=[getattr(event, "text", None) for event in events],
        faults=[(each.line, each.reason) for each in archive.set_aside],
        **vars(archive),
    )


def read(folder, content, name="archive", **options):
    """Read `content` from a file whose name says nothing of its format."""
    return read_paths(write(folder / name, content), **options)
