import itertools
import shutil
from contextlib import ExitStack

import pytest

from harness.data import missing
from harness.servers import Server
from tests.calls import ok
from tests.console.driver import Console, expect
from tests.console.photos import webcam_frames

CHROMIUM = ("chromium", "chromium-browser")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
PATIENCE_MS = 60_000
_numbers = itertools.count()


# Not for the whole session: Playwright holds this thread's event loop, which other tests may want.
@pytest.fixture(scope="package")
def playwright():
    try:
        from playwright import sync_api
    except ImportError:
        missing("needs playwright")
    sync_api.expect.set_options(timeout=PATIENCE_MS)
    with sync_api.sync_playwright() as running:
        yield running


def launch(playwright, programs, *arguments):
    program = next(filter(None, map(shutil.which, programs)), None) or missing("needs chromium")
    return playwright.chromium.launch(executable_path=program, args=[*QUIET, *arguments])


@pytest.fixture(scope="package")
def browser(playwright):
    """Chromium's headless shell if it is installed, which opens a page at half the cost but has no camera."""
    return launch(playwright, ("chromium-headless-shell", *CHROMIUM))


@pytest.fixture(scope="package")
def browser_with_camera(playwright, tmp_path_factory):
    """The whole of Chromium, with a webcam that shows `webcam_frames(0)`."""
    film = tmp_path_factory.mktemp("camera") / "film.mjpeg"
    film.write_bytes(b"".join(webcam_frames(0)))
    camera = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={film}"]
    return launch(playwright, CHROMIUM, *camera)


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def visit(request, browser):
    """Open a page. The test fails on an error in its console, or a request to anywhere but `url`."""
    if request.node.get_closest_marker("camera"):
        browser = request.getfixturevalue("browser_with_camera")
    opened = []
    with ExitStack() as contexts:

        def open_page(url, path="", **options):
            context = contexts.enter_context(browser.new_context(reduced_motion="reduce", **options))
            context.set_default_timeout(PATIENCE_MS)
            opened.append(Console(context.new_page(), f"{url}/"))
            opened[-1].page.goto(f"{url}/{path}")
            return opened[-1]

        yield open_page
        for console in opened:
            console.assert_clean()


@pytest.fixture
def profile():
    return "robust"


@pytest.fixture
def collection(server, profile):
    body = {"name": f"test-{next(_numbers)}", "profile": profile}
    return ok(server.http.post("/collections", json=body), 201)["name"]


@pytest.fixture
def at(visit, server, collection):
    """Open a view of the test's collection."""
    return lambda view, rest="", **options: visit(
        server.url, f"#{view}?collection={collection}&{rest}", **options
    )


@pytest.fixture
def api(server, collection):
    """A client whose requests are about the test's collection."""
    with server.client(params={"collection": collection}) as client:
        yield client


@pytest.fixture
def configure(server, collection):
    """Change the test's collection as another user would, and return its settings."""
    path = f"/collections/{collection}"
    return lambda **change: ok(server.http.patch(path, json=change) if change else server.http.get(path))


@pytest.fixture
def console(visit, server, collection):
    """The console, on an empty collection of the test's own."""
    console = visit(server.url)
    console.page.get_by_role("combobox", name="Collection").select_option(collection)
    expect(console.page.get_by_role("radio", name="Enrol")).to_be_checked()
    return console
