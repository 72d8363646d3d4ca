"""The post reader: one pass of an encoder gives each text's embedding, mood and symptoms."""

from detectors.reader.devices import choose_device
from detectors.reader.reader import Reader

__all__ = ["Reader", "choose_device"]
