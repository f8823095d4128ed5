"""Awkward pictures, and the step that follows each refusal."""

import io
from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from tests.calls import enrol, everyone, ok, send
from tests.console.driver import expect
from tests.console.photos import SIZE, case, photo, stored_on_its_side
from tests.pictures import encoded, picture


def test_refused_enrolments_lead_on(console, server, collection):
    console.expect_refusals(409, 422)
    console.choose(photo(0, 1))
    console.ask("Enrol", "ann")
    console.says("Which face is ann?")
    console.press("Face 2")
    console.says("Enrolled ann")
    console.mode("Identify")
    console.press("2 · ann")
    expect(console.verdict).to_have_text("ann")

    box = ok(server.http.get("/people/ann", params={"collection": collection}))["samples"][0]["box"]
    ann = int(box["x"] > SIZE[0])
    console.choose(photo(ann))
    console.ask("Enrol", "anne")
    console.says("already enrolled as ann")
    console.press("Add the photo to ann")
    expect(console.card(2)).to_contain_text("Enrolled ann")

    console.choose(photo(2, brightness=0.1))
    console.ask("Enrol", "cy")
    console.says("Take a better photoIt is too dark.")
    console.press("Enrol it anyway")
    console.says("Stored in spite of a check.")
    assert [person["person_id"] for person in everyone(server.http, collection=collection)] == ["ann", "cy"]


@pytest.mark.parametrize("profile", ["classic"])
def test_a_crop_of_someone_else_can_be_forced(console, server, collection):
    console.expect_refusals(409, 422)
    enrol(server.http, "ann", 1, collection=collection)
    console.choose(b"not a photo")
    console.ask("Enrol", "ann")
    console.says("not a readable photo")
    console.choose(picture(2))
    console.press("Enrol")
    console.press("The photo is already a face crop")
    console.says("This does not look like their other photos")
    console.press("It is them: add the photo")
    console.says("Enrolled ann")


def test_the_smaller_of_two_unequal_faces_can_be_picked(console, server, collection):
    image = case("two-unequal.jpg")
    smaller = ok(send(server.http, "/detect", image))["faces"][1]["box"]
    console.choose(image)
    console.ask("Enrol", "ann")
    console.press("Face 2")
    console.says("Enrolled ann")
    box = ok(server.http.get("/people/ann", params={"collection": collection}))["samples"][0]["box"]
    assert box == pytest.approx(smaller, abs=10)


def test_a_dark_photo_is_called_dark_and_a_sideways_one_enrols(console, api):
    console.expect_refusals(422)
    sideways = encoded(np.rot90(Image.open(io.BytesIO(photo(0)))), "JPEG")
    console.choose(photo(1, brightness=0.004), sideways, encoded(np.full((200, 200), 180, np.uint8), "PNG"))
    console.ask("Enrol", "ann")
    expect(console.card(1)).to_contain_text("No face foundThe picture is too dark.")
    expect(console.card(2)).to_contain_text("Enrolled ann")
    expect(console.card(3)).to_contain_text("No face foundFace the camera")
    assert ok(api.get("/people/ann"))["sample_count"] == 1


def test_a_group_loses_no_face_without_notice(console):
    page = console.page
    console.mode("Identify")
    console.choose(case("24-faces.jpg"))
    expect(page.locator(".box")).to_have_count(24)
    page.route("**/identify?*", lambda route: route.fulfill(json=route.fetch().json() | {"face_count": 130}))
    console.choose(photo(0, 1))
    console.says("Only the 2 largest of 130 faces")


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
