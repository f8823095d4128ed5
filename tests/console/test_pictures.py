"""Awkward pictures, and the step that follows each refusal."""

from itertools import combinations

import pytest

from tests.calls import enrol, everyone, ok, send
from tests.console.driver import expect
from tests.console.photos import SIZE, case, photo, stored_on_its_side
from tests.pictures import picture


def test_refused_enrolments_lead_on(console, server, collection):
    console.expect_refusals(409, 422)
    console.choose(photo(0, 1))
    console.ask("Enrol", "ann")
    console.says("Which face is ann?")
    console.press("Face 2")
    console.says("Enrolled ann")
    console.press("Try identifying")
    console.press("2 · ann")
    expect(console.verdict).to_have_text("ann")

    box = ok(server.http.get("/people/ann", params={"collection": collection}))["samples"][0]["box"]
    ann = int(box["x"] > SIZE[0])
    console.choose(photo(ann))
    console.ask("Enrol", "anne")
    console.says("already enrolled as ann")
    console.press("Add the photo to ann")
    console.says("ann has 2 photos")

    console.choose(photo(2, brightness=0.1))
    console.ask("Enrol", "cy")
    console.says("Take a better photoIt is too dark.")
    console.press("Enrol it anyway")
    console.says("The picture is poor.")
    assert [person["person_id"] for person in everyone(server.http, collection=collection)] == ["ann", "cy"]


@pytest.mark.parametrize("profile", ["classic"])
def test_a_crop_of_someone_else_can_be_forced(console, server, collection):
    console.expect_refusals(409, 422)
    enrol(server.http, "ann", 1, collection=collection)
    console.choose(b"not a photo")
    console.says("not a readable photo")
    console.choose(picture(2))
    console.press("The photo is already a face crop")
    console.ask("Enrol", "ann")
    console.says("Is this really ann?")
    console.press("It is them: add the photo")
    console.says("ann has 2 photos")


def test_the_smaller_of_two_unequal_faces_can_be_picked(console, server, collection):
    image = case("two-unequal.jpg")
    smaller = ok(send(server.http, "/detect", image))["faces"][1]["box"]
    console.choose(image)
    console.ask("Enrol", "ann")
    console.page.locator(".box.pickable").nth(1).click()
    console.says("Enrolled ann")
    box = ok(server.http.get("/people/ann", params={"collection": collection}))["samples"][0]["box"]
    assert box == pytest.approx(smaller, abs=10)


def test_several_photos_are_checked_one_by_one_and_can_be_undone(console, server, collection):
    page = console.page
    console.expect_refusals(422)
    console.choose(photo(0), b"not a photo", photo(1, brightness=0.15), photo(0, brightness=0.9))
    console.ask("Enrol", "ann")
    console.says("Photo 2 of 4")
    console.press("Skip this photo")
    console.press("Enrol it anyway")
    # Passing over the darkness does not pass over who it is.
    console.says("Is this really ann?")
    expect(page.locator(".faces img")).to_be_visible()
    console.press("Skip this photo")
    console.says("ann has 2 photos")
    console.press("Undo")
    console.reports("Undid the enrolment of ann")
    assert everyone(server.http, collection=collection) == []

    ok(send(server.http, "/enroll", photo(0), person_id="ann", collection=collection), 201)
    console.choose(photo(0), photo(0, brightness=0.9))
    console.press("Enrol")
    console.says("ann has 2 photos")
    console.press("Undo")
    expect(console.button("Undo")).to_have_count(0)
    assert [person["sample_count"] for person in everyone(server.http, collection=collection)] == [1]


def test_labels_do_not_collide_at_phone_width(console):
    page = console.page
    console.mode("Identify")
    console.choose(photo(0, 1, 2, 3))
    labels = page.locator(".box span")
    expect(labels).to_have_count(4)
    page.set_viewport_size({"width": 340, "height": 700})
    expect(labels.first.locator("bdi")).to_be_hidden()
    for a, b in combinations([label.bounding_box() for label in labels.all()], 2):
        sides = (("x", "width"), ("y", "height"))
        assert any(a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in sides)
    expect(console.button("4 · Unknown")).to_be_visible()


def test_boxes_lie_on_the_face_of_a_dropped_photo_that_was_stored_sideways(console, server):
    page = console.page
    box = ok(send(server.http, "/detect", photo(0)))["faces"][0]["box"]
    for file_format in ("JPEG", "PNG", "WEBP"):
        dropped = page.evaluate_handle(
            """bytes => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([new Uint8Array(bytes.split(","))], "photo"));
                return transfer;
            }""",
            ",".join(map(str, stored_on_its_side(photo(0), file_format))),
        )
        with page.expect_response("**/detect?*"):
            page.dispatch_event(".viewport", "drop", {"dataTransfer": dropped})
        drawn, shown = page.locator(".box").bounding_box(), page.get_by_alt_text("The photo").bounding_box()
        assert shown["width"] / shown["height"] == pytest.approx(SIZE[0] / SIZE[1], rel=0.02), file_format
        for axis, side in (("x", "width"), ("y", "height")):
            centre = (drawn[axis] + drawn[side] / 2 - shown[axis]) * SIZE[0] / shown["width"]
            assert centre == pytest.approx(box[axis] + box[side] / 2, abs=15), file_format
