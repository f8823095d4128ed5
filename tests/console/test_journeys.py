"""The whole job, from an empty gallery to an erasure."""

import re

from tests.calls import everyone, ok
from tests.console.driver import as_file, expect
from tests.console.photos import photo

MARKUP = "<img src=x onerror=alert(1)>"


def test_enrol_identify_explain_tune_and_erase(console, server, collection):
    page = console.page
    console.says("Nobody is enrolled yet")
    console.enrol(MARKUP, photo(0))
    console.enrol(MARKUP, photo(0, brightness=1.1))
    console.says(f"{MARKUP} has 2 photos")
    console.enrol("bob", photo(1))

    console.mode("Identify")
    console.choose(photo(0, brightness=0.8))
    expect(console.verdict).to_have_text(MARKUP)
    expect(page.locator(".box.good")).to_have_text(MARKUP)
    expect(page.get_by_role("status")).to_contain_text(MARKUP)
    expect(page.get_by_role("img", name=re.compile("^Under the threshold"))).to_have_count(1)
    console.press("Explain the distance to bob")
    console.says("How this face differs from bob")
    expect(page.get_by_role("img", name="The face's LBP codes")).to_be_visible()
    expect(page.locator(".cells i").first).to_be_attached()
    console.ask("Verify", "bob")
    expect(console.verdict).to_have_text("Not a match for bob")
    console.ask("Verify", MARKUP)
    expect(console.verdict).to_have_text(f"Yes, this is {MARKUP}")

    def threshold():
        return ok(server.http.get(f"/collections/{collection}"))["threshold"]

    console.go("Tune")
    console.says("A rough guide only")
    console.says("Nothing suspect")
    page.get_by_role("slider").press("End")
    expect(page.locator(".tile.bad")).to_contain_text("Strangers named100%")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("dialog")).to_contain_text("names 100% of strangers")
    assert threshold() is None
    console.press("Apply anyway")
    console.says("Fixed at")
    assert threshold() > 0
    console.press("Go back to automatic")
    console.says("Automatic:")
    assert threshold() is None

    console.go("People")
    expect(page.locator(".person img")).to_have_count(2)
    console.open_person(MARKUP)
    expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text(MARKUP)
    console.erase_open_person()
    console.says("1 person · 1 photo")
    assert [person["person_id"] for person in everyone(server.http, collection=collection)] == ["bob"]


def test_the_heat_map_tells_negative_shares_apart(console):
    def with_shares(route):
        route.fulfill(json=route.fetch().json() | {"distance": 0.4, "shares": [[0.1, -0.2], [0.1, 0.4]]})

    console.page.route("**/explain?*", with_shares)
    console.enrol("ann", photo(0))
    console.press("Try identifying")
    console.press("Explain the distance to ann")
    console.says("is at the bottom right")
    console.says("Takes distance away")
    expect(console.page.locator(".cells .closer")).to_have_count(1)


def test_by_keyboard_alone_at_phone_width(console):
    page = console.page
    page.set_viewport_size({"width": 340, "height": 700})

    def use(control, key="Enter"):
        expect(control).to_be_attached()
        for _ in range(40):
            if control.evaluate("control => control === document.activeElement"):
                assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
                return page.keyboard.press(key)
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {control}")

    long_name = "a" * 128
    with page.expect_file_chooser() as chooser:
        use(console.button("Choose a photo"))
    chooser.value.set_files(as_file(photo(0)))
    expect(page.locator(".box")).to_be_visible()
    use(page.get_by_label("Name"), "Home")
    page.keyboard.insert_text(long_name)
    page.keyboard.press("Enter")
    console.says("Enrolled a")
    use(page.get_by_role("radio", name="Enrol"), "ArrowLeft")
    use(page.get_by_role("button", name="Explain"))
    expect(page.get_by_role("heading", name="How this face differs")).to_be_focused()
    use(page.get_by_role("link", name="People"))
    use(page.locator(".person"))
    use(console.button("Erase person"))
    expect(console.button("Cancel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(console.button("Erase person")).to_be_focused()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    page.keyboard.press("Enter")
    use(console.button("Erase for good"))
    console.says("Nobody is enrolled yet")
