"""A photo's way through the service stays short enough to follow."""

import sys
import threading
from pathlib import Path

import app
from harness.portraits import portrait_file
from tests.calls import ok, send

APP = Path(app.__file__).parent
# These read the request and log it.
HTTP = ("api/", "schemas/", "host/logs.py")


def test_identify_enters_at_most_25_files_below_http(start):
    entered, is_tracing = set(), threading.Event()

    def note(frame, event, argument):
        name = frame.f_code.co_filename
        is_own = name.startswith(str(APP)) and threading.current_thread().name != "housekeeper"
        if is_tracing.is_set() and is_own:
            entered.add(Path(name).relative_to(APP).as_posix())

    threading.settrace(note)
    try:
        http, photo = start(), portrait_file("grace").read_bytes()
        ok(send(http, "/enroll", photo, person_id="grace"), 201)
        ok(send(http, "/identify", photo))
        is_tracing.set()
        assert ok(send(http, "/identify", photo))["match"]
        is_tracing.clear()
    finally:
        threading.settrace(sys.gettrace())
    below = sorted(name for name in entered if not name.startswith(HTTP))
    assert "services/pipeline.py" in below
    assert len(below) <= 25, below
