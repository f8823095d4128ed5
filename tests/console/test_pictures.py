"""Awkward pictures, and the step that follows each refusal."""

import pytest

from tests.calls import enrol, everyone, ok, send
from tests.console.driver import expect
from tests.console.photos import SIZE, photo, stored_on_its_side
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
    console.says("This does not look like ann")
    console.press("It is them: enrol anyway")
    console.says("ann has 2 photos")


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
