"""The page speaks of what it shows, in its own words."""

from app.lbph import ADVICE_WHEN_STRUGGLING
from tests.calls import ok, send
from tests.console.driver import expect
from tests.console.photos import photo


def test_explain_keeps_the_verdict_on_screen_whatever_verify_would_say(console, api, configure):
    ok(send(api, "/enroll", photo(0), person_id="ann"), 201)
    console.mode("Identify")
    console.choose(photo(0, brightness=0.7))
    expect(console.verdict).to_have_text("ann")
    distance = ok(send(api, "/identify", photo(0, brightness=0.7)))["distance"]
    configure(threshold=distance / 2)
    console.press("Explain the distance to ann")
    expect(console.page.locator(".explanation .notice")).to_have_class("notice good")


def test_no_message_has_backticks_or_an_option_of_the_api(console):
    page, main = console.page, console.page.get_by_role("main")
    console.mode("Identify")
    advice = ["No upright face fills the picture. Crop it to one, or leave out detect=false."]
    poor = {"hint": "It is a crop. Send it with detect=false."}

    def advised(route):
        reply = route.fetch().json()
        route.fulfill(json=reply | poor | {"distance": 9, "quality": reply["quality"] | {"advice": advice}})

    page.route("**/identify?*", advised)
    console.choose(photo(0))
    console.says("No upright face fills the picture.")
    console.says("It is a crop.")
    expect(main).not_to_contain_text("detect=")

    row = {"threshold": 1, "false_accepts": 0, "false_rejects": 0, "stranger_rate": 0}
    rates = {
        "table": [row | {"false_accept_rate": 0, "false_reject_rate": 0}],
        "warnings": [ADVICE_WHEN_STRUGGLING],
    }
    page.route("**/calibrate", lambda route: route.fulfill(json=route.fetch().json() | rates))
    console.go("Tune")
    console.says("lbph models pull")
    expect(main).not_to_contain_text("`")
