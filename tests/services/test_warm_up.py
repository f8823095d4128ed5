"""What is slow the first time happens before the first request."""

import subprocess
import sys

from harness.data import shared
from harness.servers import environment

# It runs in a new process, since other tests have loaded kernels into this one.
SCRIPT = """
import sys
from io import BytesIO
from pathlib import Path
from fastapi.testclient import TestClient
from numba.core.registry import CPUDispatcher
from PIL import Image
from app.main import create_app
from app.settings import Settings

def loaded():
    modules = [vars(module) for name, module in list(sys.modules.items()) if name.startswith("app.")]
    kernels = [value for module in modules for value in module.values() if isinstance(value, CPUDispatcher)]
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

with TestClient(create_app(Settings(allow_anonymous=True))) as http:
    before = loaded()
    for profile in ("robust", "classic"):
        http.post("/collections", json={"name": profile, "profile": profile}).raise_for_status()
        for number, photo in enumerate(sorted(Path(sys.argv[1]).glob("*/*"))[::10]):
            fields = {"collection": profile, "person_id": number // 2, "detect": number % 3 > 0}
            for path, more in (("/enroll", {"force": True}), ("/verify", {})):
                http.post(path, params=fields | more, content=photo.read_bytes()).raise_for_status()
        http.post(f"/identify?collection={profile}", content=photo.read_bytes()).raise_for_status()
        http.get(f"/collections/{profile}/audit").raise_for_status()
        http.post(f"/collections/{profile}/calibrate").raise_for_status()
    for size in ((1, 1), (1, 50), (50, 1)):
        Image.new("L", size).save(sliver := BytesIO(), "PNG")
        http.post("/detect?detect=false", content=sliver.getvalue()).raise_for_status()
    assert before and loaded() == before, loaded() - before
"""


def test_no_request_meets_a_kernel_that_the_start_has_not_loaded():
    command = [sys.executable, "-c", SCRIPT, shared("caltech")]
    done = subprocess.run(command, env=environment({}), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
