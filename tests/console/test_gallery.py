import pytest

from tests.calls import enrol, everyone, ok
from tests.console.driver import expect


@pytest.fixture
def profile():
    return "classic"  # which tells made-up people apart


def test_pages_search_and_rename(console, server, collection):
    page, cards = console.page, console.page.locator(".person")
    names = [*(f"person {number}" for number in range(24)), "a/../50%41?"]
    for number, name in enumerate(names):
        enrol(server.http, name, number, collection=collection, force=True)
    console.go("People")
    console.says("25 people")
    expect(cards).to_have_count(24)
    console.press("Next")
    expect(cards).to_have_count(1)

    console.expect_refusals(409)
    console.open_person(names[-1])
    page.get_by_role("textbox", name="Name").fill("person 3")
    console.press("Rename")
    expect(page.get_by_role("alert")).to_contain_text("That name is taken")
    page.get_by_role("textbox", name="Name").fill("李雷")
    console.press("Rename")
    expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text("李雷")
    console.erase_open_person()
    expect(cards).to_have_count(24)  # the emptied page gives way to the one before
    assert [person["person_id"] for person in everyone(server.http, collection=collection)] == names[:-1]

    page.get_by_role("searchbox").fill("SON 2")
    expect(cards).to_have_count(5)
    page.get_by_role("searchbox").fill("zed")
    console.says("Nobody found")


def test_audit_findings_can_be_acted_on(console, server, collection):
    for name, person, photos in (
        ("ann", 1, (0, 1)),
        ("anne", 1, (2, 3)),
        ("bob", 2, (0, 1)),
        ("bob", 3, (0,)),
    ):
        enrol(server.http, name, person, photos, collection=collection, force=True)
    console.go("Tune")
    console.says("anne and ann may be one person")
    console.says("A photo of bob is unlike their others")
    console.press("Erase photo")
    console.page.get_by_role("dialog").get_by_role("button", name="Erase photo").click()
    console.says("1 finding. Checked 6 photos.")


def test_a_new_collection_is_chosen_and_remembered(visit, server):
    console = visit(server.url, "#tune")
    console.press("New collection")
    console.page.get_by_label("Name").fill("visitors")
    console.page.get_by_label("Profile").select_option("classic")
    console.press("Create")
    picker = console.page.get_by_role("combobox", name="Collection")
    expect(picker).to_have_value("visitors")
    console.page.reload()
    expect(picker).to_have_value("visitors")
    console.says("Nothing to measure yet")
    assert ok(server.http.get("/collections/visitors"))["profile"] == "classic"
