"""Describes an exception without its message, which could quote a post or a secret."""

import traceback
from pathlib import Path

from detectors.records.errors import LowtideError


def describe(error: BaseException) -> str:
    """Our own errors in full, since they never quote either; any other by its type and place."""
    if isinstance(error, LowtideError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return type(error).__name__
    place = Path(*Path(frames[-1].filename).parts[-2:])
    return f"{type(error).__name__} at {place}:{frames[-1].lineno}"
