"""A model on disk: versioned JSON, safetensors and a card. Nothing is unpickled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import safetensors.torch
from safetensors import SafetensorError
from torch import nn

from detectors.detector import KINDS, AnyDetector, class_of, kind_of
from detectors.records.errors import LowtideError
from detectors.records.scores import Thresholds

FORMAT = 1
MANIFEST = "model.json"
WEIGHTS = "detectors.safetensors"
CARD = "README.md"
READER = "reader"


class ModelError(LowtideError):
    """A model folder that cannot be used."""


@dataclass(frozen=True, kw_only=True)
class Design:
    """All of a model but its reader."""

    name: str
    detectors: Mapping[str, AnyDetector]
    """By name, each after those whose scores it reads."""
    risk: str
    """The detector whose score is the risk. It has no column of its own if it is named `risk`."""
    thresholds: Thresholds
    fitted_on: str
    """The id of the reader that the detectors were fitted on."""
    card: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        names = list(self.detectors)
        if self.risk not in names:
            raise ValueError(f"the risk is to be {self.risk!r}, which is not among the detectors")
        if taken := {"account", "day", "state", "risk"}.intersection(self.columns):
            raise ValueError(f"{min(taken)!r} cannot be the name of a detector's column")
        for place, (name, detector) in enumerate(self.detectors.items()):
            if missing := set(detector.inputs).difference(names[:place]):
                raise ValueError(f"{name!r} reads {min(missing)!r}, which does not come before it")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.detectors if not name == self.risk == "risk")


class _Version(msgspec.Struct):
    format: int


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    kind: str
    settings: dict[str, object]


class _Manifest(msgspec.Struct, forbid_unknown_fields=True):
    format: int
    name: str
    fitted_on: str
    risk: str
    thresholds: Thresholds
    detectors: dict[str, _Entry]


def encode(design: Design) -> tuple[bytes, bytes]:
    """The manifest and the weights."""
    entries = {
        name: _Entry(kind_of(detector), msgspec.to_builtins(detector.settings))
        for name, detector in design.detectors.items()
    }
    manifest = _Manifest(
        FORMAT, design.name, design.fitted_on, design.risk, design.thresholds, entries
    )
    state = nn.ModuleDict(design.detectors).state_dict()
    weights = safetensors.torch.save({key: t.cpu().contiguous() for key, t in state.items()})
    return msgspec.json.format(msgspec.json.encode(manifest)) + b"\n", weights


def write(design: Design, folder: Path) -> None:
    """The manifest goes last, so a folder left half written does not load."""
    manifest, weights = encode(design)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST).unlink(missing_ok=True)
    (folder / WEIGHTS).write_bytes(weights)
    (folder / CARD).write_text(design.card, encoding="utf-8")
    (folder / MANIFEST).write_bytes(manifest)


def read(folder: Path) -> Design:
    if not (folder / MANIFEST).is_file():
        raise ModelError(
            f"{folder} is not a model: it has no {MANIFEST}. Give a folder from `lowtide train`."
        )
    try:
        raw = (folder / MANIFEST).read_bytes()
        if (version := msgspec.json.decode(raw, type=_Version).format) != FORMAT:
            raise ModelError(
                f"The model in {folder} has format {version}, and this lowtide reads {FORMAT}. "
                "Upgrade lowtide, or train the model again."
            )
        manifest = msgspec.json.decode(raw, type=_Manifest)
        detectors = {name: _build(entry) for name, entry in manifest.detectors.items()}
        design = Design(
            name=manifest.name,
            detectors=detectors,
            risk=manifest.risk,
            thresholds=manifest.thresholds,
            fitted_on=manifest.fitted_on,
            card=read_card(folder),
        )
        weights = safetensors.torch.load((folder / WEIGHTS).read_bytes())
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise ValueError("its weights are not all finite")
        nn.ModuleDict(detectors).eval().load_state_dict(weights)
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        raise ModelError(
            f"The model in {folder} is damaged: {error}. Copy it again, or train it again."
        ) from None
    return design


def read_card(folder: Path) -> str:
    return (folder / CARD).read_text(encoding="utf-8") if (folder / CARD).exists() else ""


def _build(entry: _Entry) -> AnyDetector:
    if entry.kind not in KINDS:
        raise ValueError(f"{entry.kind!r} is not a kind of detector ({', '.join(KINDS)})")
    kind = class_of(entry.kind)
    return kind(msgspec.convert(entry.settings, kind.settings_type))
