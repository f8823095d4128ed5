"""A setting that would be ignored stops the start instead."""

from pathlib import Path

import pytest

from app.errors import Refusal
from app.settings import load_settings


@pytest.mark.parametrize(
    "lines",
    [
        "LBPH_API_KEY: hush",
        "LBPH_API_KEY:hush",
        "LBPH_API_KEY:hush==",
        "LBPH_API_KEY hush",
        "LBPH_API_KEY",
        "set LBPH_API_KEY=hush",
        "$env:LBPH_API_KEY=hush",
        'LBPH_API_KEY="hush',
        "LBPH_API_KEY='hush\nOTHER=1'",
        'OTHER="1\nLBPH_API_KEY=hush\nLAST=2"',
        "LBPH_DB_URL=hush",
        "LBPH_KEY=hush",
        "LBPH-API-KEY=hush",
        "LBPH_API_KEY=${HUSH}",
        "LBPH_API_KEY=$HUSH",
        "LBPH_DATABASE_URL=postgresql://db/${HUSH}",
        "LBPH_THREADS=",
        "LBPH_PORT=9000",
    ],
)
def test_a_line_that_would_be_ignored_is_named_and_not_quoted(lines):
    Path(".env").write_text(f"# Settings\nLBPH_THREADS=1\n\n{lines}\n")
    with pytest.raises(Refusal, match=r"^Line 4 of \.env") as refusal:
        load_settings()
    assert "hush" not in refusal.value.detail.lower()


def test_an_unknown_variable_stops_the_start(lbph):
    ended = lbph("migrate", db_url="sqlite:///other.db")
    assert ended.status == 1
    assert "no setting LBPH_DB_URL. Did you mean LBPH_DATABASE_URL?" in ended.err


def test_the_variables_of_kubernetes_and_of_other_programs_pass(monkeypatch):
    for service in ("LBPH", "LBPH_DB", "LBPH_SERVICE"):
        for name in ("SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_HTTP", "PORT", "PORT_80_TCP_ADDR"):
            monkeypatch.setenv(f"{service}_{name}", "1")
    monkeypatch.setenv("LBPH_KEY", "the kiosk example's")
    Path(".env").write_text('PORT=80\nPASSED_ON\nNOTE="two\nlines"\nexport lbph_max_images = "3" # few\n')
    assert load_settings().max_images == 3
    Path(".env").write_text("LBPH_PORT=tcp://10.0.0.1:80\nLBPH_SERVICE_PORT=80\nLBPH_MAX_IMAGES=4")
    assert load_settings().max_images == 4


def test_the_environment_wins_over_the_file_unless_it_is_empty(monkeypatch):
    Path(".env").write_text("LBPH_MAX_IMAGES=3\nLBPH_API_KEY=hush\nLBPH_CORS_ORIGINS=http://a, http://b/")
    monkeypatch.setenv("LBPH_MAX_IMAGES", "4")
    monkeypatch.setenv("LBPH_API_KEY", "")
    read = load_settings()
    assert (read.max_images, read.api_key.get_secret_value()) == (4, "hush")
    assert read.cors_origins == ["http://a", "http://b"] and "threads" not in read.model_fields_set


def test_a_name_without_a_value_does_not_count_as_set():
    Path(".env").write_text("SECRET\nLBPH_API_KEY=${SECRET}")
    with pytest.raises(Refusal, match=r"Line 2 .* not set"):
        load_settings()


def test_a_comment_is_not_the_admin_key():
    Path(".env").write_text("LBPH_API_KEY= # fill this in\n")
    assert load_settings().api_key is None


def test_a_file_in_utf_16_is_not_taken_for_an_empty_one():
    Path(".env").write_text("LBPH_API_KEY=hush", encoding="utf-16-le")
    with pytest.raises(Refusal, match="not UTF-8"):
        load_settings()


def test_variables_line_breaks_and_the_home_folder_are_read_as_meant(monkeypatch):
    monkeypatch.setenv("LBPH_API_KEY", "hush\n")
    monkeypatch.setenv("LBPH_DATABASE_URL", "sqlite:///door.db\n")
    lines = "FEW=3\nLBPH_MAX_IMAGES=${FEW}\nLBPH_THREADS=${UNSET:-2}\nLBPH_MODEL_DIR=~/models\nOTHER=${UNSET}"
    Path(".env").write_text(lines)
    read = load_settings()
    assert (read.api_key.get_secret_value(), read.database_url) == ("hush", "sqlite:///door.db")
    assert (read.max_images, read.threads, read.model_dir) == (3, 2, Path.home() / "models")
