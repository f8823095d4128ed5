"""The parts of the OpenAPI schema that FastAPI cannot work out: forms, problems, keys and examples."""

import json
from http import HTTPStatus
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from app.api.access.guard import IMAGE_TAG
from app.api.access.route_roles import OPEN, RULES
from app.api.problems import MEDIA_TYPE
from app.errors import STATUS
from app.schemas.common import Problem
from app.schemas.options import ImageOptions

Schema = dict[str, Any]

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
_IMAGE_ERRORS = ["invalid_request", "invalid_image", "too_large", "model_unavailable"]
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
}


def image_body(model: type[ImageOptions]) -> Schema:
    """Return the `openapi_extra` of a route that takes these options.

    It lists the form alone. Swagger UI garbles a second body type, and openapi-python-client cannot load one.
    """
    options = model.model_json_schema()
    required = [*model.image_fields, *options.get("required", [])]
    fields = sorted(options["properties"].items(), key=lambda item: item[0] not in required)
    file = {"type": "string", "format": "binary"}
    image = {"type": "array", "items": file, "description": model.many_images} if model.many_images else file
    form = {
        "type": "object",
        "properties": dict.fromkeys(model.image_fields, image) | {name: _field(one) for name, one in fields},
        "required": required,
        "additionalProperties": False,
    }
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": form}}}}


def _field(option: Schema) -> Schema:
    """Describe an option as a form's field, where all but numbers and booleans are text."""
    kinds = [kind for kind in option.get("anyOf", [option]) if kind.get("type") != "null"]
    field = {"type": "string"}
    if len(kinds) == 1 and kinds[0].get("type") in ("boolean", "integer", "number"):
        field = {key: kinds[0][key] for key in ("type", "minimum", "maximum") if key in kinds[0]}
    # Without an empty example, Swagger UI would fill the field with 0, true or "string", and send that.
    return field | {"description": option.get("description", ""), "examples": [""]}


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
    if name in _REQUESTS:
        operation["requestBody"]["content"]["application/json"]["examples"] = _examples(_REQUESTS[name])
    own = replies.get(name, {})
    if "ok" in own:
        next(iter(responses.values()))["content"]["application/json"]["example"] = own.pop("ok")
    if RULES[name] is not OPEN:
        operation["security"] = [{"bearer": []}, {"header": []}]
        codes = _IMAGE_ERRORS if IMAGE_TAG in operation["tags"] else ["invalid_request"]
        own = {code: replies["any"][code] for code in codes} | own
    for status in sorted({STATUS[code] for code in own}):
        problems = {code: problem for code, problem in own.items() if STATUS[code] == status}
        responses[str(status)] = _problem_response(HTTPStatus(status).phrase, problems)
    responses["default"] = _problem_response("The errors that many routes share", replies["any"])


def _problem_response(description: str, problems: Schema) -> Schema:
    content = {"schema": {"$ref": "#/components/schemas/Problem"}, "examples": _examples(problems)}
    return {"description": description, "content": {MEDIA_TYPE: content}}


def _examples(values: Schema) -> Schema:
    return {name: {"value": value} for name, value in values.items()}
