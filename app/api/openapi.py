"""The parts of the OpenAPI schema that FastAPI cannot work out: problems, keys and examples."""

import json
from http import HTTPStatus
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from app.api.access.route_roles import OPEN, RULES
from app.api.images.form_schema import Schema
from app.api.problems import MEDIA_TYPE
from app.errors import STATUS
from app.schemas.common import Problem

DESCRIPTION = """
Enrol photos under a person's id, then ask who a face is (`/identify`) or whether it is a given person
(`/verify`). To try it, open **POST /enroll**, pick a photo, type a `person_id` and press *Execute*.
If the service has API keys, first press **Authorize** and paste one.

**Lower distance is closer, and a match is `distance < threshold`.** The threshold is automatic unless you
set one.

To choose the four LBPH parameters, open **POST /collections** and pick the example *Classic LBPH*. Set
`radius`, `neighbors`, `grid_x` and `grid_y` (OpenCV's defaults are 1, 8, 8 and 8), and press *Execute*. Then
give its name as `collection` when you enrol and identify.

This page sends images as a form, where an empty field counts as absent. Programs may also send the same
fields as JSON, with the image in base64, or one image as the raw body, with its options in the query string:

```
curl localhost:8000/enroll --json '{"person_id": "ann", "image": "BASE64"}'
curl 'localhost:8000/enroll?person_id=ann' --data-binary @ann.jpg
```
"""

# This holds real replies by operation, as `python -m tests.api.record_replies` writes them.
REPLIES_FILE = Path(__file__).with_name("replies.json")
_REQUESTS: dict[str, dict[str, Schema]] = {
    "create_collection": {
        "With the default profile": {"name": "visitors"},
        "Classic LBPH": {
            "name": "lab",
            "profile": "classic",
            "radius": 2,
            "neighbors": 8,
            "grid_x": 7,
            "grid_y": 7,
        },
    },
    "change_collection": {
        "Make the threshold automatic": {"threshold": None},
        "Name fewer strangers": {"identify_target": 0.001},
        "Switch to classic LBPH": {"profile": "classic", "radius": 2},
    },
    "change_person": {
        "Replace the metadata": {"metadata": {"team": "lab"}},
        "Rename": {"person_id": "ann.lee"},
    },
}


def complete_schema(app: FastAPI) -> None:
    """Make the app's OpenAPI schema describe problems, keys and examples too."""
    generate = app.openapi

    def openapi() -> Schema:
        schema = generate()
        if "securitySchemes" not in schema["components"]:
            _complete_components(schema["components"])
            replies = json.loads(REPLIES_FILE.read_bytes())
            for operations in schema["paths"].values():
                for operation in operations.values():
                    _complete_operation(operation, replies)
        return schema

    app.openapi = openapi  # type: ignore[method-assign]


def _complete_components(components: Schema) -> None:
    models = components["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        models.pop(unused, None)
    for model in models.values():
        if model.get("additionalProperties") is False:  # which marks a request's model
            _describe_defaults(model)
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    problem["properties"]["code"]["enum"] = list(STATUS)
    models |= problem.pop("$defs") | {"Problem": problem}
    components["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer", "description": "From `lbph keys create`."},
        "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    }


def _describe_defaults(model: Schema) -> None:
    """Move defaults into descriptions. A generated client sends them all, and so would reset a collection."""
    fields = model["properties"]
    defaults = {name: field.pop("default") for name, field in fields.items() if "default" in field}
    for name, default in defaults.items():
        fields[name]["description"] = (
            f"{fields[name].get('description', '')} Default: `{json.dumps(default)}`.".strip()
        )
    if not model.get("required"):
        model.setdefault("examples", [defaults])


def _complete_operation(operation: Schema, replies: Schema) -> None:
    name, responses = operation["operationId"], operation["responses"]
    if RULES[name] is not OPEN:
        operation["security"] = [{"bearer": []}, {"header": []}]
    if name in _REQUESTS:
        operation["requestBody"]["content"]["application/json"]["examples"] = _examples(_REQUESTS[name])
    own = replies.get(name, {})
    success = next(iter(responses.values()))
    if "ok" in own:
        success["content"]["application/json"]["example"] = own["ok"]
    problems = {code: replies["any"][code] for code in _usual_errors(operation)} | own
    for status in sorted(set(STATUS.values())):
        if found := {code: problem for code, problem in problems.items() if STATUS.get(code) == status}:
            responses[str(status)] = _problem_response(HTTPStatus(status).phrase, found)
    responses["default"] = _problem_response(
        "Any other error", {"internal_error": replies["any"]["internal_error"]}
    )


def _usual_errors(operation: Schema) -> list[str]:
    """List the codes that follow from what an operation takes, whatever it does."""
    if "security" not in operation:
        return []
    codes = ["unauthenticated", "invalid_request", "overloaded", "database_unavailable"]
    if len(RULES[operation["operationId"]].roles) < len(RULES["info"].roles):
        codes.append("forbidden")
    if "requestBody" in operation:
        codes += ["request_timeout", "too_large", "unsupported_encoding"]
    takes_images = "multipart/form-data" in operation.get("requestBody", {}).get("content", {})
    if takes_images:
        codes.append("invalid_image")
    if takes_images and operation["operationId"] != "detect":  # which describes no face
        codes.append("model_unavailable")
    if takes_images or any(one["name"] in ("collection", "name") for one in operation.get("parameters", [])):
        codes.append("collection_not_found")
    return codes


def _problem_response(description: str, problems: Schema) -> Schema:
    content = {"schema": {"$ref": "#/components/schemas/Problem"}, "examples": _examples(problems)}
    return {"description": description, "content": {MEDIA_TYPE: content}}


def _examples(values: dict[str, Any]) -> Schema:
    return {name: {"value": value} for name, value in values.items()}
