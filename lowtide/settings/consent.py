"""Settings for consent and erasure."""

from pathlib import Path

from pydantic import BaseModel, Field


class ConsentSettings(BaseModel):
    withdrawals: Path | None = Field(
        None,
        description="The folder of keyed hashes that keeps withdrawn people out of a restored "
        "database. By default `withdrawals` in the home. Every host must see the same one.",
    )
    consent_warning_days: int = Field(
        14, ge=1, le=365, description="How long before consent ends the operator is told."
    )
