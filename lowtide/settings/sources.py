"""Settings for the live sources."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, ValidationInfo, field_validator


class SourceSettings(BaseModel):
    poll_seconds: float = Field(
        300, ge=1, le=86_400, description="How often a Bluesky or X handle is polled."
    )
    mastodon_poll_seconds: float = Field(
        120, ge=1, le=86_400, description="The same for Mastodon, where its rate limit allows."
    )
    recheck_hours: float = Field(
        6,
        gt=0,
        le=672,
        description="How often a Bluesky or Mastodon window is read again for edits and deletions.",
    )
    x_recheck_hours: float = Field(
        23, gt=0, le=672, description="The same for X, which bills each post that is read again."
    )
    source_wait_minutes: float = Field(
        20,
        ge=0,
        le=1440,
        description="The longest that a post waits for the person's earlier posts to be read.",
    )
    source_timeout_seconds: float = Field(
        20, ge=0.1, le=600, description="The time allowed for one request to a platform."
    )
    source_silence_seconds: float = Field(
        40, ge=0.1, le=3600, description="A stream with no keep-alive for this long is replaced."
    )
    source_ca_file: Path | None = Field(
        None, description="PEM certificates to trust for the platforms, in place of the usual ones."
    )

    bluesky_api_url: str = Field("https://public.api.bsky.app", description="Bluesky's public API.")
    jetstream_url: str = Field(
        "wss://jetstream2.us-east.bsky.network",
        description="A Jetstream server, without `/subscribe`.",
    )
    mastodon_private_servers: str = Field(
        "", description="Mastodon servers that may have a private address, as `name,name`."
    )
    x_bearer_token: SecretStr | None = Field(
        None, description="Your X app's token. X also needs `lowtide sources approve`."
    )
    x_api_url: str = Field("https://api.x.com", description="X's API.")
    x_replies: bool = Field(
        False, description="Collect who replies to the person on X, for the network measures."
    )
    x_rule_characters: int = Field(
        1024, ge=64, le=2048, description="The longest stream rule that your X plan allows."
    )

    @field_validator("bluesky_api_url", "jetstream_url", "x_api_url")
    @classmethod
    def _secure_url(cls, url: str, info: ValidationInfo) -> str:
        from alerts.urls import is_loopback

        plain = "ws" if info.field_name == "jetstream_url" else "http"
        parts = urlsplit(url)
        host = parts.hostname or ""
        secure = parts.scheme == plain + "s" or (parts.scheme == plain and is_loopback(host))
        if not (secure and host and parts.port != 0) or re.search(r"[\s?#@]", url):
            raise ValueError(f"give a plain {plain}s:// URL; {plain}:// is for loopback only")
        return url.rstrip("/")

    @field_validator("x_bearer_token")
    @classmethod
    def _token(cls, token: SecretStr | None) -> SecretStr | None:
        if not token or not (value := token.get_secret_value().strip()):
            return None
        if not re.fullmatch(r"[!-~]+", value):
            raise ValueError("give the token alone, without the word Bearer")
        return SecretStr(value)
