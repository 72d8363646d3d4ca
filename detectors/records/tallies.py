"""The columns of a post's row, and so of a day's.

Every column adds over a day. What the reader says is kept as a smooth sum in fixed point and never
as a count of posts over a threshold, so the rounding noise of a device cannot change a state.
"""

import numpy as np
from numpy.typing import NDArray

from detectors.records.days import NETWORK_MEASURES
from detectors.records.readings import SYMPTOMS

TALLY_VERSION = 1
"""Raise it whenever a post would get another row: stored posts are then read again."""

UNIT = 10_000
"""A probability of 1 in fixed point."""
HALF_BITS = 15
"""Follower counts are split into two halves of this many bits."""

HOUR_BINS = tuple(f"hours_{hour:02}" for hour in range(0, 24, 3))
"""Three local hours each. The minute of 06:00 is in `hours_03`, because it is still night."""
NIGHT_BINS = ("hours_21", "hours_00", "hours_03")

STYLES = (
    "first_person",
    "second_person",
    "third_person",
    "impersonal_pronouns",
    "articles",
    "verbs",
    "auxiliary_verbs",
    "adverbs",
    "prepositions",
    "conjunctions",
    "function_words",
    "negation",
    "quantifiers",
    "assent",
    "certainty",
    "tentative",
    "inhibition",
    "inclusive",
    "exclusive",
    "nonfluencies",
    "fillers",
    "swear_words",
)
WORD_LISTS = ("positive_affect", "negative_affect", "depression_terms", "antidepressants", *STYLES)
MOODS = ("negative", "positive", "sadness", "joy")

TALLIES = (
    # Counts of posts. `read` are the person's own English words; `foreign` are in another language.
    "posts",
    "reposts",
    "replies",
    "links",
    "questions",
    "read",
    "foreign",
    *HOUR_BINS,
    "followers_known",
    "followers_high",
    "followers_low",
    "following_known",
    "following_high",
    "following_low",
    # Counts of words.
    "words",
    *WORD_LISTS,
    # `rated` counts the posts that have an activation and a dominance. The rest is in fixed point.
    "rated",
    "activation",
    "dominance",
    *MOODS,
    "related",
    "symptomatic",
    *SYMPTOMS,
)
COLUMN = {name: index for index, name in enumerate(TALLIES)}

MEASURES = (
    "volume",
    "replies",
    "reposts",
    "links",
    "questions",
    "insomnia_index",
    "followers",
    "following",
    *NETWORK_MEASURES,
    "positive_affect",
    "negative_affect",
    "activation",
    "dominance",
    "depression_terms",
    "antidepressants",
    *STYLES,
)
"""The 43 daily measures of De Choudhury et al. (2013)."""

Tallies = NDArray[np.int16] | NDArray[np.int32] | NDArray[np.int64]


def span(names: tuple[str, ...]) -> slice:
    """The columns of a group such as `SYMPTOMS`, which lie side by side."""
    return slice(COLUMN[names[0]], COLUMN[names[-1]] + 1)


def symptom_strengths(tallies: Tallies) -> NDArray[np.float64]:
    """[..., SYMPTOMS]: about how many posts told of each as the writer's own and current."""
    return tallies[..., span(SYMPTOMS)] / UNIT


def symptom_strength(tallies: Tallies) -> NDArray[np.float64]:
    """[...]: the same for any symptom. For one post it lies in 0..1."""
    return tallies[..., COLUMN["symptomatic"]] / UNIT


def urgent_certainty(post: Tallies) -> float:
    """What an urgent alert reports as its risk, from its one post's row."""
    return int(post[COLUMN["self_harm"]]) / UNIT


def posting_hours(tallies: Tallies) -> NDArray[np.int64]:
    """[..., HOUR_BINS]: posts in each three local hours; all zero where the zone is unknown."""
    return tallies[..., span(HOUR_BINS)].astype(np.int64)
