"""The reply network around one person on one day (De Choudhury et al. 2013).

Two people are neighbours when each replied to the other that day. The ego graph is the person,
their neighbours and their neighbours' neighbours.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

_EGO = 0


def measure(edges: Sequence[tuple[int, int]]) -> NDArray[np.float32]:
    """`NETWORK_MEASURES` from directed (sender, recipient) replies, where node 0 is the account.

    A mean over no one is NaN. Replies to oneself are ignored.
    """
    replies = Counter((sender, to) for sender, to in edges if sender != to)
    received: Counter[int] = Counter()
    neighbours: defaultdict[int, set[int]] = defaultdict(set)
    for (sender, to), count in replies.items():
        received[to] += count
        if (to, sender) in replies:
            neighbours[sender].add(to)

    near = neighbours[_EGO]
    others = near.union(*(neighbours[node] for node in near)) - {_EGO}
    links = len(near) + sum(len(neighbours[node] & others) for node in others) / 2
    shared = {node: len(neighbours[node] & near) for node in near}
    pairs = len(near) * (len(near) - 1)
    return np.array(
        [
            _mean([replies[to, sender] / n for (sender, to), n in replies.items() if to == _EGO]),
            _mean([received[_EGO] / received[node] for node in near]),
            links / (len(others) + 1),
            sum(shared.values()) / pairs if pairs else 0,
            len(others),
            _mean([n / (len(near) + len(neighbours[node]) - n) for node, n in shared.items()]),
            _components(others, neighbours),
        ],
        np.float32,
    )


def _mean(values: list[float]) -> float:
    return fmean(values) if values else math.nan


def _components(nodes: set[int], neighbours: Mapping[int, set[int]]) -> int:
    unseen, count = set(nodes), 0
    for start in nodes:
        if start in unseen:
            count += 1
            unseen.remove(start)
            frontier = [start]
            while frontier:
                reached = neighbours[frontier.pop()] & unseen
                unseen -= reached
                frontier += reached
    return count
