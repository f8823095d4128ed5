"""The console as a user works it."""

import re

# Chromium logs every refusal, even one that the page expects and handles.
_REFUSAL = re.compile(r"Failed to load resource: (?:the server responded with a status of )?(\d+|net)")


def expect(subject):
    from playwright import sync_api

    return sync_api.expect(subject)


def as_file(image):
    return {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": image}


class Console:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.result = page.get_by_role("region", name="Result")
        self.news = page.get_by_role("list", name="News")
        self.dialog = page.get_by_role("dialog")
        self.verdict = page.locator(".verdict strong")
        self.name = page.get_by_label("Name", exact=True)
        self.requests, self._errors = [], []
        self._refusals = {"404"}  # enrolment learns that a name is new by asking about it
        page.context.on("request", lambda request: self.requests.append(request.url))
        page.on("console", lambda message: message.type == "error" and self._errors.append(message.text))
        page.on("pageerror", lambda error: self._errors.append(str(error)))
        page.on("dialog", lambda dialog: (self._errors.append(f"alert: {dialog.message}"), dialog.dismiss()))

    def expect_refusals(self, *statuses):
        """A status of "net" stands for a request that gets no reply."""
        self._refusals.update(map(str, statuses))

    def assert_clean(self):
        refusals = {error: _REFUSAL.match(error) for error in self._errors}
        assert not [error for error, found in refusals.items() if not (found and found[1] in self._refusals)]
        assert not [url for url in self.requests if not url.startswith((self.url, "blob:", "data:"))]

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def go(self, view):
        self.page.get_by_role("link", name=view, exact=True).click()
        expect(self.page.get_by_role("heading", level=1)).to_contain_text(view)

    def mode(self, name):
        self.page.get_by_role("radiogroup").get_by_text(name).click()

    def choose(self, *images):
        before = self.page.wait_for_selector(".viewport > *")
        self.page.locator("[type=file]").set_input_files([as_file(image) for image in images])
        before.wait_for_element_state("hidden")

    def card(self, number):
        return self.page.get_by_role("listitem", name=f"Photo {number}", exact=True)

    def answer(self, number, label):
        """Press a button on one photo's card, and wait for what comes of it."""
        self.card(number).get_by_role("button", name=label).click()
        self.settle()

    def settle(self):
        expect(self.page.locator(".waiting, [aria-busy]")).to_have_count(0)

    def ask(self, mode, name):
        """Enrol or verify what the stage shows."""
        self.mode(mode)
        self.name.fill(name)
        self.press(mode)

    def enrol(self, name, image):
        self.choose(image)
        self.ask("Enrol", name)
        expect(self.page.locator(".photo").first).to_contain_text(f"Enrolled {name}")

    def says(self, text):
        expect(self.page.get_by_role("main")).to_contain_text(text)

    def reports(self, text):
        expect(self.news).to_contain_text(text)

    def open_person(self, name):
        self.page.locator(".person", has=self.page.get_by_text(name, exact=True)).click()
        expect(self.page.get_by_role("heading", level=1)).to_have_text(name)

    def erase_open_person(self):
        self.press("Erase person")
        self.press("Erase for good")
        expect(self.dialog).to_have_count(0)

    def sign_in(self, key):
        self.page.get_by_label("API key").fill(key)
        self.press("Continue")
