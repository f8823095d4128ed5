"""Record real replies as the OpenAPI schema's examples: python -m tests.api.record_replies."""

import json
import tempfile
from collections import defaultdict
from contextlib import closing
from unittest.mock import patch

from fastapi.testclient import TestClient

from app.api.openapi import REPLIES_FILE
from app.main import create_app
from app.schemas.collections import CollectionChange
from app.services.api_keys import ADMIN, create_key
from app.services.collections import change_collection
from app.settings import Settings
from app.storage.database import Database
from harness.data import photos_by_person
from harness.servers import free_port
from tests.calls import send
from tests.console.photos import photo
from tests.pictures import blank

_LISTED = 3


def record(folder):
    """Return replies by operation, then by error code or "ok". Those of "any" do not depend on the route."""
    replies = defaultdict(dict)

    def keep(operation, response):
        body = json.loads(response.text, parse_float=lambda digits: float(f"{float(digits):.4g}"))
        replies[operation][body["code"] if response.is_error else "ok"] = _shortened(body)
        return body

    database_url = f"sqlite:///{folder}/lbph.db"
    app = create_app(Settings(database_url=database_url, model_dir=folder, log_level="error"))
    with TestClient(app) as http:
        database = app.state.runtime.service.database
        http.headers["X-API-Key"] = create_key(database, "admin", None)
        kiosk = {"X-API-Key": create_key(database, "enroll", None)}
        _use_it(http, kiosk, keep)
        _provoke_errors(http, kiosk, keep)
        _change_profiles(http, keep)
    assert "ok" not in replies["any"], "a request that should fail was served"
    return replies


