"""As it runs in production: behind a proxy, under a path prefix, with keys."""

from contextlib import closing
from typing import NamedTuple

import pytest

from app.services.api_keys import create_key, revoke_key
from app.storage.database import Database
from harness.servers import Server
from tests.calls import ok, send
from tests.console.driver import expect
from tests.console.photos import photo
from tests.console.proxy import proxy

ADMIN_KEY = "clé-李"


class Site(NamedTuple):
    url: str
    server: Server
    database: Database


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with (
        Server(folder, api_key=ADMIN_KEY, root_path="/faces") as server,
        proxy(server.url, "/faces") as url,
        closing(Database(f"sqlite:///{folder / 'lbph.db'}")) as database,
    ):
        server.http.headers.update({b"x-api-key": ADMIN_KEY.encode()})
        yield Site(url, server, database)


@pytest.fixture
def console(visit, site):
    console = visit(site.url)
    console.expect_refusals(401)
    return console


def test_an_admin_key_is_asked_for_and_kept_in_the_tab_alone(console):
    page = console.page
    expect(page.get_by_label("API key")).to_be_focused()
    console.sign_in("wrong")
    console.says("That key was refused")
    console.sign_in(ADMIN_KEY)
    console.enrol("a/b", photo(0))
    console.go("People")
    page.reload()
    expect(page.locator(".person img")).to_be_visible()
    console.open_person("a/b")
    console.erase_open_person()
    assert page.context.storage_state() == {"cookies": [], "origins": []}

    console.press("Forget key")
    console.says("Enter an API key")
    assert ADMIN_KEY not in page.evaluate("JSON.stringify(sessionStorage)")
    page.get_by_role("link", name="API reference").click()
    expect(page.locator("#operations-Faces-enroll")).to_be_visible()


def test_lesser_keys_see_only_what_they_can_do(console, site):
    page, http = console.page, site.server.http
    ok(http.post("/collections", json={"name": "door"}), 201)
    ok(send(http, "/enroll", photo(0), person_id="ann", collection="door"), 201)
    key = create_key(site.database, "match", "door")
    console.sign_in(key)
    console.choose(photo(0, brightness=0.9))
    expect(console.verdict).to_have_text("ann")
    expect(page.get_by_role("navigation")).to_have_text("Try")
    expect(page.get_by_role("radiogroup")).to_have_text("IdentifyVerify")
    expect(page.get_by_role("button", name="Explain")).to_have_count(0)

    revoke_key(site.database, key)
    console.mode("Verify")
    console.says("That key was refused")

    console.expect_refusals(409)
    console.sign_in(create_key(site.database, "enroll", None))
    typed = page.get_by_role("textbox", name="Collection")
    expect(typed).to_have_value("door")
    for text, in_use in (("no such", "door"), ("default", "default"), ("door ", "door")):
        typed.fill(text)
        typed.press("Enter")
        expect(typed).to_have_value(in_use)
    console.choose(photo(0, brightness=0.9))
    console.ask("Enrol", "anne")
    console.says("Ask an administrator")
    expect(page.get_by_role("button", name="anyway")).to_have_count(0)

    ok(send(http, "/enroll", photo(1), person_id="bob", collection="door"), 201)
    console.choose(photo(1, brightness=0.9))
    console.ask("Enrol", "ann")
    expect(console.card(2)).to_contain_text("Ask an administrator")
    expect(page.get_by_role("button", name="It is them")).to_have_count(0)

    console.press("Forget key")
    console.sign_in(create_key(site.database, "monitor", None))
    console.says("This key only reads metrics")


def test_a_key_error_goes_once_a_good_key_is_in(console, site):
    ok(send(site.server.http, "/enroll", photo(2), person_id="cy"), 201)
    key = create_key(site.database, "admin", None)
    console.sign_in(key)
    console.go("People")
    console.open_person("cy")
    expect(console.page.locator(".samples img")).to_be_visible()
    revoke_key(site.database, key)
    console.press("Suspend")
    console.says("That key was refused")
    console.sign_in(ADMIN_KEY)
    expect(console.button("Suspend")).to_be_visible()
    assert console.page.get_by_role("alert").count() == 0
