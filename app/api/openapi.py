"""The parts of the OpenAPI schema that FastAPI cannot work out: image bodies, problems and keys."""

from typing import Any

from fastapi import FastAPI

from app.api.problems import CODES, MEDIA_TYPE
from app.api.rules import OPEN, RULES
from app.schemas.common import Problem
from app.schemas.options import ImageOptions

Schema = dict[str, Any]

DESCRIPTION = """
Enrol photos under a person's id, then ask who a face is (`/identify`) or whether it is a given person
(`/verify`). To try it, open **POST /enroll**, pick a photo, type a `person_id` and press *Execute*.

**Lower distance is closer, and a match is `distance < threshold`.** The threshold is automatic unless you
set one.

An image goes in as a form, as base64 in JSON, or as the raw body. Options may always go in the query
string, and with a raw body they must.
"""

_FILE = {"type": "string", "format": "binary"}
_BASE64: Schema = {"type": "string", "description": "Base64, or a data URL."}
_ERRORS_EVERYWHERE = (401, 403, 404, 408, 413, 415, 422, 503)
_ERRORS_ALSO = {409: ("post", "patch", "delete"), 429: ("post",)}


def image_body(model: type[ImageOptions]) -> Schema:
    options = model.model_json_schema()
    required = [*model.image_fields, *options.get("required", [])]
    fields = sorted(options["properties"].items(), key=lambda item: item[0] not in required)

    def body(image: Schema, properties: Schema) -> Schema:
        properties = dict.fromkeys(model.image_fields, image) | properties
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    file, text = _FILE, _BASE64
    if model.many_images:
        file = _FILE | {"description": "Repeat this part to send several photos."}
        text = {"anyOf": [_BASE64, {"type": "array", "items": _BASE64, "minItems": 1}]}
    example = {
        name: "ann" if name == "person_id" else "data:image/jpeg;base64,/9j/4AAQ..." for name in required
    }
    content: Schema = {
        "multipart/form-data": {"schema": body(file, {name: _form_field(schema) for name, schema in fields})},
        "application/json": {"schema": body(text, dict(fields)), "example": example},
    }
    if len(model.image_fields) == 1:
        content["application/octet-stream"] = {"schema": _FILE}
    return {"requestBody": {"required": True, "content": content}}


def _form_field(schema: Schema) -> Schema:
    """Text that starts empty. Swagger UI would fill a typed field with 0, true or "string", and send it."""
    choices = {"enum": ["", "true", "false"]} if schema.get("type") == "boolean" else {}
    return {"type": "string", "default": "", "description": schema.get("description", ""), **choices}


def complete_schema(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> Schema:
        schema = generate()
        if "securitySchemes" not in schema["components"]:
            _add_problems_and_keys(schema)
        return schema

    app.openapi = openapi  # type: ignore[method-assign]


def _add_problems_and_keys(schema: Schema) -> None:
    components = schema["components"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    components["schemas"] |= problem.pop("$defs") | {"Problem": problem}
    components["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer", "description": "From `lbph keys create`."},
        "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    }
    for operations in schema["paths"].values():
        for method, operation in operations.items():
            statuses = [503]
            if RULES[operation["operationId"]] is not OPEN:
                operation["security"] = [{"bearer": []}, {"header": []}]
                statuses = [
                    *_ERRORS_EVERYWHERE,
                    *(s for s, methods in _ERRORS_ALSO.items() if method in methods),
                ]
            for status in sorted(statuses):
                operation["responses"][str(status)] = {
                    "description": ", ".join(f"`{code}`" for code in CODES[status]),
                    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
                }
