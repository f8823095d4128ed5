"""The whole job, from an empty gallery to an erasure."""

import re
from statistics import fmean

from tests.calls import everyone, ok, send
from tests.console.driver import as_file, expect
from tests.console.photos import photo

MARKUP = "<img src=x onerror=alert(1)>"


def test_enrol_identify_explain_tune_and_erase(console, server, collection):
    page = console.page
    console.says("Nobody is enrolled yet")
    console.enrol(MARKUP, photo(0))
    console.enrol(MARKUP, photo(0, brightness=1.1))
    console.enrol("bob", photo(1))

    console.mode("Identify")
    console.choose(photo(0, brightness=0.8))
    expect(console.verdict).to_have_text(MARKUP)
    expect(page.locator(".box.good")).to_have_text(MARKUP)
    expect(page.locator("#announcer")).to_contain_text(MARKUP)
    expect(page.get_by_role("img", name=re.compile("^Under the threshold"))).to_have_count(1)
    console.press("Explain the distance to bob")
    console.says("How this face compares with bob")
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
    console.says("there are 2. More photos of the same people do not make up for it")
    console.says("Nothing suspect")
    page.get_by_role("slider").press("End")
    expect(page.locator(".tile.bad")).to_contain_text("Strangers named100%")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("dialog")).to_contain_text("names 100% of strangers")
    assert threshold() is None
    console.press("Apply anyway")
    console.says("Fixed at")
    assert threshold() > 0
    console.press("Remove the fixed threshold")
    console.says("Automatic:")
    assert threshold() is None

    console.go("People")
    expect(page.locator(".person img")).to_have_count(2)
    console.open_person(MARKUP)
    console.erase_open_person()
    console.says("1 person and 1 photo")
    assert [person["person_id"] for person in everyone(server.http, collection=collection)] == ["bob"]


def test_explain_tells_a_match_from_a_stranger_on_one_scale(console, server, collection):
    page, card = console.page, console.page.locator(".explanation")
    for person, name in enumerate(["ann", "bob"]):
        ok(send(server.http, "/enroll", photo(person), person_id=name, collection=collection), 201)
    console.mode("Identify")
    console.choose(photo(0, brightness=0.8))

    def mean_tint(name, verdict):
        console.press(f"Explain the distance to {name}")
        expect(card).to_contain_text(verdict)
        expect(card.locator(".thumbnail img")).to_be_visible()
        return fmean(page.locator(".cells i").evaluate_all("cells => cells.map(cell => +cell.style.opacity)"))

    assert 4 * mean_tint("ann", "annThe distance") < mean_tint("bob", "somebody else is closer")

    for row, part in enumerate(["eyes", "nose", "mouth"]):
        shares = {"shares": [[0.3 if index == row else 0.1] * 2 for index in range(3)]}
        page.route(
            "**/explain?*",
            lambda route, _, new=shares: route.fulfill(json=route.fetch().json() | new),
            times=1,
        )
        console.press("Explain the distance to bob")
        console.says(f"differ most around the {part}")

    console.expect_refusals(422)
    refusal = {"status": 422, "code": "invalid_request", "detail": "This profile has no cells."}
    page.route("**/explain?*", lambda route: route.fulfill(status=422, json=refusal))
    console.press("Explain the distance to ann")
    console.says("This profile has no cells.")
    expect(card).to_have_count(0)


def test_by_keyboard_alone_at_phone_width(console):
    page = console.page
    page.set_viewport_size({"width": 340, "height": 700})

    def use(control, key="Enter"):
        expect(control).to_be_enabled()
        for _ in range(40):
            if control.evaluate("control => control === document.activeElement"):
                assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
                return page.keyboard.press(key)
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {control}")

    long_name = "a" * 128
    with page.expect_file_chooser() as chooser:
        use(console.button("Choose photos"))
    chooser.value.set_files(as_file(photo(0)))
    expect(page.locator(".box")).to_be_visible()
    use(console.name, "Home")
    page.keyboard.insert_text(long_name)
    page.keyboard.press("Enter")
    console.says("Enrolled a")
    use(page.get_by_role("radio", name="Enrol"), "ArrowLeft")
    use(page.get_by_role("button", name="Explain"))
    expect(page.get_by_role("heading", name="How this face compares")).to_be_focused()
    use(page.get_by_role("link", name="Settings"))
    use(page.get_by_role("combobox", name="Profile"), "ArrowDown")
    use(console.button("Switch"))
    use(console.button("Cancel"))
    use(page.get_by_role("link", name="Tune"))
    use(console.button("Apply"))
    use(console.button("Apply anyway"))
    console.says("Fixed at")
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


def test_explain_is_not_offered_under_a_profile_without_cells(console, server, collection):
    page, path = console.page, f"/collections/{collection}"
    ok(send(server.http, "/enroll", photo(0), person_id="ann", collection=collection), 201)
    shown = ok(server.http.get(path)) | {"profile": "neural"}
    page.route(f"**{path}", lambda route: route.fulfill(json=shown))
    page.reload()
    console.says("No photo is stored")
    console.mode("Identify")
    console.choose(photo(0, brightness=0.8))
    expect(console.verdict).to_have_text("ann")
    assert page.get_by_role("button", name="Explain").count() == 0
    console.ask("Verify", "ann")
    expect(console.verdict).to_have_text("Yes, this is ann")
    assert page.get_by_role("button", name="Explain").count() == 0
