"""What can be checked of docker-compose.yml with no Docker engine."""

from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from lowtide.cli import app
from lowtide.settings import Settings

SERVICES = yaml.safe_load((Path(__file__).parents[3] / "docker-compose.yml").read_text())[
    "services"
]


def test_ports_are_on_loopback_and_the_password_has_no_default():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)
    password = SERVICES["postgres"]["environment"]["POSTGRES_PASSWORD"]
    assert password.startswith("${POSTGRES_PASSWORD:?")


@pytest.mark.parametrize("name", [name for name in SERVICES if "build" in SERVICES[name]])
def test_each_command_and_setting_exists(name):
    service = SERVICES[name]
    assert CliRunner().invoke(app, [*service["command"], "--help"]).exit_code == 0
    for variable in service["environment"].keys() - {"PGPASSWORD"}:
        assert variable.removeprefix("LOWTIDE_").lower() in Settings.model_fields
