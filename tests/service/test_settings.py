import re
from pathlib import Path

import pytest

from nodulecad.errors import ConfigurationError
from nodulecad.settings import Settings, load_settings


def test_the_environment_overrides_the_file(tmp_path, monkeypatch):
    file = tmp_path / "nodulecad.toml"
    lines = [
        'AE_TITLE = "FILE"',
        "http_port = 9",
        "[[destinations]]",
        'ae_title = "P"',
        'host = "h"',
        "port = 4",
    ]
    file.write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("NODULECAD_HTTP_PORT", "10")
    settings = load_settings(file)
    assert (settings.ae_title, settings.http_port, settings.destinations[0].label) == ("FILE", 10, "P")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("API_KEY", "secret", "NODULECAD_API_KEY is not a setting"),
        ("API_KEYS", "secret", "must be JSON"),
        ("API_KEYS", '[{"name": "a", "key": "secret", "role": "root"}]', "API_KEYS.0.ROLE"),
        ("DESTINATIONS", '[{"ae_title": "PACS"}]', "either ae_title, host and port, or url"),
        ("DESTINATIONS", '[{"url": "http://pacs/a"}, {"url": "http://pacs/b"}]', "same name"),
        ("ALLOWED_ORIGINS", '["*"]', "ALLOWED_ORIGINS"),
        ("AE_TITLE", "A_TITLE_THAT_IS_TOO_LONG", "AE_TITLE"),
    ],
)
def test_a_wrong_setting_is_named_and_its_value_is_not(monkeypatch, name, value, message):
    monkeypatch.setenv(f"NODULECAD_{name}", value)
    with pytest.raises(ConfigurationError, match=message) as raised:
        load_settings()
    assert "secret" not in str(raised.value)


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    assert {name.upper() for name in Settings.model_fields} <= set(re.findall(r"`([A-Z_]+)`", page))


@pytest.mark.parametrize("page", ["pacs.md", "settings.md"])
def test_a_documented_example_needs_only_a_key_and_does_not_start_without_one(tmp_path, page):
    example = re.search(r"```toml(.*?)```", (Path(__file__).parents[2] / "docs" / page).read_text(), re.S)[1]
    (file := tmp_path / "nodulecad.toml").write_text(example)
    with pytest.raises(ConfigurationError, match=r"API_KEYS\.0\.KEY"):
        load_settings(file)
    file.write_text(example.replace('key = ""', 'key = "secret"'))
    load_settings(file).check_listening_is_safe()
