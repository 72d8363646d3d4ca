"""A streaming early-warning monitor for depression.

`replay`, `train` and `evaluate` are the Python API. They are imported on first use, because every
command imports this package and most need none of what they load.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from detectors.records.errors import LowtideError

if TYPE_CHECKING:
    from lowtide.api import evaluate, replay, train

__all__ = ["LowtideError", "evaluate", "replay", "train"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'lowtide' has no attribute {name!r}")
    require_train_extra()
    return getattr(import_module("lowtide.api"), name)


def require_train_extra() -> None:
    if missing := [module for module in ("pandas", "scipy", "sklearn") if not find_spec(module)]:
        raise LowtideError(
            f"This needs lowtide's train extra, and {missing[0]} is not installed. "
            "In lowtide's folder, run: pip install '.[train]'"
        )


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
