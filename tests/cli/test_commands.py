"""The smaller commands."""

from pathlib import Path

from harness.servers import free_port
from tests.calls import ok, refused


def test_keys_are_made_listed_and_revoked(database_url, start, lbph):
    made = lbph("keys", "create", "--role", "match", "--collection", "default", database_url=database_url)
    [key] = made.out.splitlines()
    http, headers = start(database_url=database_url), {"X-API-Key": key}
    assert ok(http.get("/info", headers=headers))["caller"] == {"role": "match", "collection": "default"}
    listed = lbph("keys", "list", database_url=database_url).out
    assert key not in listed
    assert lbph("keys", "revoke", listed.splitlines()[1].split()[0], database_url=database_url).status == 0
    refused(http.get("/info", headers=headers), 401, "unauthenticated")
    assert lbph("keys", "revoke", "nothing", database_url=database_url).status == 1
    assert (
        lbph("keys", "create", "--role", "match", "--collection", "no", database_url=database_url).status == 1
    )


def test_an_env_file_from_windows_is_read(lbph):
    Path(".env").write_bytes(
        b"\xef\xbb\xbfLBPH_DATABASE_URL=sqlite:///a%b/faces.db\r\nLBPH_API_KEY=\r\nOTHER=1\r\n"
    )
    assert lbph("migrate").status == 0
    assert Path("a%b/faces.db").stat().st_mode & 0o077 == 0
    Path(".env").write_text("LBPH_PROFILE=classic", encoding="utf-16")
    assert "Save it as UTF-8" in lbph("migrate").err


def test_trouble_is_one_clear_line_without_the_password(lbph):
    away = lbph("migrate", database_url=f"postgres://ann:hu%25sh@127.0.0.1:{free_port()}/faces")
    assert (away.status, "ann:***@" in away.err, "refused" in away.err) == (1, True, True)
    assert "hu%" not in away.err
    assert "LBPH_MAX_IMAGES" in lbph("migrate", max_images="many").err
    assert "Did you mean LBPH_THRESHOLD" in lbph("migrate", treshold=0.3).err
    Path("lbph.db").write_text("not a database, though long enough to have a header " * 10)
    assert "not a database" in lbph("migrate").err
