"""The console and the login guide's page lead a person through a turn of the head."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.bursts import turning_head
from harness.data import ROOT
from tests.calls import ok, send
from tests.console.driver import expect

# The camera shows a person who turns as the page tells them to. The frames are ahead, left and right.
OBEDIENT_CAMERA = """
navigator.mediaDevices.getUserMedia = async () => {
  const poses = await Promise.all(FRAMES.map((jpeg) => createImageBitmap(new Blob([new Uint8Array(jpeg)]))));
  const { width, height } = poses[0];
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  setInterval(() => {
    const told = /(?:slightly|little to the) (left|right)/.exec(document.body.innerText)?.[1];
    canvas.getContext("2d").drawImage(poses[{ left: 1, right: 2 }[told] ?? 0], 0, 0);
  }, 100);
  return canvas.captureStream();
};
"""


@pytest.fixture
def turn(api):
    """Ann is enrolled, and looks ahead, left and right."""
    photos, frames = turning_head()
    ok(send(api, "/enroll", *photos, person_id="ann"), 201)
    return frames


def film(page, frames):
    page.add_init_script(OBEDIENT_CAMERA.replace("FRAMES", json.dumps([list(frame) for frame in frames])))
    page.reload()


def test_the_try_view_guides_a_turn(at, turn, configure):
    console = at("settings")
    console.press("Require liveness")
    console.reports("Liveness is required")
    assert configure()["require_liveness"]
    film(console.page, turn)
    console.go("Try")
    console.press("Check liveness")
    console.says("Start the camera first")
    console.press("Use camera")
    expect(console.verdict).to_have_text("Not shown to be live")
    console.press("Check liveness")
    expect(console.verdict).to_have_text("ann")
    console.says("the head turned both ways")


def test_the_try_view_shows_the_hint(at, turn):
    console = at("try", "mode=verify&name=ann")
    film(console.page, [turn[0], turn[1], turn[0]])
    console.press("Use camera")
    expect(console.page.locator("video")).to_be_visible()
    console.press("Check liveness")
    console.says("Turn your head further to the right.")


@pytest.fixture
def login_site(api):
    """A site that serves the guide's page, and passes its frames on as Ann's."""
    [page] = re.findall(r"```html\n(.*?)```", (ROOT / "docs/guides/login.md").read_text(), re.DOTALL)

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(page.encode(), "text/html")

        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {"Content-Type": self.headers["Content-Type"]}
            reply = api.post("/verify", params={"person_id": "ann"}, content=form, headers=headers)
            self.answer(reply.content, "application/json")

        def answer(self, body, media_type):
            self.send_response(200)
            self.send_header("Content-Type", media_type)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.mark.camera
def test_the_login_guides_page(visit, login_site, turn, configure):
    configure(require_liveness=True)
    pages = []
    for frames in (turn, [turn[0]] * 3):
        pages.append(visit(login_site, permissions=["camera"]).page)
        film(pages[-1], frames)
    expect(pages[0].locator("p")).to_have_text("Welcome")
    expect(pages[1].locator("p")).to_contain_text("turn your head slowly")
