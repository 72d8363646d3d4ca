"""The posts and reply edges of each window, read and written in bulk."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple

from store.database import Connection, copy_rows, fetch_binary
from store.timelines import DAY_ZERO

Key = tuple[int, str]
"""An account's id, and the id of one of its posts or edges."""


class StoredPost(NamedTuple):
    account_id: int
    id: str
    created_at: datetime
    day: date | None = None
    edited_at: datetime | None = None
    reply_to: int | None = None
    followers: int | None = None
    following: int | None = None
    repost: bool = False
    urgent: bool = False
    source: str | None = None
    lang: str | None = None
    text: str | None = None
    """None for the tombstone of a deletion."""
    reading: bytes | None = None


class StoredEdge(NamedTuple):
    account_id: int
    id: str
    created_at: datetime
    day: date
    sender: int
    recipient: int


class Version(NamedTuple):
    """What is already held under a key."""

    day: int | None
    edited_at: datetime | None
    deleted: bool


_POST_TYPES = (
    *("int8", "text", "timestamptz", "date", "timestamptz", "int8", "int4", "int4"),
    *("bool", "bool", "text", "text", "text", "bytea"),
)
_POST = dict(zip(StoredPost._fields, _POST_TYPES, strict=True))
_EDGE_TYPES = ("int8", "text", "timestamptz", "date", "int8", "int8")
_EDGE = dict(zip(StoredEdge._fields, _EDGE_TYPES, strict=True))
_KEYS = "unnest(%b::bigint[], %b::text[]) AS k(key_account, key_id)"
_MATCH = "account_id = key_account AND id = key_id"


def versions(connection: Connection, keys: Collection[Key]) -> dict[Key, Version]:
    query = f"""
        SELECT key_account, key_id, held.* FROM {_KEYS}, LATERAL (
            SELECT day - {DAY_ZERO}, edited_at, text IS NULL FROM posts WHERE {_MATCH}
            UNION ALL SELECT day - {DAY_ZERO}, NULL, false FROM edges WHERE {_MATCH}
            LIMIT 1
        ) held
    """
    return {row[:2]: Version(*row[2:]) for row in fetch_binary(connection, query, *_unzip(keys))}


def insert(
    connection: Connection, posts: Sequence[StoredPost], edges: Sequence[StoredEdge]
) -> None:
    if posts:
        copy_rows(connection, "posts", _POST, posts)
    if edges:
        copy_rows(connection, "edges", _EDGE, edges)


def take(
    connection: Connection, keys: Collection[Key]
) -> tuple[list[StoredPost], list[StoredEdge]]:
    """Delete posts and edges by key, and return them."""
    return _take(connection, f"USING {_KEYS} WHERE {_MATCH}", *_unzip(keys))


def take_all(
    connection: Connection, account_ids: Collection[int]
) -> tuple[list[StoredPost], list[StoredEdge]]:
    """Delete all that these accounts have, tombstones included, and return it."""
    return _take(connection, "WHERE account_id = ANY(%b::bigint[])", list(account_ids))


def _take(
    connection: Connection, which: str, *values: object
) -> tuple[list[StoredPost], list[StoredEdge]]:
    posts, edges = (
        fetch_binary(connection, f"DELETE FROM {table} {which} RETURNING {','.join(row)}", *values)
        for table, row in (("posts", _POST), ("edges", _EDGE))
    )
    return [StoredPost(*row) for row in posts], [StoredEdge(*row) for row in edges]


def texts_between(
    connection: Connection, account_id: int, first_day: int, last_day: int
) -> list[tuple[int, str, bytes]]:
    """The day, text and reading of each post on these days, oldest first."""
    query = f"""
        SELECT day - {DAY_ZERO}, text, reading FROM posts
        WHERE account_id = %b AND text IS NOT NULL AND day - {DAY_ZERO} BETWEEN %b AND %b
        ORDER BY day, created_at, id
    """
    return fetch_binary(connection, query, account_id, first_day, last_day)


def reply_graphs(
    connection: Connection, days: Collection[tuple[int, int]]
) -> dict[tuple[int, int], list[tuple[int, int]]]:
    """Every reply, the account's own too, of each (account, day) with one by someone else."""
    query = f"""
        SELECT key_account, key_day, replies.*
        FROM unnest(%b::bigint[], %b::int[]) AS k(key_account, key_day), LATERAL (
            SELECT FROM edges WHERE account_id = key_account AND day = {DAY_ZERO} + key_day LIMIT 1
        ) has_graph, LATERAL (
            SELECT sender, recipient FROM edges
            WHERE account_id = key_account AND day = {DAY_ZERO} + key_day
            UNION ALL SELECT 0, reply_to FROM posts
            WHERE account_id = key_account AND day = {DAY_ZERO} + key_day AND reply_to IS NOT NULL
            OFFSET 0
        ) replies
    """
    graphs: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for row in fetch_binary(connection, query, *_unzip(days)):
        graphs.setdefault(row[:2], []).append(row[2:])
    return graphs


def drop_before(connection: Connection, first_kept: dict[int, int]) -> None:
    """Delete each account's posts, edges and day rows from before its given day."""
    for table in ("posts", "edges", "days"):
        query = f"""
            DELETE FROM {table} WHERE ctid = ANY(ARRAY(
                SELECT old.ctid FROM unnest(%b::bigint[], %b::int[]) AS k(key_account, kept),
                LATERAL (
                    SELECT ctid FROM {table}
                    WHERE account_id = key_account AND day < {DAY_ZERO} + kept OFFSET 0
                ) old
            ))
        """
        fetch_binary(connection, query, list(first_kept), list(first_kept.values()))


def _unzip(pairs: Iterable[tuple[object, object]]) -> list[list[object]]:
    return [list(column) for column in zip(*pairs, strict=True)] or [[], []]
