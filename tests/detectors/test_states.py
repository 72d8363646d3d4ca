import numpy as np
import pytest

from detectors.records.scores import State
from detectors.states import states_of
from tests.detectors.made import window_of

DAILY = list(range(28))


@pytest.mark.parametrize(
    ("days", "end", "tallies", "state"),
    [
        (DAILY, 27, {}, State.SCORED),
        ([0, 0, 1, 1, 2], 2, {}, State.SCORED),
        ([0, 1, 2, 3], 3, {}, State.TOO_LITTLE_DATA),
        ([0] * 20 + [1] * 20, 1, {}, State.TOO_LITTLE_DATA),
        (DAILY, 33, {}, State.SCORED),
        (DAILY, 34, {}, State.QUIET),
        (DAILY, 99, {}, State.QUIET),
        (DAILY, 27, {"read": 0, "reposts": 1}, State.TOO_LITTLE_DATA),
        (DAILY, 27, {"read": np.arange(28) < 15}, State.TOO_LITTLE_DATA),
        (DAILY, 27, {"read": 0, "foreign": 1}, State.UNSUPPORTED_LANGUAGE),
        (DAILY, 27, {"read": [1, 0] * 14, "foreign": [0, 1] * 14}, State.SCORED),
        (
            DAILY,
            27,
            {"read": [1, 0, 0, 0] * 7, "foreign": [0, 1, 1, 1] * 7},
            "unsupported_language",
        ),
    ],
)
def test_state(days, end, tallies, state):
    assert states_of(window_of(days, end, **tallies)) == [state]


def test_only_words_of_the_persons_own_count_as_speaking(model):
    own = np.arange(28) != 26
    assert [model.score(window_of(DAILY, end, read=own)).spoke[0] for end in (25, 26, 27, 28)] == [
        True,
        False,
        True,
        False,
    ]
