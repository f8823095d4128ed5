from tests.calls import ok, send
from tests.console.driver import expect
from tests.console.photos import photo


def start_camera(console):
    console.page.context.grant_permissions(["camera"])
    console.press("Use camera")


def test_enrol_follow_freeze_and_explain(console):
    page = console.page
    start_camera(console)
    expect(page.locator(".box")).to_have_count(1)
    console.ask("Enrol", "ann")
    console.press("Try identifying")
    expect(page.locator(".box.good")).to_have_text("ann")
    console.press("Freeze")
    console.press("Explain the distance to ann")
    console.says("How this face differs from ann")
    console.press("Back to camera")
    console.says("Freeze the picture")

    track = page.evaluate_handle("document.querySelector('video').srcObject.getVideoTracks()[0]")
    console.go("People")
    assert track.evaluate("track => track.readyState") == "ended"


def test_frames_wait_for_the_last_reply_and_for_retry_after(console, server, collection):
    page, held = console.page, []
    ok(send(server.http, "/enroll", photo(0), person_id="ann", collection=collection), 201)
    page.clock.install()
    page.route("**/identify?*", lambda route: held.append(route))
    console.expect_refusals(503)

    def requests_after(duration):
        for _ in range(3):
            page.clock.fast_forward(duration)
            page.wait_for_timeout(150)
        return len(held)

    console.mode("Identify")
    with page.expect_request("**/identify?*"):
        start_camera(console)
    assert requests_after("01:00") == 1

    busy = {"status": 503, "code": "overloaded", "detail": "Try again shortly."}
    held[0].fulfill(status=503, json=busy, headers={"Retry-After": "3600"})
    console.says("The service is busy")
    assert requests_after("10:00") == 1
    page.unroute("**/identify?*")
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
