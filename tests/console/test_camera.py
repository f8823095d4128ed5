import pytest

from tests.calls import ok, send
from tests.console.driver import expect
from tests.console.network import BUSY, Gate
from tests.console.photos import webcam_frames

pytestmark = pytest.mark.camera


def start_camera(console):
    console.page.context.grant_permissions(["camera"])
    console.press("Use camera")


def test_enrol_follow_freeze_and_explain(console):
    page = console.page
    start_camera(console)
    expect(page.locator(".box")).to_have_count(1)
    console.ask("Enrol", "ann")
    console.says("Enrolled ann")
    console.mode("Identify")
    expect(page.locator(".box.good")).to_have_text("ann")
    console.press("Freeze")
    console.press("Explain the distance to ann")
    console.says("How this face compares with ann")
    expect(console.button("Stop camera")).to_be_visible()
    console.press("Back to camera")
    console.says("Freeze the picture")

    track = page.evaluate_handle("document.querySelector('video').srcObject.getVideoTracks()[0]")
    console.go("People")
    assert track.evaluate("track => track.readyState") == "ended"


def test_a_verdict_stays_with_the_frame_that_was_judged(console, server, collection):
    page = console.page
    for person, name in enumerate(["ann", "bob"]):
        ok(send(server.http, "/enroll", *webcam_frames(person), person_id=name, collection=collection), 201)
    start_camera(console)
    expect(page.locator("video")).to_be_visible()
    track = page.evaluate_handle("document.querySelector('video').srcObject.getVideoTracks()[0]")
    console.ask("Verify", "ann")
    expect(console.verdict).to_have_text("Yes, this is ann")
    expect(page.locator("video")).to_have_count(0)
    console.press("Back to camera")
    expect(page.locator("video")).to_be_visible()
    expect(console.verdict).to_have_count(0)

    console.expect_refusals(409)
    console.ask("Enrol", "cy")
    console.says("already enrolled as ann")
    console.press("Stop camera")
    assert track.evaluate("track => track.readyState") == "ended"
    console.says("already enrolled as ann")


def test_a_name_is_withdrawn_when_a_reply_hangs_and_frames_wait_their_turn(console, server, collection):
    page = console.page
    ok(send(server.http, "/enroll", *webcam_frames(0), person_id="ann", collection=collection), 201)
    page.clock.install()
    console.expect_refusals(503)
    console.mode("Identify")
    start_camera(console)
    expect(console.verdict).to_have_text("ann")

    def requests_after(duration):
        before = len(console.requests)
        for _ in range(3):
            page.clock.fast_forward(duration)
            page.wait_for_timeout(150)
        return len(console.requests) - before

    gate = Gate(page, "POST", "**/identify?*")
    gate.wait()
    assert requests_after("00:10") == 0
    console.says("slow to answer")
    expect(page.locator(".verdict, .box")).to_have_count(0)

    gate.refuse(BUSY | {"code": "overloaded"}, headers={"Retry-After": "3600"})
    console.says("The service is busy")
    assert requests_after("10:00") == 0
    page.clock.fast_forward("31:00")
    expect(console.verdict).to_have_text("ann")


def test_says_why_the_camera_does_not_start(console):
    page = console.page
    page.context.grant_permissions([])
    console.press("Use camera")
    expect(page.get_by_role("alert")).to_contain_text("not allowed to use the camera")
    page.evaluate("() => { Object.defineProperty(window, 'isSecureContext', { value: false }) }")
    console.press("Use camera")
    expect(page.get_by_role("alert")).to_contain_text("on localhost or over HTTPS")
