import mimetypes
import re

from app.api.routes.pages import CONSOLE
from tests.calls import ok, refused


def test_files_are_open_guarded_and_typed_whatever_the_system_guesses(start, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    http = start(api_key="secret")
    types = {"/": "text/html", "/console/main.js": "text/javascript", "/console/styles/base.css": "text/css"}
    for path, media_type in types.items():
        response = http.get(path)
        assert response.headers["content-type"] == f"{media_type}; charset=utf-8"
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert http.get(path, headers={"if-none-match": response.headers["etag"]}).status_code == 304
    for path in ("/console/absent.js", "/console/index.html", "/console/", "/console/%2e%2e/main.py"):
        refused(http.get(path), 404, "not_found")
    refused(http.post("/"), 405, "method_not_allowed")
    assert not [path for path in ok(http.get("/openapi.json"))["paths"] if re.match("/$|/console", path)]


def test_no_script_writes_markup_or_keeps_anything_beyond_the_tab():
    for script in CONSOLE.rglob("*.js"):
        source = script.read_text(encoding="utf-8")
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|localStorage|cookie", source), script
