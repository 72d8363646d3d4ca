"""The files of the pretrained model on which a reader is built."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from detectors.reader.folder import Spec
from detectors.records.errors import LowtideError


def cached_file(spec: Spec, name: str) -> Path | None:
    """A file of the base, if it is already on this machine."""
    if (local := Path(spec.base, name)).is_file():
        return local
    cached = try_to_load_from_cache(spec.base, name, revision=spec.revision)
    return Path(cached) if isinstance(cached, str) else None


def base_file(spec: Spec, name: str) -> Path:
    """A file of the base. It is fetched once; after that no request is made."""
    try:
        return cached_file(spec, name) or Path(
            hf_hub_download(spec.base, name, revision=spec.revision)
        )
    except Exception as error:  # the hub passes on whatever its HTTP client raises
        raise unavailable(spec, error) from error


def unavailable(spec: Spec, error: Exception) -> LowtideError:
    """The error for a base that could not be had."""
    return LowtideError(
        f"Could not get the encoder {spec.base} ({type(error).__name__}). It is downloaded once "
        "from Hugging Face: check the name and the connection, or on an offline machine copy in "
        "the cache (HF_HOME) of one that has it."
    )
