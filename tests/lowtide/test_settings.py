import re
from pathlib import Path

import pytest

from detectors.records.errors import LowtideError
from lowtide.settings import Settings, load_settings


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("LOWTIDE_HOME", str(tmp_path))
    return tmp_path / "lowtide.toml"


def test_the_environment_wins_over_the_file(file, monkeypatch):
    file.write_text('\ufeffdevice = "cuda"\ndatabase_url = "postgresql://u:hunter2@h/d"\n')
    monkeypatch.setenv("LOWTIDE_DEVICE", "cpu")
    settings = load_settings()
    assert settings.device == "cpu"
    assert settings.database_url.get_secret_value() == "postgresql://u:hunter2@h/d"
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('databse_url = "hunter2"', "databse_url: no such setting"),
        ('device = ["hunter2"]', "device: Input should be a valid string"),
        ("device = hunter2", "line 1"),
    ],
)
def test_a_mistake_is_named_and_its_value_is_not(file, content, message):
    file.write_text(content)
    with pytest.raises(LowtideError, match=message) as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


def test_a_named_file_must_exist(file, monkeypatch):
    monkeypatch.setenv("LOWTIDE_CONFIG", str(file))
    with pytest.raises(LowtideError, match="No such file"):
        load_settings()


def test_every_setting_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    documented = dict(re.findall(r"^\| `([a-z_]+)` \|[^|]*\| (.*) \|$", manual, re.MULTILINE))
    assert documented == {name: field.description for name, field in Settings.model_fields.items()}