def _shortened(body):
    """Leave out the pictures, since they show a face, and all but a few rows of a long table."""
    for name, value in body.items():
        if isinstance(value, str) and value.startswith("data:"):
            body[name] = value[:33] + "..."
        if name == "table":
            body[name] = value[:: max(1, len(value) // _LISTED)]
    return body


def _use_it(http, kiosk, keep):
    ann, bob, stranger = list(photos_by_person("caltech").values())[2:5]
    visit = ann[3]
    keep("enroll", send(http, "/enroll", *ann[:3], person_id="ann", metadata='{"team": "lab"}'))
    send(http, "/enroll", *bob[:3], person_id="bob")
    keep("enroll", send(http, "/enroll", ann[0], person_id="cy"))
    keep("enroll", send(http, "/enroll", stranger[0], person_id="ann"))
    keep("enroll", send(http, "/enroll", photo(0, 1), person_id="cy"))
    keep("enroll", send(http, "/enroll", blank(), person_id="cy", detect=False))
    keep("detect", send(http, "/detect", visit))
    for image in (visit.read_bytes(), blank()):
        keep("identify", send(http, "/identify", image))
        keep("compare", http.post("/compare", files={"image_a": ann[0].read_bytes(), "image_b": image}))
        for operation in ("verify", "explain"):
            keep(operation, send(http, f"/{operation}", image, person_id="ann"))
    keep("enroll", send(http, "/enroll", blank(), person_id="cy"))
    for operation in ("verify", "explain"):
        keep(operation, send(http, f"/{operation}", visit, person_id="nobody"))
    for _ in range(20):
        if (response := send(http, "/verify", stranger[0], person_id="ann", headers=kiosk)).is_error:
            keep("verify", response)
            keep("enroll", send(http, "/enroll", stranger[0], person_id="ann", headers=kiosk))
            break

    for operation, request, *body in [
        ("list_people", "GET /people"),
        ("get_person", "GET /people/ann"),
        ("get_person", "GET /people/nobody"),
        ("change_person", "PATCH /people/ann", {"metadata": {"team": "lab"}}),
        ("change_person", "PATCH /people/ann", {"person_id": "bob"}),
        ("change_person", "PATCH /people/nobody", {}),
        ("merge_person", "POST /people/ann/merge", {"from": "nobody"}),
        ("export_person", "GET /people/nobody/export"),
        ("erase_person", "DELETE /people/nobody"),
        ("erase_sample", "DELETE /samples/0"),
        ("get_sample_face", "GET /samples/0/face"),
        ("create_collection", "POST /collections", {"name": "visitors"}),
        ("create_collection", "POST /collections", {"name": "visitors"}),
        ("list_collections", "GET /collections"),
        ("get_collection", "GET /collections/default"),
        ("change_collection", "PATCH /collections/default", {"threshold": None}),
        ("erase_collection", "DELETE /collections/default"),
        ("calibrate", "POST /collections/default/calibrate"),
        ("audit", "GET /collections/default/audit"),
        ("merge_person", "POST /people/ann/merge", {"from": "bob"}),
        ("healthz", "GET /healthz"),
        ("readyz", "GET /readyz"),
        ("info", "GET /info"),
    ]:
        keep(operation, http.request(*request.split(), json=body[0] if body else None))
    for operation, request, body in [
        ("change_person", "PATCH /people/ann", {}),
        ("merge_person", "POST /people/ann/merge", {"from": "bob"}),
        ("erase_person", "DELETE /people/ann", None),
        ("change_collection", "PATCH /collections/default", {}),
        ("erase_collection", "DELETE /collections/default", None),
    ]:
        keep(operation, http.request(*request.split(), json=body, headers={"If-Match": '"stale"'}))
    _use_history(http, ann[4], keep)
    http.patch("/people/ann", json={"active": False})
    keep("enroll", send(http, "/enroll", visit, person_id="ann"))


def _use_history(http, visit, keep):
    http.patch("/collections/default", json={"history_days": 30, "keep_misses_hours": 24})
    distance = send(http, "/identify", visit, source="front door").json()["distance"]
    missed = send(http, "/identify", visit, source="front door", threshold=0.9 * distance).json()["event_id"]
    keep("list_events", http.get("/events"))
    keep("list_attendance", http.get("/attendance"))
    keep("enroll_event", http.post(f"/events/{missed}/enroll", json={"person_id": "ann"}))
    for person_id in ("cy", "ann", "ann"):
        body = {"person_id": person_id, "force": ["face_mismatch"]}
        keep("enroll_event", http.post(f"/events/{missed}/enroll", json=body))
    keep("get_event_face", http.get(f"/events/{missed}/face"))


def _provoke_errors(http, kiosk, keep):
    runtime = http.app.state.runtime
    keep("any", http.get("/people", headers={"X-API-Key": ""}))
    keep("any", http.get("/people", headers=kiosk))
    keep("any", http.get("/people?colection=lab"))
    keep("any", http.get("/people?collection=lab"))
    keep("any", send(http, "/identify", b"%PDF"))
    keep("any", http.post("/identify", content=bytes(runtime.settings.max_request_bytes + 1)))
    keep("any", http.post("/identify", headers={"Content-Encoding": "gzip"}))
    with patch.object(runtime.service.database, "scrub", return_value=False):
        keep("erase_person", http.delete("/people/ann"))
    with patch.object(runtime.settings, "max_queue", 0):
        keep("any", http.get("/people"))
    with patch("starlette.requests.Request.stream", side_effect=TimeoutError):
        keep("any", http.post("/identify"))
    with (
        patch("app.services.people.list_people", side_effect=RuntimeError),
        patch("app.api.serving.observing.log"),
    ):
        keep("any", http.get("/people"))
    with (
        closing(Database(f"postgresql://127.0.0.1:{free_port()}/away")) as away,
        patch.object(runtime.service.database, "connect", away.connect),
    ):
        keep("any", http.get("/people"))
        keep("readyz", http.get("/readyz"))


def _change_profiles(http, keep):
    service = http.app.state.runtime.service
    http.post("/collections", json={"name": "gate"})

    def call_off(*_):
        change_collection(service, ADMIN, "gate", CollectionChange(profile="robust"))

    with patch("app.services.lifecycle.rebuild._Rebuild.stage", call_off):
        keep("change_collection", http.patch("/collections/gate", json={"profile": "classic"}))
    # As on a replica that lacks the file, when another has made the collection.
    with patch("app.services.collections.require_installed"):
        http.post("/collections", json={"name": "badges", "profile": "neural"})
    keep("any", send(http, "/identify", photo(0), collection="badges"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        operations = [
            f' "{operation}": {{\n'
            + ",\n".join(f'  "{code}": {json.dumps(body)}' for code, body in bodies.items())
            + "\n }"
            for operation, bodies in record(scratch).items()
        ]
    REPLIES_FILE.write_text("{\n" + ",\n".join(operations) + "\n}\n")
