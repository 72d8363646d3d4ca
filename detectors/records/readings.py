"""What one pass of the encoder says about each text."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SENTIMENTS = ("negative", "neutral", "positive")
EMOTIONS = ("anger", "joy", "optimism", "sadness")
AFFECTS = ("valence", "arousal", "dominance")
SYMPTOMS = (
    "interest",
    "mood",
    "sleep",
    "energy",
    "appetite",
    "worth",
    "concentration",
    "psychomotor",
    "self_harm",
)

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Readings:
    """A row per text. All but the embedding lie in 0..1."""

    embedding: Floats
    """[n, width], of unit length."""
    sentiment: Floats
    """[n, SENTIMENTS]"""
    emotion: Floats
    """[n, EMOTIONS]"""
    affect: Floats
    """[n, AFFECTS]"""
    related: Floats
    """[n]: the text tells of the writer's own, current depression."""
    symptoms: Floats
    """[n, SYMPTOMS]: the text describes the symptom, in any tense and about anyone."""
    own_symptoms: Floats
    """[n, SYMPTOMS]: `related` times `symptoms`, taken in each piece of a long text apart."""
    urgent: NDArray[np.bool_]
    """[n]: a first-person statement of self-harm."""
