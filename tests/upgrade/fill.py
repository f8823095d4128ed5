"""Fill databases through a past release, and note what it answered: fill.py DATA NAME=URL...

This runs on that release's code, so it may import nothing of the present one. For each database it leaves
NAME.lbph, an export, and NAME.json, the notes, in the working directory.
"""

import hashlib
import inspect
import json
import os
import sys
from pathlib import Path
from urllib.parse import quote

from fastapi.testclient import TestClient

import app
from app.cli.main import cli
from app.main import create_app
from app.services import access
from app.settings import Settings

IS_FIRST_RELEASE = app.__version__ == "0.1.0"
# Later releases give nobody new an id that a proxy might tidy.
IDS = ["ann", "a/../b" if IS_FIRST_RELEASE else "a/b", "José 李", "007"]
METADATA = {"desk": 7, "é": [None, 1.5, {"big": 2**65}]}
# This value of LBPH_THRESHOLD would let strangers in under any weights.
LOOSE_SETTING = 1.2
# Each has its settings, its set of faces, and whether those are to be detected.
COLLECTIONS = {
    "default": (None, "caltech", True),
    "fixed": ({"threshold": 0.5, "verify_target": 0.01}, "caltech", True),
    "classic": ({"profile": "classic", "radius": 2}, "caltech", True),
    "no-crops": ({"profile": "classic", "keep_faces": False, "threshold": 75}, "orl", False),
}


def fill_collection(http, name, settings, folder, detect):
    def send(route, photos, **options):
        files = [("image", photo.read_bytes()) for photo in photos]
        return http.post(route, files=files, data={"collection": name, "detect": detect, **options}).json()

    if settings:
        http.post("/collections", json={"name": name, **settings})
    sets = [sorted(person.iterdir()) for person in sorted(folder.iterdir())]
    send("/enroll", sets[-1][:1], person_id="erased", force=True)
    send("/enroll", sets[0][:1], person_id=IDS[0], force=True, metadata=json.dumps(METADATA))
    send("/enroll", sets[1][:1], person_id=IDS[1], force=True, expires_at="2999-01-01T00:00Z")
    for person_id, photos in zip(IDS, sets, strict=False):
        send("/enroll", photos[:3], person_id=person_id, force=True)
    query = {"collection": name}
    http.delete("/people/erased", params=query)
    ids, events = list(IDS), None
    if not IS_FIRST_RELEASE and name == "classic":
        http.patch(f"/collections/{name}", json={"history_days": 30, "keep_misses_hours": 24})
        send("/enroll", sets[-2][:1], person_id="suspended", force=True)
        http.patch("/people/suspended", params=query, json={"active": False})
        ids.append("suspended")
        distance = send("/identify", sets[0][3:4], source="Tür")["distance"]
        send("/identify", sets[0][3:4], source="back", threshold=0.9 * distance)
    if app.__version__ not in ("0.1.0", "0.2.0") and name == "fixed":
        http.patch(f"/collections/{name}", json={"timezone": "Asia/Kolkata", "visit_gap_seconds": 90})
    probes = [(owner, photo) for owner, photos in zip(IDS, sets, strict=False) for photo in photos[3:5]]
    probes += [(None, photos[0]) for photos in sets[len(IDS) : len(IDS) + 6]]
    probes = [
        {"photo": str(photo), "owner": owner, "named": send("/identify", [photo])["person_id"]}
        for owner, photo in probes
    ]
    if "suspended" in ids:
        events = http.get("/events", params=query | {"action": "identify"}).json()["items"]
    people = [http.get(f"/people/{quote(person_id, safe='')}", params=query).json() for person_id in ids]
    crops = {
        sample["sample_id"]: http.get(f"/samples/{sample['sample_id']}/face", params=query).content
        for person in people
        for sample in person["samples"]
        if sample["has_face"]
    }
    return {
        "collection": http.get(f"/collections/{name}").json(),
        "people": people,
        "crops": {sample_id: hashlib.sha256(crop).hexdigest() for sample_id, crop in crops.items()},
        "detect": detect,
        "probes": probes,
        "events": events,
    }


def fill(data, name, url):
    service = create_app(Settings(database_url=url, api_key="key"))
    # The warm-up would compile kernels that nothing here needs.
    inspect.getmodule(service.state.runtime).warm_up = lambda _: None
    with TestClient(service, headers={"X-API-Key": "key"}) as http:
        http.event_hooks = {"response": [lambda response: response.raise_for_status()]}
        collections = {
            collection: fill_collection(http, collection, settings, data / faces, detect)
            for collection, (settings, faces, detect) in COLLECTIONS.items()
        }
        database = service.state.runtime.service.database
        roles = {"admin": ("admin", None), "kiosk": ("match", "classic"), "revoked": ("admin", None)}
        keys = {use: access.create_key(database, *role) for use, role in roles.items()}
        access.revoke_key(database, keys["revoked"])
        versions = http.get("/info").json()["versions"]
    with TestClient(create_app(Settings(database_url=url, threshold=LOOSE_SETTING))):
        pass
    os.environ["LBPH_DATABASE_URL"] = url
    cli(["export", f"{name}.lbph"], standalone_mode=False)
    notes = {
        "collections": collections,
        "keys": keys,
        "pipeline": versions["robust"],
        "setting": LOOSE_SETTING,
    }
    Path(f"{name}.json").write_text(json.dumps(notes))


if __name__ == "__main__":
    assert Path(app.__file__).is_relative_to(os.environ["PYTHONPATH"])
    for database in sys.argv[2:]:
        fill(Path(sys.argv[1]), *database.split("=", 1))
