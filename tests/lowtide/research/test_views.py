import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from lowtide.research.views import summed

COUNTS = np.random.default_rng(0).integers(0, 3, (12, 5)).astype(np.float32)


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)).map(sorted), min_size=1))
def test_spans_that_overlap_or_are_empty_are_summed_as_each_alone(spans):
    found = summed(sparse.csr_array(COUNTS), *np.array(spans).T)
    assert found.toarray().tolist() == [COUNTS[start:stop].sum(0).tolist() for start, stop in spans]
