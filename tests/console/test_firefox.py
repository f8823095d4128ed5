"""The main paths in the system's Firefox, which Playwright cannot drive, so Mozilla's Marionette does."""

import shutil
from urllib.parse import urlsplit

import pytest

from harness.data import missing
from harness.servers import free_port
from tests.calls import everyone
from tests.console.conftest import PATIENCE_MS
from tests.console.photos import photo

QUIET = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}
FAKE_CAMERA = {"media.navigator.streams.fake": True, "media.navigator.permission.disabled": True}


def ending_at(server):
    """Whatever else Firefox wants from the internet is asked of the test's own server, which refuses it."""
    address = urlsplit(server.url)
    preferences = {"network.proxy.type": 1, "network.proxy.failover_direct": False}
    for scheme in ("http", "ssl"):
        preferences |= {
            f"network.proxy.{scheme}": address.hostname,
            f"network.proxy.{scheme}_port": address.port,
        }
    return preferences


class Firefox:
    """The console as a user works it. Each step waits until what it needs is on the page."""

    def __init__(self, marionette, folder):
        self.marionette, self._folder = marionette, folder
        marionette.timeout.implicit = PATIENCE_MS / 1000

    def find(self, xpath):
        return self.marionette.find_element(
            "xpath", f"{xpath}[not(ancestor-or-self::*[@hidden or @disabled])]"
        )

    def says(self, text):
        self.find(f"//*[self::main or @id='news'][contains(., '{text}')]")

    def press(self, name):
        from marionette_driver import Wait, errors

        def clicked(_):
            self.find(
                f"//*[self::button or self::a][.='{name}' or @aria-label='{name}' or strong='{name}']"
            ).click()
            return True

        # Good news may lie over the button for a few seconds.
        Wait(
            self.marionette, PATIENCE_MS / 1000, ignored_exceptions=errors.ElementClickInterceptedException
        ).until(clicked)

    def type(self, label, text):
        field = self.find(f"//*[@id=//label[.='{label}']/@for]")
        field.clear()
        field.send_keys(text)

    def mode(self, name):
        self.find(f"//*[@role='radiogroup']/label[.='{name}']").click()

    def choose(self, *images):
        paths = [self._folder / f"{hash(image)}.jpg" for image in images]
        for path, image in zip(paths, images, strict=True):
            path.write_bytes(image)
        self.marionette.find_element("css selector", "[type=file]").send_keys("\n".join(map(str, paths)))

    def ask(self, mode, name):
        self.mode(mode)
        self.type("Name", name)
        self.press(mode)


@pytest.fixture
def firefox(server, tmp_path):
    try:
        from marionette_driver.marionette import Marionette
    except ImportError:
        missing("needs marionette_driver")
    marionette = Marionette(
        bin=shutil.which("firefox-esr") or missing("needs firefox-esr"),
        port=free_port(),
        headless=True,
        prefs=QUIET | FAKE_CAMERA | ending_at(server),
        gecko_log=str(tmp_path / "firefox.log"),
        workspace=str(tmp_path),
    )
    try:
        marionette.start_session({"strictFileInteractability": False})  # the picker is hidden
        yield Firefox(marionette, tmp_path)
    finally:
        marionette.cleanup()


def test_the_main_paths(firefox, server, collection):
    firefox.marionette.navigate(f"{server.url}/#try?collection={collection}")
    firefox.says("Nobody is enrolled yet")
    firefox.choose(photo(0), photo(0, brightness=1.1))
    firefox.find("//*[contains(@class, 'box ')]")
    firefox.ask("Enrol", "ann")
    firefox.find("//li[@aria-label='Photo 2'][contains(., 'Enrolled ann')]")
    firefox.choose(photo(1))
    firefox.find("//*[@class='box info']")
    firefox.ask("Enrol", "bob")
    firefox.says("Enrolled bob")
    firefox.mode("Identify")
    firefox.choose(photo(0, brightness=0.8))
    firefox.find("//*[@class='box good'][.='ann']")
    firefox.press("Explain the distance to ann")
    firefox.says("How this face compares with ann")
    firefox.ask("Verify", "bob")
    firefox.says("Not a match for bob")

    firefox.press("Use camera")  # which shows plain colours
    firefox.says("No face found")
    firefox.press("Freeze")
    firefox.find("//img[@alt='The photo']")
    firefox.press("Stop camera")

    firefox.press("Tune")
    firefox.type("Fixed threshold", "0.9")
    firefox.press("Apply")
    firefox.press("Apply anyway")
    firefox.says("Fixed at 0.900")
    firefox.press("Settings")
    firefox.says("2 people and 3 photos")

    firefox.press("People")
    firefox.press("ann")
    firefox.marionette.refresh()
    firefox.find("//*[@class='samples']//img")
    firefox.press("Add a detail")
    firefox.type("Key", "badge")
    firefox.type("Value", "007")
    firefox.press("Save record")
    firefox.says("Saved ann")
    firefox.marionette.go_back()
    firefox.press("bob")
    firefox.press("Erase person")
    firefox.press("Erase for good")
    firefox.says("1 person and 2 photos")
    [ann] = everyone(server.http, collection=collection)
    assert ann["metadata"] == {"badge": "007"}
