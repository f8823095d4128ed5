"""What the OpenAPI schema says is true."""

import pytest

from app.errors import STATUS
from harness.data import missing
from tests.calls import ok, refused


@pytest.fixture
def http(start):
    return start()


@pytest.fixture
def schema(http):
    return ok(http.get("/openapi.json"))


def test_every_example_of_a_reply_fits_its_model_and_status(schema):
    try:
        from jsonschema_rs import validate
    except ImportError:
        missing("needs schemathesis")
    for model in schema["components"]["schemas"].values():
        model["additionalProperties"] = False
    checked = 0
    for operation in (operation for path in schema["paths"].values() for operation in path.values()):
        for status, response in operation["responses"].items():
            for content in response.get("content", {}).values():
                problems = [example["value"] for example in content.get("examples", {}).values()]
                assert all(status in (str(problem["status"]), "default") for problem in problems)
                for example in problems + ([content["example"]] if "example" in content else []):
                    # When this fails, run: python -m tests.api.record_replies
                    validate(content["schema"] | {"components": schema["components"]}, example)
                    checked += 1
    assert checked > 100


def test_every_header_is_plain_text_since_generators_drop_other_routes(schema):
    operations = [operation for path in schema["paths"].values() for operation in path.values()]
    headers = [one for each in operations for one in each.get("parameters", []) if one["in"] == "header"]
    assert {header["schema"].get("type") for header in headers} == {"string"}


def test_the_error_codes_are_an_enum(schema):
    assert set(schema["components"]["schemas"]["Problem"]["properties"]["code"]["enum"]) == set(STATUS)


@pytest.mark.parametrize("name", ["radius", "neighbors", "grid_x", "grid_y"])
def test_the_stated_bounds_are_the_real_ones(http, schema, name):
    field = schema["components"]["schemas"]["NewCollection"]["properties"][name]
    for bound, step in ((int(field["minimum"]), -1), (int(field["maximum"]), 1)):
        body = {"name": f"c{bound}", "profile": "classic", "grid_x": 1, "grid_y": 1}
        refused(http.post("/collections", json=body | {name: bound + step}), 422, "invalid_request")
        ok(http.post("/collections", json=body | {name: bound}), 201)


@pytest.mark.parametrize(
    ("path", "method", "status", "code"),
    [
        *((f"/{route}", "post", "503", "model_unavailable") for route in ("enroll", "identify", "compare")),
        ("/collections/{name}", "patch", "409", "superseded"),
    ],
)
def test_rare_refusals_have_examples(schema, path, method, status, code):
    [content] = schema["paths"][path][method]["responses"][status]["content"].values()
    assert content["examples"][code]["value"]["code"] == code


@pytest.mark.parametrize("name", ["path", "body", "query"])
def test_an_unknown_option_is_named_even_if_a_part_of_a_request_has_its_name(http, name):
    for response in (
        http.post("/identify", json={name: "a", "image": "YQ=="}),
        http.patch("/people/a", json={name: 1}),
    ):
        assert refused(response, 422, "invalid_request")["detail"] == f"{name}: unknown option."
