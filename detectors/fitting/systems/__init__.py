"""The systems that can be fitted on a labelled cohort. Each module has a `SYSTEM`."""

from importlib import import_module
from typing import TYPE_CHECKING

from detectors.records.errors import LowtideError

if TYPE_CHECKING:
    from detectors.fitting.systems.system import System

NAMES = ("behaviour", "phq9", "mood2content", "depressionnet", "words", "ensemble")


def find(name: str) -> tuple["System", str | None]:
    """The system and the variant that `SYSTEM` or `SYSTEM:VARIANT` names."""
    base, _, variant = name.partition(":")
    if base not in NAMES:
        raise LowtideError(f"There is no system {base!r}. Choose from {', '.join(NAMES)}.")
    system: System = import_module(f"{__name__}.{base}").SYSTEM
    if variant and variant not in system.variants:
        known = ", ".join(system.variants) or "none"
        raise LowtideError(f"{base} has no variant {variant!r}. Its variants: {known}.")
    return system, variant or None
