"""Each photo has its own card, and what is stored is what the cards show."""

import random
from collections import Counter

import pytest

from tests.calls import everyone, ok, send
from tests.console.driver import expect
from tests.console.photos import SIZE, photo

SHOWN = """cards => cards.map(card => ({
    title: card.ariaLabel,
    text: card.innerText,
    owner: card.querySelector(".notice.good a")?.textContent,
}))"""


@pytest.fixture
def console(console):
    console.expect_refusals(409, 422)
    return console


def counts(api):
    return {person["person_id"]: person["sample_count"] for person in ok(api.get("/people"))["items"]}


def test_enrol_this_face_stores_the_face_in_view_alone(console, api):
    console.mode("Identify")
    console.choose(photo(0), photo(1), photo(2))
    console.press("Show photo 3")
    console.press("Enrol this face")
    console.ask("Enrol", "cy")
    expect(console.card(3)).to_contain_text("Enrolled cy")
    assert counts(api) == {"cy": 1}
    assert ok(send(api, "/identify", photo(2)))["person_id"] == "cy"


def test_an_answer_changes_its_own_card_alone(console, api):
    ok(send(api, "/enroll", photo(0), person_id="ann"), 201)
    ok(send(api, "/enroll", photo(2), person_id="cy"), 201)
    console.choose(photo(3), *(photo(person, brightness=0.9) for person in (0, 1, 2)), photo(1))
    console.press("Skip photo 1")
    console.ask("Enrol", "bob")
    expect(console.card(5)).to_contain_text("Enrolled bob")
    console.answer(2, "Add the photo to ann")
    assert counts(api) == {"ann": 2, "bob": 2, "cy": 1}
    console.card(4).get_by_label("Whose face").fill("cy")
    console.answer(4, "Enrol this one")
    assert counts(api) == {"ann": 2, "bob": 2, "cy": 2}


@pytest.mark.camera
def test_undo_outlasts_tabs_a_second_enter_and_the_camera(console, api):
    console.page.context.grant_permissions(["camera"])
    console.choose(photo(0), photo(0, brightness=0.9))
    console.ask("Enrol", "ann")
    expect(console.button("Undo")).to_have_count(2)
    console.settle()
    console.name.press("Enter")
    console.says("No new photo to enrol")
    console.press("Use camera")
    console.press("Stop camera")
    console.mode("Verify")
    console.go("People")
    console.go("Try")
    console.answer(1, "Undo")
    assert counts(api) == {"ann": 1}
    console.answer(2, "Undo")
    assert counts(api) == {}


def test_undo_spares_somebody_who_was_there_before_and_cards_follow_an_erasure(console, api):
    [sample] = ok(send(api, "/enroll", photo(0), person_id="ann"), 201)["samples"]
    ok(api.delete(f"/samples/{sample['sample_id']}"), 204)
    console.enrol("ann", photo(0))
    console.answer(1, "Undo")
    assert counts(api) == {"ann": 0}
    console.answer(1, "Enrol this one")
    console.card(1).get_by_role("link", name="ann").click()
    console.erase_open_person()
    console.go("Try")
    expect(console.card(1)).to_contain_text("No longer stored")


def test_the_other_face_of_a_stored_photo_can_take_its_place(console, api):
    def is_on_the_right():
        [sample] = ok(api.get("/people/ann"))["samples"]
        return sample["box"]["x"] > SIZE[0]

    console.choose(photo(0, 1))
    console.ask("Enrol", "ann")
    console.answer(1, "Face 1")
    first = is_on_the_right()
    console.page.locator(".box.pickable").nth(1).click()
    console.press("Enrol")
    expect(console.card(2)).to_contain_text("ann has another face from this photo")
    console.answer(2, "Erase it, and enrol this face")
    assert is_on_the_right() != first
    expect(console.card(1)).to_contain_text("Not stored")
    expect(console.card(2)).to_contain_text("Enrolled ann")


def test_adding_a_photo_records_no_visit(console, api, configure):
    ok(send(api, "/enroll", photo(0), person_id="ann"), 201)
    configure(history_days=1)
    console.enrol("ann", photo(0, brightness=0.9))
    assert ok(api.get("/people/ann"))["last_matched_at"] is None


def test_on_a_phone_the_first_question_scrolls_into_view(console):
    console.page.set_viewport_size({"width": 360, "height": 500})
    console.choose(photo(1, 2), *(photo(0, brightness=level) for level in (1, 0.9, 0.8)))
    console.ask("Enrol", "ann")
    expect(console.card(4)).to_contain_text("Enrolled ann")
    expect(console.button("Face 1")).to_be_in_viewport()


@pytest.mark.parametrize("seed", [1, 2])
def test_what_is_stored_equals_what_is_shown_after_every_random_step(console, server, collection, seed):
    rng, page = random.Random(seed), console.page
    cards, names = page.locator(".photo"), ["ann", "bob", "cy"]
    photos = [photo(0), photo(0, brightness=0.9), photo(1), photo(2), photo(0, 1), b"no photo"]

    def choose():
        console.choose(*rng.sample(photos, rng.randint(1, 3)))

    def enrol():
        console.ask("Enrol", rng.choice(names))

    def answer():
        """Returns the card that was answered."""
        buttons = cards.locator(".notice button").all()
        if buttons:
            chosen = rng.choice(buttons)
            title = chosen.evaluate("button => button.closest('li').ariaLabel")
            alone = not chosen.inner_text().startswith(("Undo", "Erase it"))  # twins of a photo follow these
            chosen.click()
            return alone and title
        return None

    def rename():
        console.mode("Enrol")
        if fields := cards.get_by_label("Whose face").all():
            field = rng.choice(fields)
            field.fill(rng.choice(names))
            field.press("Enter")

    def skip_or_show():
        if buttons := cards.locator("> button:visible").all():
            rng.choice(buttons).click()

    def look_elsewhere():
        console.go("People")
        console.go("Try")

    shown, totals = [], set()
    steps = [choose, enrol, enrol, answer, answer, answer, rename, skip_or_show, look_elsewhere]
    for step in [choose, enrol, *rng.choices(steps, k=28)]:
        answered = step()
        console.settle()
        before, shown = shown, cards.evaluate_all(SHOWN)
        stored = {p["person_id"]: p["sample_count"] for p in everyone(server.http, collection=collection)}
        assert stored == dict(Counter(card["owner"] for card in shown if card["owner"])), step.__name__
        if answered:
            assert all(card in shown for card in before if card["title"] != answered)
        totals.add(sum(stored.values()))
    assert len(totals) > 2, "the walk stored too little to show anything"
