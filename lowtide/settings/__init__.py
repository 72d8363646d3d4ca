"""The one settings object: `LOWTIDE_*` variables over a TOML file, over the defaults."""

import os
import tomllib
from pathlib import Path

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from detectors.records.errors import LowtideError
from lowtide.settings.alerts import AlertSettings
from lowtide.settings.consent import ConsentSettings
from lowtide.settings.console import ConsoleSettings
from lowtide.settings.service import ServiceSettings
from lowtide.settings.sources import SourceSettings

_DEFAULT_HOME = "~/.local/share/lowtide"


class Settings(
    AlertSettings, ConsentSettings, ConsoleSettings, ServiceSettings, SourceSettings, BaseSettings
):
    model_config = SettingsConfigDict(
        env_prefix="LOWTIDE_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    home: Path = Field(Path(_DEFAULT_HOME), description="The folder that holds all state.")
    database_url: SecretStr | None = Field(
        None, description="A Postgres 15+ server to use in place of the embedded one."
    )
    device: str | None = Field(
        None, description="`cpu`, `cuda` or `cuda:N`. By default CUDA where there is one."
    )
    lexicons: Path | None = Field(
        None, description="Your own LIWC `.dic` or norms file, in place of the built-in lists."
    )

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @property
    def scratch(self) -> Path:
        """The private folder for temporary files."""
        return self.folder("scratch")

    def folder(self, name: str) -> Path:
        """A folder under `home` that only this user can open, made on first use."""
        folder = self.home / name
        try:
            for each in (self.home, folder):
                each.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise LowtideError(
                f"Cannot make {folder}: {error.strerror}. Set LOWTIDE_HOME to a folder of yours."
            ) from None
        return folder


def load_settings() -> Settings:
    """Read the environment and the file `LOWTIDE_CONFIG`, or else lowtide.toml in the home."""
    named = os.environ.get("LOWTIDE_CONFIG")
    home = Path(os.environ.get("LOWTIDE_HOME") or _DEFAULT_HOME)
    file = (Path(named) if named else home / "lowtide.toml").expanduser()
    try:
        found = named or file.exists()
        return Settings(**(tomllib.loads(file.read_text(encoding="utf-8-sig")) if found else {}))
    except ValidationError as error:
        # Values are left out: one may be a secret.
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc'])) or 'settings'}: "
            + ("no such setting" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
        )
        raise LowtideError(f"Check the LOWTIDE_* variables and {file}. {problems}") from None
    except SettingsError as error:
        raise LowtideError(f"Check the LOWTIDE_* variables: {error}") from None
    except (OSError, ValueError) as error:
        raise LowtideError(f"Cannot read the settings in {file}: {error}") from None
