"""Whatever Swagger UI offers works as it is shown. The tests walk the schema, so they cover new routes."""

import pytest

from harness.servers import Server
from tests.calls import everyone, ok, send
from tests.console.driver import as_file, expect
from tests.console.photos import photo

KEY = "hush"


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("swagger"), api_key=KEY) as running:
        running.http.headers["X-API-Key"] = KEY
        yield running


@pytest.fixture
def page(visit, server):
    page = visit(server.url, "docs").page
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator("#auth-bearer-value").fill(KEY)
    page.get_by_role("button", name="Apply credentials").first.click()
    page.reload()  # so every test also shows that the key outlives a reload
    return page


def reset(http):
    """Leave `ann`, `bob` and a near miss in `default`, and an empty `spare`. Return what to type."""
    for name in [collection["name"] for collection in ok(http.get("/collections"))["items"]]:
        ok(http.delete(f"/collections/{name}", params={"confirm": name}), 204)
    ok(http.post("/collections", json={"name": "spare"}), 201)
    ok(send(http, "/enroll", photo(1), person_id="bob"), 201)
    [sample] = ok(send(http, "/enroll", photo(0), person_id="ann"), 201)["samples"]
    ok(http.patch("/collections/default", json={"history_days": 1, "keep_misses_hours": 1}))
    visit = photo(0, brightness=0.7)
    too_tight = 0.9 * ok(send(http, "/identify", visit))["distance"]
    missed = ok(send(http, "/identify", visit, threshold=too_tight))["event_id"]
    return {"person_id": "ann", "sample_id": sample["sample_id"], "event_id": missed, "name": "spare"}


class Operation:
    """One route's panel on the page, opened."""

    def __init__(self, page, path, method, described):
        self.page, self.place, self.described = page, [path, method], described
        self.panel = page.locator(f"#operations-{described['tags'][0]}-{described['operationId']}")
        self.toggle()

    def toggle(self):
        self.panel.locator(".opblock-summary-control").click()

    def type_parameter(self, name, text):
        self.panel.locator(f"[data-param-name={name}] input").fill(text)
        self._wait("Object.values(ui.specSelectors.parameterValues(place).toJS()).includes(text)", text)

    def type_field(self, name, text):
        self.panel.locator(f"[data-property-name={name}] input[type=text]").fill(text)
        self._wait(f"ui.oas3Selectors.requestBodyValue(...place).getIn(['{name}', 'value']) === text", text)

    def _wait(self, condition, text):
        """Swagger UI takes in what was typed after a pause, and until then calls the field missing."""
        self.page.wait_for_function(f"([place, text]) => {condition}", arg=[self.place, text])

    def pickers(self, name):
        return self.panel.locator(f"[data-property-name={name}] [type=file]")

    def fill_in(self, media_type, example, typed):
        """Choose a body, and give only what the page marks as required and leaves empty."""
        for parameter in self.described.get("parameters", []):
            name = parameter["name"]
            if (
                parameter["required"]
                and not self.panel.locator(f"[data-param-name={name}] input").input_value()
            ):
                self.type_parameter(name, typed[name])
        body = self.panel.locator(".opblock-section-request-body")
        if media_type:
            body.get_by_label("Request content type").select_option(media_type)
        if example:
            body.locator(".examples-select select").select_option(example)
        if media_type == "multipart/form-data":
            for name in self.described["requestBody"]["content"][media_type]["schema"]["required"]:
                if name in typed:
                    self.type_field(name, typed[name])
                else:
                    self.pickers(name).first.set_input_files(as_file(photo(0, brightness=0.9)))

    def execute(self):
        with self.page.expect_response(lambda response: response.request.resource_type == "fetch") as sent:
            self.panel.get_by_role("button", name="Execute").click()
        response = sent.value
        assert response.ok, (self.place, response.text())
        expect(self.panel.locator(".live-responses-table tbody .response-col_status")).to_have_text(
            str(response.status)
        )
        return response


def test_every_body_type_and_example_executes(page, server):
    """Swagger UI takes seconds to open a panel, so the routes without a body are left to tests/soak."""
    execute_examples(page, server, with_body=True)


def execute_examples(page, server, with_body):
    typed = reset(server.http)
    for path, operations in ok(server.http.get("/openapi.json"))["paths"].items():
        for method, described in operations.items():
            if ("requestBody" in described) != with_body:
                continue
            operation = Operation(page, path, method, described)
            for media_type, body in described.get("requestBody", {}).get("content", {None: {}}).items():
                for name, example in body.get("examples", {None: None}).items():
                    operation.fill_in(media_type, name, typed)
                    request = operation.execute().request
                    assert example is None or request.post_data_json == example["value"]
                    if method != "get":
                        typed = reset(server.http)
            operation.toggle()


def test_an_emptied_file_field_sends_nothing_and_the_introduction_leads_on(page, server):
    for words in ("Authorize", "radius", "neighbors", "grid_x", "grid_y"):
        expect(page.locator(".information-container")).to_contain_text(words)
    described = ok(server.http.get("/openapi.json"))["paths"]["/enroll"]["post"]
    enroll = Operation(page, "/enroll", "post", described)
    enroll.pickers("image").set_input_files(as_file(photo(3)))
    enroll.pickers("image").set_input_files([])
    enroll.type_field("person_id", "nobody")
    enroll.panel.get_by_role("button", name="Execute").click()
    expect(enroll.pickers("image")).to_have_class("invalid")


def test_several_photos_are_enrolled_under_an_id_typed_as_it_is(page, server):
    paths, person_id = ok(server.http.get("/openapi.json"))["paths"], "Zoë / 50%"
    enroll = Operation(page, "/enroll", "post", paths["/enroll"]["post"])
    expect(enroll.pickers("image")).to_have_count(1)
    fields = enroll.panel.locator(".parameters").locator("[type=text], textarea, select").all()
    assert len(fields) > 1 and not any(field.input_value() for field in fields)
    enroll.pickers("image").set_input_files([as_file(photo(3)), as_file(photo(1))])
    enroll.toggle()
    enroll.toggle()
    assert enroll.pickers("image").evaluate("field => field.files.length") == 2, "it shows what it would send"
    enroll.pickers("image").set_input_files([as_file(photo(2, brightness=level)) for level in (1, 0.9)])
    enroll.type_field("person_id", person_id)
    assert enroll.execute().json()["sample_count"] == 2
    assert everyone(server.http)[-1]["person_id"] == person_id

    person = Operation(page, "/people/{person_id}", "get", paths["/people/{person_id}"]["get"])
    person.type_parameter("person_id", person_id)
    assert person.execute().json()["person_id"] == person_id
    assert page.context.storage_state()["origins"] == [], "the key stays in the tab"
