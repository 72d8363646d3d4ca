"""Day rows, stored as packed bytes."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from detectors.records.days import NETWORK_MEASURES, Days
from detectors.records.tallies import TALLIES
from store.database import Connection, fetch_binary
from store.timelines import DAY_ZERO

_NETWORK = len(NETWORK_MEASURES)
_EMBEDDING_START = _NETWORK + len(TALLIES)


def blank(count: int, width: int) -> NDArray[np.int32]:
    """Packed rows for days on which nothing happened, with embeddings of `width`."""
    packed = np.zeros((count, _EMBEDDING_START + width), "<i4")
    unpack(packed).network[:] = np.nan
    return packed


def unpack(packed: NDArray[np.int32]) -> Days:
    """Views of packed rows: writing to them writes to `packed`."""
    return Days(
        tallies=packed[:, _NETWORK:_EMBEDDING_START],
        embedding=packed[:, _EMBEDDING_START:],
        network=packed[:, :_NETWORK].view("<f4"),
    )


def load(
    connection: Connection, account_ids: Collection[int]
) -> tuple[list[tuple[int, int]], NDArray[np.int32]]:
    """The (account, day ordinal) of every row that these accounts have, and the packed rows."""
    query = f"""
        SELECT account_id, day - {DAY_ZERO}, sums FROM days WHERE account_id = ANY(%b::bigint[])
    """
    rows = fetch_binary(connection, query, list(account_ids))
    if not rows:
        return [], blank(0, 0)
    packed = np.frombuffer(b"".join([row[2] for row in rows]), "<i4").reshape(len(rows), -1)
    return [row[:2] for row in rows], packed


def save(
    connection: Connection, keys: Sequence[tuple[int, int]], packed: NDArray[np.int32]
) -> None:
    # One long value, cut up by the server, is much quicker to send than an array of short ones.
    query = f"""
        INSERT INTO days
        SELECT account_id, {DAY_ZERO} + day, substring(%b FROM (n::int - 1) * %b + 1 FOR %b)
        FROM unnest(%b::bigint[], %b::int[]) WITH ORDINALITY AS k(account_id, day, n)
        ON CONFLICT (account_id, day) DO UPDATE SET sums = excluded.sums
    """
    size = packed.shape[1] * packed.itemsize
    accounts, days = [key[0] for key in keys], [key[1] for key in keys]
    fetch_binary(connection, query, packed.tobytes(), size, size, accounts, days)


def clear(connection: Connection, account_ids: Collection[int]) -> None:
    query = "DELETE FROM days WHERE account_id = ANY(%b::bigint[])"
    fetch_binary(connection, query, list(account_ids))
