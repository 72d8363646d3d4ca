"""Someone whose every name and post is marked, and searches for those marks."""

from datetime import timedelta
from pathlib import Path

from detectors.records.events import Delete, Post, Reply
from store import backups
from tests.support.people import STATEMENT, query, timeline

MARKER, REF, HANDLE, FORM = "zanzibar4711", "ref-quokka", "wombat_77", "form-numbat"
TRACES = (MARKER, REF, HANDLE, FORM)


def tables_naming(database, trace):
    """Postgres's own statistics are searched too, and so is text that is stored as bytes."""
    with database.transaction() as connection:
        tables = [*backups.layout(connection), "pg_stats"]
    test = "strpos(t::text, :trace) > 0 OR strpos(t::text, :bytes) > 0"
    values = {"trace": trace, "bytes": trace.encode().hex()}
    return {t for t in tables if query(database, f"SELECT 1 FROM {t} t WHERE {test}", **values)}


def files_naming(folder, trace):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if trace.encode() in path.read_bytes()]


def events_of(ref, now):
    start = now.replace(hour=0, minute=0) - timedelta(20)
    posts = timeline(ref, range(20), unwell=range(20), start=start)
    return [
        *(
            Post(ref, f"{HANDLE}/{p.id}", p.created_at, f"{p.text} {MARKER}", lang="en")
            for p in posts
        ),
        Reply(ref, "r1", now - timedelta(minutes=9), "someone", ref),
        Delete(ref, f"{HANDLE}/{posts[-1].id}"),
        Post(ref, "last", now - timedelta(minutes=5), f"{STATEMENT} {MARKER}"),
    ]
