import math
from statistics import fmean

import networkx as nx
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.network import measure

replies = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8), st.booleans()), max_size=30)


def mean(values):
    return fmean(values) if values else math.nan


def reference(edges):
    sent = nx.MultiDiGraph([edge for edge in edges if edge[0] != edge[1]])
    sent.add_node(0)
    ego = nx.ego_graph(nx.DiGraph(sent).to_undirected(reciprocal=True), 0, radius=2)
    return [
        mean([sent.number_of_edges(0, v) / sent.number_of_edges(v, 0) for v in sent.pred[0]]),
        mean([sent.in_degree(0) / sent.in_degree(v) for v in ego[0]]),
        ego.number_of_edges() / len(ego),
        nx.clustering(ego, 0),
        len(ego) - 1,
        mean([share for *_, share in nx.jaccard_coefficient(ego, [(0, v) for v in ego[0]])]),
        nx.number_connected_components(ego.subgraph(set(ego) - {0})),
    ]


@settings(max_examples=200)
@given(replies)
def test_measures_match_networkx(drawn):
    edges = [(a, b) for a, b, _ in drawn] + [(b, a) for a, b, answered in drawn if answered]
    np.testing.assert_allclose(measure(edges), reference(edges), rtol=1e-6)


def test_a_triangle_and_a_tail():
    #  1 - 2
    #   \ /
    #    0 - 3 - 4 - 5      5 is three hops away
    pairs = [(0, 1), (0, 2), (1, 2), (0, 3), (3, 4), (4, 5)]
    edges = pairs + [(b, a) for a, b in pairs] + [(0, 1)]
    expected = [
        (2 + 1 + 1) / 3,
        (3 / 3 + 3 / 2 + 3 / 2) / 3,
        5 / 5,
        1 / 3,
        4,
        (1 / 4 + 1 / 4) / 3,
        2,
    ]
    np.testing.assert_allclose(measure(edges), expected, rtol=1e-6)
